"""Running scripts in GNU Octave as a user would: with no Python environment active."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

OCTAVE = shutil.which("octave-cli")
needs_octave = pytest.mark.skipif(not OCTAVE, reason="GNU Octave is not installed")


def matlab_path(python=sys.executable, cwd=Path(__file__).parents[1], options=()):
    command = [python, "-E", "-m", "fastlr", "matlab-path", *options]
    output = subprocess.run(command, cwd=cwd, stdout=subprocess.PIPE, check=True).stdout
    return os.fsdecode(output).strip()


def start_octave(script, folder, functions, *, stays=False, **variables):
    """Start `script` in `folder`, after ``addpath(functions)``. If it `stays`, a prompt follows."""
    prompt = ["--persist", "--interactive", "--no-line-editing"] if stays else []
    (folder / "session.m").write_text(f"addpath(getenv('FUNCTIONS'));\n{script}\n", "utf-8")
    hidden = "PYTHONPATH", "VIRTUAL_ENV", "FASTLR_PYTHON"
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    path = [p for p in os.get_exec_path() if p != os.path.dirname(sys.executable)]
    environment |= {"PATH": os.pathsep.join([*path, os.defpath]), "FUNCTIONS": functions}
    return subprocess.Popen(
        [OCTAVE, "--quiet", "--norc", "--no-history", *prompt, "session.m"],
        cwd=folder,
        env=environment | variables,
        stdin=subprocess.PIPE if stays else subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        start_new_session=True,
    )


def run_octave(script, folder, functions="", **variables):
    """What `script` prints; it must succeed."""
    with start_octave(script, folder, functions, **variables) as process:
        output = process.communicate(timeout=900)[0]
    assert process.returncode == 0, output
    return output


def wait_until(condition, seconds=120):
    """What `condition` returns once that is true."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result
