"""The cost of a call from GNU Octave, and WNNM beside its plain MATLAB version.

python -m benchmarks.matlab DATA [prototype | fastlr | calls | large]...

The prototype takes some minutes, and each other part less than two.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import scipy.io

from benchmarks.protocol import Picture, corrupt, least_time, load
from fastlr import matlab

PROTOTYPE = Path(__file__).with_name("prototype")
WNNM = """
start = tic; before = cputime;
E = WNNM_DeNoising(I, clean, ParSet(25));
fprintf('%.2f dB, %.1f s, of which Octave computed %.1f s', ...
    csnr(E, clean, 0, 0), toc(start), cputime - before);
"""
CALL = "for k = 1:{repeats}, tic; J = {call}; t(k) = toc; end; disp(min(t))"
# With no noise to remove, the work is short, and its scatter does not hide the cost of the call.
NO_WORK = "'Sigma', 0, 'Impulses', false"


def octave(script: str, functions: Path | str, **variables: Picture) -> str:
    with tempfile.TemporaryDirectory() as folder:
        scipy.io.savemat(Path(folder, "in.mat"), {"functions": str(functions), **variables})
        script = f"load('in.mat'); addpath(functions); {script}"
        command = ["octave-cli", "--quiet", "--norc", "--no-history", "--eval", script]
        return subprocess.check_output(command, cwd=folder, text=True)


def time_call(functions: str, name: str, image: Picture, text: str, *arguments: object) -> None:
    call = partial(getattr(matlab, name), np.asfortranarray(image), *arguments)
    python = least_time(call, 20, 6)
    script = CALL.format(repeats=20 if python < 0.3 else 4, call=f"{name}(I, {text})")
    seconds = float(octave(script, functions, I=image))
    label = f"{name}(I, {text}), {'×'.join(map(str, image.shape))} {image.dtype}"
    print(f"{label}: Python {python:.3f} s, Octave {seconds - python:.3f} s more", flush=True)


if __name__ == "__main__":
    data, parts = Path(sys.argv[1]), sys.argv[2:] or ["prototype", "fastlr", "calls", "large"]
    ours = subprocess.check_output([sys.executable, "-m", "fastlr", "matlab-path"], text=True)
    clean = load(data / "set12" / "02.png")
    matlab.WNNM_DeNoising(corrupt(clean[:32, :32], 25), None, matlab.ParSet(25))  # compiles
    for part, functions in {"prototype": PROTOTYPE, "fastlr": ours.strip()}.items():
        if part in parts:
            print(f"WNNM, {part}:", octave(WNNM, functions, I=corrupt(clean, 25), clean=clean))
    noisy, functions = corrupt(clean, 25), ours.strip()
    if "calls" in parts:
        time_call(functions, "csnr", noisy, "I, 0, 0", noisy, 0, 0)
        time_call(functions, "fastlr_denoise", noisy, "25", 25)
    for image in (matlab.uint8(noisy), noisy) if "large" in parts else ():
        arguments = "Sigma", 0, "Impulses", False
        time_call(functions, "fastlr_denoise", np.tile(image, (16, 24)), NO_WORK, *arguments)
