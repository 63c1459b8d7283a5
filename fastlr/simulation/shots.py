"""Subjects as instruments record them: the one simulator behind every fitted number."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from PIL import Image

from fastlr.kernels.simd.vector import Floats
from fastlr.simulation import subjects
from fastlr.simulation.camera import Camera, jpeg_options, through_jpeg
from fastlr.simulation.chance import (
    Random,
    blurred,
    filtered_noise,
    frequencies,
    log_uniform,
    normal,
    pick,
    smooth_field,
)


class Shot(NamedTuple):
    """Arrays of (channel, row, column), in the instrument's units."""

    noisy: Floats
    clean: Floats  # what denoising should give
    noise: Floats  # what the noise changed, which leaves out what JPEG does to the subject


def _pair(noisy: Floats, clean: Floats) -> Shot:
    noisy, clean = (np.asarray(each, np.float32) for each in (noisy, clean))
    return Shot(noisy, clean, noisy - clean)


def _saved(rng: Random, noisy: Floats, clean: Floats, jpeg_share: float) -> Shot:
    """In 8 bits, and perhaps as a JPEG."""
    if rng.random() >= jpeg_share:
        return _pair(np.rint(noisy).clip(0, 255), clean.clip(0, 255))
    options = jpeg_options(rng)
    saved = through_jpeg(noisy, options)
    return Shot(saved, clean.clip(0, 255), saved - through_jpeg(clean, options))


def _grey(planes: Floats) -> Floats:
    return planes.mean(axis=0, keepdims=True)


def _picture(rng: Random, side: int, colour_share: float) -> Floats:
    """Anything that is sharp at the scale of a pixel."""
    kind = pick(rng, {subjects.texture: 12, subjects.drawing: 5, subjects.labels: 3, None: 80})
    zoom = 1.0 if rng.random() < 0.3 else log_uniform(rng, 0.25, 1.4)
    planes = kind(rng, side) if kind else subjects.photograph(rng, side, zoom)
    return planes if rng.random() < colour_share else _grey(planes)


def _anything(rng: Random, side: int, specimen_share: float) -> Floats:
    """One channel, now and then with nothing in it."""
    if rng.random() < 0.08:
        return subjects.shading(rng, side)
    if rng.random() < specimen_share:
        return subjects.specimen(rng, side)
    return _picture(rng, side, 0)


def noiseless(rng: Random, side: int) -> Shot:
    """A picture that should be left alone, with whatever faint grain it was published with."""
    planes = subjects.specimen(rng, side) if rng.random() < 0.06 else _picture(rng, side, 0.5)
    if rng.random() < 0.3:
        planes = planes + rng.uniform(0, 1) * (planes - blurred(planes, 1))
    if rng.random() < 0.85:
        planes = _saved(rng, planes, planes, 0.3).noisy
    return _pair(planes, planes)


def textbook(rng: Random, side: int) -> Shot:
    """White Gaussian noise, clipped to 8 bits or not."""
    if rng.random() < 0.25:  # a subject with no grain of its own, measured finely
        clean = pick(
            rng,
            {subjects.specimen: 5, subjects.shading: 2, subjects.labels: 1, subjects.drawing: 2},
        )(rng, side)[:1]
        return _pair(clean + log_uniform(rng, 0.05, 20) * normal(rng, clean.shape), clean)
    clean = _picture(rng, side, 1) if rng.random() < 0.3 else _anything(rng, side, 0.25)
    if rng.random() < 0.15:  # a scanned page, which is darker only where it is busier
        clean = _grey(subjects.drawing(rng, side))
    sigma = log_uniform(rng, 2.5, 90) * np.ones((len(clean), 1, 1), np.float32)
    if rng.random() < 0.2:
        sigma *= rng.uniform(0.5, 1.3, sigma.shape)
    noisy = clean + sigma * normal(rng, clean.shape)
    return _saved(rng, noisy, clean, 0.3) if rng.random() < 0.4 else _pair(noisy, clean)


def dim(rng: Random, side: int) -> Shot:
    """A specimen or a smooth random field, about as strong as its white noise."""
    if rng.random() < 0.3:
        clean = smooth_field(rng, side, log_uniform(rng, 0.7, 10))[None] * log_uniform(rng, 0.15, 6)
    else:
        clean = subjects.specimen(rng, side) / log_uniform(rng, 10, 500)
    return _pair(clean + _with_tails(rng, normal(rng, clean.shape)), clean)


