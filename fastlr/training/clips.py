"""Generated stacks: stills under simulated motion, volumes, and dim specimens with events.

All have the axes (frame, channel, row, column). `shape` is (frames, rows, columns).
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from fastlr.kernels.simd.vector import Floats

Shape = tuple[int, int, int]
Grid = list[NDArray[np.float64]]  # rows and columns for each pixel of a stack


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def random_field(rng: np.random.Generator, shape: Shape, widths: Sequence[float]) -> Floats:
    """White noise blurred by a Gaussian of these widths, with a variance of 1."""
    filters = []
    for length, width in zip(shape, widths, strict=True):
        step = max(width, 1.0)  # samples any closer would add nothing
        knots = np.arange(-3 * step, length + 3 * step, step)
        kernel = np.exp(-0.5 * ((np.arange(length)[:, None] - knots) / max(width, 0.2)) ** 2)
        filters.append(kernel / np.linalg.norm(kernel, axis=1, keepdims=True))
    field = rng.standard_normal([each.shape[1] for each in filters])
    for each in filters:
        field = np.tensordot(field, each, (0, 1))
    return field.astype(np.float32)


def footage(rng: np.random.Generator, pictures: Sequence[Floats], shape: Shape) -> Floats:
    """A scene on 0..255 from `pictures` of (channels, rows, columns), with some moving in front."""

    def layer(still_share: float) -> tuple[Floats, Grid]:
        picture = pictures[int(rng.integers(len(pictures)))]
        grid = _camera(rng, shape, 0 if rng.random() < still_share else log_uniform(rng, 0.08, 3.5))
        centre = [rng.uniform(0.15, 0.85) * side for side in picture.shape[1:]]
        return _sampled(picture, grid, centre), grid

    clip, _ = layer(0.3)
    for _ in range(rng.choice(3, p=[0.45, 0.45, 0.1])):
        front, grid = layer(0)
        outline = random_field(rng, (1, 96, 96), (0, *[log_uniform(rng, 6, 20)] * 2))
        cover = _sampled(outline, grid, (48, 48), order=1) - rng.uniform(0, 0.7)
        clip += (front - clip) * np.clip(cover * log_uniform(rng, 3, 15) + 0.5, 0, 1)
    if rng.random() < 0.06:  # a cut
        frame = rng.integers(shape[0])
        clip[frame:] = layer(0.3)[0][frame:]
    if rng.random() < 0.75:  # real clips flicker, shimmer, and hold some noise of their own
        shimmer = random_field(rng, shape, (rng.uniform(0.5, 2), *[log_uniform(rng, 2, 10)] * 2))
        clip *= 1 + rng.uniform(0, 0.02) * shimmer[:, None]
        grain = random_field(rng, shape, (0, *rng.uniform(0.2, 0.9, 2)))
        clip += rng.uniform(0, 2.5) * grain[:, None]
    return clip


def _camera(rng: np.random.Generator, shape: Shape, pace: float) -> Grid:
    """Where each pixel looks, as the view drifts, turns, zooms, shakes and warps."""
    t, y, x = (axis - axis.mean() for axis in np.ogrid[tuple(map(slice, shape))])
    turn, zoom = rng.normal(0, 0.004 * pace, 2)
    shake = rng.normal(0, 0.3 * min(pace, 2), (2, shape[0], 1, 1)) * (rng.random() < 0.3)
    bend = rng.normal(0, 0.4 * pace) * (rng.random() < 0.5)
    speeds = (
        0.5 * pace * rng.normal() + zoom * y + turn * x,
        pace * rng.normal() + zoom * x - turn * y,
    )
    grid = [
        (axis + jolt + np.cumsum(speed + bend * random_field(rng, shape, (4, 12, 12)), 0))
        - speed * shape[0] / 2
        for axis, jolt, speed in zip((y + 0 * t, x + 0 * t), shake, speeds, strict=True)
    ]
    return [grid[i] * rng.choice([-1, 1]) for i in rng.permutation(2)]


def _sampled(planes: Floats, grid: Grid, centre: Sequence[float], order: int = 3) -> Floats:
    """`planes` hold the coefficients of splines of this order."""
    places = [axis + start for axis, start in zip(grid, centre, strict=True)]
    samples = [
        ndimage.map_coordinates(plane, places, order=order, mode="mirror", prefilter=False)
        for plane in planes
    ]
    return np.stack(samples, axis=1)


def volume(rng: np.random.Generator, shape: Shape, channels: int) -> Floats:
    """Nested organs and sheets on 0..255, with soft edges, some texture, and any slice spacing."""
    spacing = rng.choice([1, 1, 1, 2, 3, 5])

    def field(width: float) -> Floats:
        return random_field(rng, shape, (width / spacing, width, width))[:, None]

    def colour() -> Floats:
        return (rng.uniform(0, 255) + rng.normal(0, 20, (channels, 1, 1))).astype(np.float32)

    result = colour() + 10 * field(12)
    for _ in range(rng.integers(1, 6)):
        size = log_uniform(rng, 2, 14)
        level = field(size) + rng.uniform(0, 0.4) * field(size / 2.5)
        depth = rng.uniform(0.1, 0.5) - abs(level) if rng.random() < 0.3 else level - rng.random()
        inside = 0.5 + 0.5 * np.tanh(depth * size * log_uniform(rng, 0.5, 2.5))
        tissue = colour() + log_uniform(rng, 1, 14) * field(log_uniform(rng, 0.6, 3))
        result += (tissue - result) * inside * rng.uniform(0.3, 1)
    return np.asarray(result, np.float32)


def specimen(rng: np.random.Generator, shape: Shape, channels: int) -> Floats:
    """Haze, cells and filaments behind a microscope's blur, in units of the noise."""
    blur = log_uniform(rng, 0.7, 3)
    pace = rng.choice([200, 200, log_uniform(rng, 6, 60), log_uniform(rng, 1.5, 6)])  # in frames

    def field(width: float) -> Floats:
        return random_field(rng, shape, (pace, width, width))

    result = np.zeros((shape[0], channels, *shape[1:]), np.float32)
    for _ in range(rng.integers(1, 4)):
        size, kind = log_uniform(rng, 2.5, 12), rng.integers(3)
        if kind == 0:
            part = 0.3 * field(size / 3)
        elif kind == 1:
            part = np.where(field(size) > rng.uniform(0.3, 1.3), 1 + rng.random() / 2 * field(1), 0)
        else:
            part = 2 * np.exp(-((field(size) * size * 1.5) ** 2))
        part = ndimage.gaussian_filter(part.astype(np.float32), (0, blur, blur))[:, None]
        result += part * log_uniform(rng, 0.3, 8) * rng.uniform(0.2, 1, (channels, 1, 1))
    bleaching = np.exp(-rng.uniform(0, 0.03) * rng.integers(2) * np.arange(shape[0]))
    return result * bleaching[:, None, None, None].astype(np.float32)


