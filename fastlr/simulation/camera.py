"""A colour camera: a mosaic of photon counters, and the processing that makes a photograph."""

import io
from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage

from fastlr.kernels.simd.vector import Floats
from fastlr.simulation.chance import Random, blurred, cored, log_uniform, normal, pick

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601


@dataclass(frozen=True)
class Camera:
    """Its settings. The raw values are on 0..1."""

    exposure: float
    gains: Floats  # the white balance, as (3, 1, 1)
    saturation: float
    gamma: float
    toe: float  # the linear level below which the tone curve is straight
    photon: float  # the raw value of one
    read_noise: float
    clips_raw: bool
    sharp_demosaicing: float  # the share of a pixel's own detail that its other colours get
    luma_smoothing: float
    luma_width: float
    chroma_width: float
    smoothing_limit: float  # the variance of the detail that is smoothed, in that of the noise
    blotch_smoothing: float  # as `luma_smoothing`, at three times the width
    softening: float  # the width of the blur that hides what demosaicing got wrong
    sharpening: float
    sharpening_width: float
    sharpening_limit: float  # as `smoothing_limit`, for detail that is too faint to be sharpened

    @classmethod
    def random(cls, rng: Random) -> "Camera":
        is_processed = rng.random() < 0.65  # by the camera; otherwise a plain raw conversion
        photon = log_uniform(rng, 6e-5, 1.2e-2 if is_processed else 5e-2)
        is_selective = rng.random() < 2 / 3  # and so leaves more noise on detail than beside it
        is_dark = not is_processed and rng.random() < 0.3
        return cls(
            exposure=log_uniform(rng, 0.01, 0.3) if is_dark else min(log_uniform(rng, 0.08, 4), 1),
            gains=np.array([rng.uniform(1.3, 2.6), 1, rng.uniform(1.3, 2.6)], "f4")[:, None, None],
            saturation=rng.uniform(1, 1.9),
            gamma=rng.uniform(1.8, 2.4),
            toe=log_uniform(rng, 0.002, 0.03),
            photon=photon,
            read_noise=photon * log_uniform(rng, 0.5, 4),
            clips_raw=rng.random() < 0.5,
            sharp_demosaicing=min(rng.uniform(0, 1.4), 1),
            luma_smoothing=is_processed * min(rng.uniform(0.1, 1.2), 1),
            luma_width=log_uniform(rng, 0.5, 1.4),
            chroma_width=is_processed * log_uniform(rng, 0.8, 6),
            smoothing_limit=log_uniform(rng, 0.3, 6),
            blotch_smoothing=is_selective * max(rng.uniform(-0.3, 0.7), 0),
            softening=rng.uniform(0.2, 0.5),
            sharpening=rng.uniform(0, 1.8),
            sharpening_width=log_uniform(rng, 0.7, 1.8),
            sharpening_limit=is_selective * log_uniform(rng, 0.05, 6),
        )

    def photograph(self, subject: Floats, rng: Random) -> tuple[Floats, Floats]:
        """The picture on 0..255, with and without the sensor's noise."""
        rows, columns = np.indices(subject.shape[1:]) % 2
        sites = (rows + columns == np.arange(3)[:, None, None]).astype(np.float32)
        linear = np.asarray(self.exposure * (subject / 255) ** self.gamma, np.float32)
        light = _saturated(linear, 1 / self.saturation)
        raw = (light / self.gains * sites).sum(axis=0)
        noisy = raw + normal(rng, raw.shape) * np.sqrt(self.photon * raw + self.read_noise**2)
        pair = self._developed(np.stack([noisy.clip(0) if self.clips_raw else noisy, raw]), sites)
        return self._processed(pair) if self.chroma_width else (pair[0], pair[1])

    def _developed(self, raws: Floats, sites: Floats) -> Floats:
        mosaic = colours = raws[:, None] * self.gains * sites
        for axis in (-1, -2):
            colours = ndimage.correlate1d(colours, [0.5, 1, 0.5], axis, mode="mirror")
        colours[:, 1] /= 2  # green has twice the sites
        own_detail = (mosaic - colours * sites).sum(axis=1, keepdims=True)
        colours = _saturated(colours + self.sharp_demosaicing * own_detail, self.saturation)
        black, white = (level ** (1 / self.gamma) for level in (self.toe, 1 + self.toe))
        toned = (colours.clip(0, 1) + self.toe) ** (1 / self.gamma)
        return (toned - black) * (255 / (white - black))

    def _processed(self, pair: Floats) -> tuple[Floats, Floats]:
        luma = np.einsum("c,pcyx->pyx", _LUMA, pair)[:, None]
        chroma = blurred(pair - luma, self.chroma_width)

        def smoothed(luma: Floats, width: float, limit: float, share: float) -> Floats:
            return cored(luma, width, limit * float(np.var(luma[0] - luma[1])), share)

        luma = smoothed(luma, self.luma_width, self.smoothing_limit, self.luma_smoothing)
        luma = smoothed(luma, 3 * self.luma_width, self.smoothing_limit, self.blotch_smoothing)
        luma = blurred(luma, self.softening)
        edges = smoothed(luma, self.sharpening_width, self.sharpening_limit, 1)
        edges -= blurred(luma, self.sharpening_width)
        noisy, clean = (luma + self.sharpening * edges + chroma).clip(0, 255)
        return noisy, clean


def _saturated(colours: Floats, factor: float) -> Floats:
    grey = np.einsum("c,...cyx->...yx", _LUMA, colours)[..., None, :, :]
    return grey + factor * (colours - grey)


def jpeg_options(rng: Random) -> dict[str, int]:
    """Those of a camera, or of a program that saves the picture again."""
    quality = rng.integers(90, 99) if rng.random() < 0.5 else rng.integers(60, 90)
    return {"quality": int(quality), "subsampling": pick(rng, {0: 1, 1: 1, 2: 2})}


def through_jpeg(planes: Floats, options: dict[str, int]) -> Floats:
    file, pixels = io.BytesIO(), np.rint(planes).clip(0, 255).astype(np.uint8)
    Image.fromarray(pixels.transpose(1, 2, 0).squeeze()).save(file, "JPEG", **options)
    return np.atleast_3d(np.asarray(Image.open(file), np.float32)).transpose(2, 0, 1)
