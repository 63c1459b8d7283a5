"""Plug-and-play loops and coloured noise, with `fastlr.compat.bm3d` and with pip's `bm3d`.

python -m benchmarks.plug_and_play DATA {deblurring,inpainting,spectra} [--picture 05] [--side N]

pip's `bm3d` is for non-commercial use, and is installed by hand. Both get all the cores.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.fft import fft2, fftfreq, ifft2
from scipy import ndimage

from benchmarks.protocol import Picture, load, score
from fastlr import compat

Denoiser = Callable[[Picture, Any], Picture]

ITERATIONS = 50
# Half-quadratic splitting, with the schedule of Zhang et al., "Plug-and-Play Image Restoration
# with Deep Denoiser Prior": the denoiser's sigma falls from 49 to that of the noise.
FIRST_SIGMA, NOISE, TRADE_OFF = 49, 2.55, 0.23
SIGMAS = np.geomspace(FIRST_SIGMA, NOISE, ITERATIONS)


def deblurring(clean: Picture, denoise: Denoiser) -> Picture:
    """A periodic Gaussian blur of 1.6 pixels, and 1% of noise."""
    blur = ndimage.fourier_gaussian(np.ones(clean.shape), 1.6)
    noise = np.random.default_rng(0).normal(0, NOISE, clean.shape)
    estimate = observed = ifft2(blur * fft2(clean)).real + noise
    for sigma in SIGMAS:
        weight = TRADE_OFF * (NOISE / sigma) ** 2
        fitted = (blur * fft2(observed) + weight * fft2(estimate)) / (blur**2 + weight)
        estimate = denoise(ifft2(fitted).real, sigma)
    return estimate


def inpainting(clean: Picture, denoise: Denoiser) -> Picture:
    """Half of the pixels are missing, at random."""
    is_known = np.random.default_rng(0).random(clean.shape) < 0.5
    estimate = np.full(clean.shape, clean[is_known].mean())
    for sigma in SIGMAS:
        estimate = denoise(np.where(is_known, clean, estimate), sigma)
    return np.where(is_known, clean, estimate)


def spectra(shape: tuple[int, ...]) -> dict[str, Picture]:
    """Power spectra, up to a factor."""
    down, across = np.meshgrid(*map(fftfreq, shape), indexing="ij")
    radius = np.hypot(down, across)
    return {
        "blurred": np.exp(-((radius / 0.15) ** 2)) + 0.01,
        "pink": 1 / (radius + 0.01),
        "ramp": radius**2,
        "streaks": np.exp(-((across / 0.02) ** 2)) + 0.01,
        "ring": np.exp(-(((radius - 0.2) / 0.03) ** 2)) + 0.01,
        "diagonal": np.exp(-(((down - across) / 0.03) ** 2)) + 0.01,
    }


def compare_spectra(clean: Picture, denoisers: dict[str, Denoiser], sigma: float = 25) -> None:
    white = fft2(np.random.default_rng(0).normal(0, sigma, clean.shape))
    for kind, power in spectra(clean.shape).items():
        power = power / power.mean()
        noisy, psd = clean + ifft2(white * power**0.5).real, power * sigma**2 * clean.size
        results = {name: denoise(noisy, psd) for name, denoise in denoisers.items()}
        results["fastlr told only sigma"] = compat.bm3d(noisy, sigma)
        print(kind, *(f"{name} {score(x, clean):.2f} dB" for name, x in results.items()), sep="; ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("task", choices=["deblurring", "inpainting", "spectra"])
    parser.add_argument("--picture", default="05", help="of Set12")
    parser.add_argument("--side", type=int, default=128, help="of the central crop")
    arguments = parser.parse_args()
    import bm3d

    vars(np).setdefault("trapz", np.trapezoid)  # bm3d 4.0.3 calls it by the name that NumPy dropped

    clean = load(arguments.data / "set12" / f"{arguments.picture}.png")
    first = max(len(clean) - arguments.side, 0) // 2
    clean = clean[first : first + arguments.side, first : first + arguments.side]

    def on_unit_scale(function: Denoiser) -> Denoiser:
        """pip's thresholds expect pictures on 0..1."""
        return lambda z, noise: 255 * function(z / 255, noise / 255 ** (1 + np.ndim(noise) // 2))

    denoisers = {"fastlr": on_unit_scale(compat.bm3d), "pip bm3d": on_unit_scale(bm3d.bm3d)}
    if arguments.task == "spectra":
        return compare_spectra(clean, denoisers)
    loop = {"deblurring": deblurring, "inpainting": inpainting}[arguments.task]
    for name, denoise in denoisers.items():
        denoise(clean, FIRST_SIGMA)
        start, used = time.perf_counter(), time.process_time()
        decibels = score(loop(clean, denoise), clean)
        seconds, used = time.perf_counter() - start, time.process_time() - used
        print(f"{name}: {decibels:.2f} dB, {seconds:.2f} s ({used:.2f} s of CPU)", flush=True)


if __name__ == "__main__":
    main()