def spots(rng: np.random.Generator, shape: Shape, count: int) -> Floats:
    """Gaussian spots and cells that stay, move, flash for one frame, or flash and fade."""
    t, y, x = np.ogrid[tuple(map(slice, shape))]
    result = np.zeros(shape, np.float32)
    for _ in range(count):
        width, kind, start = log_uniform(rng, 0.9, 4.5), rng.integers(4), rng.integers(shape[0])
        path = rng.uniform(0, shape[1:])[:, None] + np.zeros(shape[0])
        if kind == 1:
            steps = rng.normal(0, 1, (2, 1)) + rng.random() * rng.normal(0, 1, path.shape)
            travelled = np.cumsum(steps * log_uniform(rng, 0.2, 2.5), axis=1)
            path += travelled - travelled[:, [start]]
        down, across = path[..., None, None]
        fading = np.exp(-abs(t - start) / log_uniform(rng, 1, 12)) * (t >= start)
        course = np.choose(kind, [1.0, 1.0, t == start, fading])
        distance = ((y - down) ** 2 + (x - across) ** 2) / (2 * width**2)
        profile = np.exp(-(distance ** (2 if width > 2.5 and rng.random() < 0.5 else 1)))
        result += course * profile * log_uniform(rng, 3, 30) / width
    return result[:, None]