def starry(rng: Random, side: int) -> Shot:
    """Faint spots or lines on a quiet sky. Some detectors also have pixels that flicker."""
    width, count = log_uniform(rng, 0.55, 5), rng.integers(4, 16) * (side / 160) ** 2
    rows, columns = (
        np.exp(
            -np.square(
                (np.arange(side) - rng.uniform(0, side, (int(count * 6 / width), 1))) / width
            )
            / 2
        )
        for _ in range(2)
    )
    heights = (
        np.exp(rng.uniform(np.log(2.5), np.log(log_uniform(rng, 5, 40)), (len(rows), 1))) / width
    )
    clean = np.asarray((heights * rows).T @ columns, np.float32)
    if rng.random() < 0.45:
        clean = subjects.filaments(rng, side) * np.float32(log_uniform(rng, 2.5, 15))
    clean += np.float32(rng.uniform(0, 0.3)) * smooth_field(rng, side, side / 6)
    return _pair((clean + _with_tails(rng, normal(rng, clean.shape)))[None], clean[None])


def _with_tails(rng: Random, noise: Floats) -> Floats:
    """Now and then, some values too weak to be found as impulses, and too strong to be Gaussian."""
    if rng.random() < 0.7:
        return noise
    is_odd = rng.random(noise.shape) < log_uniform(rng, 0.002, 0.03)
    sizes = rng.uniform(2.5, 5.5, noise.shape) * (np.sign(noise) if rng.random() < 0.5 else 1)
    return np.where(is_odd, sizes, noise).astype(np.float32)


def sky(rng: Random, side: int) -> Shot:
    """Stars or beads far above their noise, some so sharp that they are as rough as it is."""
    light = subjects.sources(rng, side) * log_uniform(rng, 10, 3e4)
    light += 1 + log_uniform(rng, 0.01, 3) * smooth_field(rng, side, side / 4) ** 2
    gain = log_uniform(rng, 0.003, 1) * (rng.random() < 0.5)
    noisy = light + np.sqrt(1 + gain * (light - 1)) * normal(rng, light.shape)
    if rng.random() < 0.25:  # in whole counts, with the sky close to black
        scale, black = log_uniform(rng, 0.8, 8), rng.uniform(-2, 1.2)
        noisy, light = np.rint(scale * (noisy - black)).clip(0), (scale * (light - black)).clip(0)
    return _pair(noisy[None], light[None])


def photographed(rng: Random, side: int) -> Shot:
    subject = subjects.photograph(rng, side, log_uniform(rng, 0.6, 4))
    if rng.random() < 0.3:  # cloth, fur or stone, whose grain may be no stronger than the noise
        grain = blurred(_grey(subjects.texture(rng, side)), rng.uniform(0, 1))
        grain -= blurred(grain, 4)
        is_covered = smooth_field(rng, side, side / 5) < rng.uniform(0.3, 2)
        contrast = log_uniform(rng, 0.015, 0.12) / (float(grain.std()) + 1e-3)
        subject = (subject * (1 + contrast * grain * is_covered)).clip(0, 255)
    camera = Camera.random(rng)
    pair = camera.photograph(blurred(subject, rng.uniform(0.2, 1)), rng)
    noisy, clean = map(_grey, pair) if rng.random() < 0.12 else pair
    return _saved(rng, noisy, clean, 0.7 if camera.chroma_width else 0.15)


def raw(rng: Random, side: int) -> Shot:
    """The four planes of a mosaic, in which fine detail is aliased and looks white."""
    subject = subjects.photograph(rng, 2 * side, log_uniform(rng, 0.7, 2.5))
    light = (subject / 255) ** 2.2 * np.array(
        [rng.uniform(0.4, 0.8), 1, rng.uniform(0.4, 0.8)], "f4"
    )[:, None, None]
    mean = np.stack([light[y + x, y::2, x::2] for y, x in np.ndindex(2, 2)]) * log_uniform(
        rng, 20, 10_000
    )
    return _pair(rng.poisson(mean) + log_uniform(rng, 0.8, 5) * normal(rng, mean.shape), mean)


