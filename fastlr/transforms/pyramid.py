"""Halving, doubling and blurring the last two axes of an array."""

import numpy as np

from fastlr.transforms.neighbourhoods import Floats, framed


def pair_sums(planes: Floats) -> Floats:
    """Sums of 2×2 pixels, without an odd last row or column."""
    rows = planes[..., :-1:2, :] + planes[..., 1::2, :]
    return rows[..., :-1:2] + rows[..., 1::2]


def halved(planes: Floats) -> Floats:
    """Means of 2×2 pixels. An odd side repeats its last row or column."""
    height, width = planes.shape[-2:]
    if height % 2 or width % 2:
        padding = [(0, 0)] * (planes.ndim - 2) + [(0, height % 2), (0, width % 2)]
        planes = np.pad(planes, padding, "edge")
    return pair_sums(planes) * np.float32(1 / 4)


def binned(planes: Floats, cell: int) -> Floats:
    """Means of squares whose side is a power of two."""
    return binned(halved(planes), cell // 2) if cell > 1 else planes


def doubled(planes: Floats, shape: tuple[int, ...]) -> Floats:
    """Interpolate what `halved` gave back to `shape`, linearly."""
    planes = framed(planes, 1, "edge")
    for axis in (-1, -2):
        lines = planes.swapaxes(axis, -1)
        own = np.float32(3 / 4) * lines[..., 1:-1]
        size = list(planes.shape)
        size[axis] = 2 * own.shape[-1]
        planes = np.empty(size, np.float32)
        for half, beside in enumerate((lines[..., :-2], lines[..., 2:])):
            np.add(own, beside * np.float32(1 / 4), out=planes.swapaxes(axis, -1)[..., half::2])
    return planes[..., : shape[-2], : shape[-1]]


def blurred(planes: Floats) -> Floats:
    """Filter both axes with (1, 2, 1) / 4."""
    planes = framed(planes, 1, "edge")
    for _ in range(2):
        planes = planes[..., 1:, :] + planes[..., :-1, :]
        planes = planes[..., 1:] + planes[..., :-1]
    return planes * np.float32(1 / 16)


def local_mean(planes: Floats) -> Floats:
    """Within about four pixels."""
    return doubled(blurred(blurred(halved(planes))), planes.shape)


def local_energy(planes: Floats) -> Floats:
    return local_mean(np.square(planes))
