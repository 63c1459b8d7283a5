"""Speed-up over one thread: ``python -m benchmarks.scaling``. Needs no data."""

from functools import partial

import fastlr
from asv_benchmarks.inputs import SIGMA, noisy
from benchmarks.protocol import least_time
from fastlr.kernels.simd.parallel import thread_count

if __name__ == "__main__":
    counts = [count for count in (1, 2, 4, 8, 16, 32) if count <= thread_count(None)]
    print("| Input | Seconds, 1 thread |", *(f"{count} threads |" for count in counts[1:]))
    cases = {
        "`balanced`, 512×512": (noisy(512), SIGMA, "balanced"),
        "`balanced`, 512×512, blind, 30% impulses": (noisy(512, 0.3), None, "balanced"),
        "`balanced`, 2048×2048": (noisy(2048), SIGMA, "balanced"),
        "`balanced`, 64 frames of 128×128": (
            noisy(1024).reshape(8, 128, 8, 128).swapaxes(1, 2),
            SIGMA,
            "balanced",
        ),
        "`fast`, 2048×2048": (noisy(2048), SIGMA, "fast"),
        "`best`, 512×512": (noisy(512), SIGMA, "best"),
    }
    for name, (image, sigma, preset) in cases.items():
        denoise = partial(fastlr.denoise, image, sigma, preset=preset)
        one, *more = (least_time(partial(denoise, workers=count), 10, 2) for count in counts)
        print(f"| {name} | {one:.3g} |", *(f"{one / time:.2f}× |" for time in more), flush=True)