def counted(rng: Random, side: int) -> Shot:
    """An sCMOS camera, photomultiplier or photon counter, and what is done to its counts."""
    subject = _picture(rng, side, 1) if rng.random() < 0.06 else _anything(rng, side, 0.7)
    flat, light = np.float32(1), subject.clip(0) / 255
    if rng.random() < 0.15:  # vignetting, which flat-fielding undoes
        y, x = (np.indices((side, side), np.float32) - side * rng.uniform(0.3, 0.7)) / side
        flat = (1 + (x * x + y * y) * rng.uniform(0.5, 4)) ** -2
    mean = light * flat * log_uniform(rng, 1, pick(rng, {20_000: 2, 200: 1}))
    counts = rng.poisson(mean).astype(np.float32)
    if rng.random() < 0.3:  # each photon's gain varies
        counts = rng.gamma(counts * (shape := log_uniform(rng, 1, 10))).astype(np.float32) / shape
    if rng.random() < 0.3:  # the amplifier's bandwidth along a line, or a scintillator's blur
        width = log_uniform(rng, 0.3, 0.9)
        widths = pick(rng, {(0, width): 3, (width, 0): 1, (width, width): 2})
        counts, mean = blurred(counts, widths), blurred(mean, widths)
    read_noise = 0 if rng.random() < 0.3 else log_uniform(rng, 0.1, 8)
    counts += read_noise * normal(rng, counts.shape)
    if mean.min() > 10 * (1 + read_noise) and rng.random() < 0.5:  # attenuation
        return _pair(-np.log(counts.clip(1) / flat), -np.log(mean / flat))
    gain = log_uniform(rng, 0.4, 30)
    values = np.rint(gain * counts)
    return _pair((values.clip(0) if rng.random() < 0.3 else values) / flat, gain * mean / flat)


def speckled(rng: Random, side: int) -> Shot:
    """Radar, ultrasound or coherent light: the noise is in proportion to the signal."""
    clean, looks = _anything(rng, side, 0.3).clip(2), log_uniform(rng, 1, 200)
    grains = rng.gamma(looks, 1 / looks, clean.shape).astype(np.float32)
    widths = rng.uniform(0.3, 1.4, 2) * (rng.random() < 0.6)
    return _pair(clean * blurred(grains, tuple(widths)), clean)


def reconstructed(rng: Random, side: int) -> Shot:
    """A CT slice, whose noise has the ramp filter's spectrum, or the magnitude of an MR image."""
    clean = subjects.labels(rng, side) if rng.random() < 0.3 else _anything(rng, side, 0.5)
    clean, sigma = blurred(clean, rng.uniform(0.4, 1.2)), log_uniform(rng, 1.5, 50)
    amount = sigma * np.exp(rng.uniform(0, 0.4) * smooth_field(rng, side, side / 5))
    radius = frequencies(side, rng.uniform(0, np.pi), log_uniform(rng, 0.75, 1.3))
    if rng.random() < 0.6:
        response = np.sqrt(radius + 0.01) * np.exp(-((radius / log_uniform(rng, 0.15, 0.9)) ** 2))
        return _pair(clean + amount * filtered_noise(rng, response), clean)
    response = np.exp(-((radius / log_uniform(rng, 0.25, 2)) ** 6))
    real, imaginary = (amount * filtered_noise(rng, response) for _ in range(2))
    return _pair(np.hypot(clean + real, imaginary), np.hypot(clean, amount))


def resampled(rng: Random, side: int) -> Shot:
    """A noisy picture that was then enlarged, shifted or blurred."""
    if rng.random() < 0.4:
        clean = _picture(rng, side, 1) if rng.random() < 0.25 else _anything(rng, side, 0.4)
        widths = log_uniform(rng, 0.4, 1.6) * rng.uniform(0.5, 1, 2) ** rng.integers(2)
        grain = blurred(normal(rng, clean.shape), tuple(widths))
        clean = blurred(clean, tuple(widths * rng.uniform(0, 1.5)))
        return _pair(clean + log_uniform(rng, 3, 40) * grain / grain.std(), clean)
    shot, span = (
        pick(rng, {textbook: 1, counted: 1})(rng, side),
        (side - 1) / log_uniform(rng, 1, 2.2),
    )
    kernel = pick(rng, {Image.Resampling.BILINEAR: 1, Image.Resampling.BICUBIC: 1})
    box = 0.5, 0.5, span + 0.5, span + 0.5
    return Shot(
        *(
            np.array([Image.fromarray(p).resize((side, side), kernel, box) for p in each])
            for each in shot
        )
    )


INSTRUMENTS: dict[Callable[[Random, int], Shot], float] = {
    noiseless: 24, photographed: 31, textbook: 19, counted: 17, speckled: 2, reconstructed: 4,
    resampled: 6, raw: 2, sky: 10,
}  # fmt: skip


def random_shot(rng: Random, side: int) -> Shot:
    return pick(rng, INSTRUMENTS)(rng, side)
