"""Generated pictures, for what the bundled photographs lack: stripes, hard edges and stars."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from fastlr.kernels.simd.vector import Floats

_SIDE = 256


def dead_leaves(rng: np.random.Generator, textures: Sequence[Floats]) -> Floats:
    """Overlapping shapes of all sizes, shaded, striped or filled from the grey `textures`."""
    side = 2 * _SIDE
    canvas = np.full((3, side, side), 128, np.float32)
    smallest = rng.uniform(6, 20)
    radii = np.minimum(smallest * (1 + rng.pareto(1.3, int(7000 / smallest**1.2))), side / 2.5)
    for radius in [side, side / 2, side / 2, *radii]:
        centre = rng.uniform(0, side, 2)
        box = [
            slice(max(int(c - 1.5 * radius), 0), min(int(c + 1.5 * radius) + 1, side))
            for c in centre
        ]
        y, x = (
            np.arange(part.start, part.stop, dtype=np.float32) - float(c)
            for part, c in zip(box, centre, strict=True)
        )
        angle = rng.choice([rng.uniform(0, np.pi), rng.normal(0, 0.05)], p=[0.7, 0.3])
        cos, sin = float(np.cos(angle)), float(np.sin(angle))
        along, across = cos * x + sin * y[:, None], cos * y[:, None] - sin * x
        narrow = across * float(np.exp(rng.exponential(0.8)))
        reach = (
            np.hypot(along, narrow) if rng.random() < 0.5 else np.maximum(abs(along), abs(narrow))
        )
        shade = _shade(rng, along, across, radius, textures)
        colour = rng.uniform(30, 225) + rng.normal(0, 18, (3, 1, 1))
        np.copyto(canvas[:, box[0], box[1]], colour + shade, where=reach < radius)
    blur = rng.uniform(0.4, 1.6)
    canvas = ndimage.gaussian_filter(canvas, (0, blur, blur))
    small = canvas.reshape(3, _SIDE, 2, _SIDE, 2).mean(axis=(2, 4))
    return small + rng.uniform(0, 2.5) * rng.standard_normal((_SIDE, _SIDE), np.float32)


def _shade(
    rng: np.random.Generator,
    along: Floats,
    across: Floats,
    radius: float,
    textures: Sequence[Floats],
) -> Floats:
    shade = (rng.normal(0, 20) * along + rng.normal(0, 20) * across) / radius
    kind = rng.random()
    if kind < 0.25:
        bent = along + rng.normal(0, 0.002) * across**2 + rng.normal(0, 0.0005) * along**2
        frequency, depth = 2 * np.pi / np.exp(rng.uniform(1.7, 3.4)), rng.uniform(5, 60)
        stripes = np.tanh(rng.uniform(0.8, 3) * (np.sin(frequency * bent) + rng.normal(0, 0.3)))
        return shade + depth * stripes * (np.sin(frequency * across) if kind < 0.06 else 1)
    if kind < 0.7:
        texture, zoom = textures[int(rng.integers(len(textures)))], rng.uniform(0.5, 1.5)
        position = [zoom * axis + rng.uniform(0, 400) for axis in (along, across)]
        fill = ndimage.map_coordinates(texture, position, order=1, mode="mirror")
        return shade + rng.uniform(0.1, 1) * (fill - fill.mean())
    return np.asarray(shade)


def star_field(rng: np.random.Generator) -> Floats:
    """Points of light over three decades of brightness, on a faint cloud."""
    stars = np.zeros((3, _SIDE, _SIDE), np.float32)
    count, width = rng.integers(100, 500), rng.uniform(0.8, 2)
    y, x = rng.integers(0, _SIDE, (2, count))
    stars[:, y, x] = (
        2 * np.pi * width**2 * 10 ** rng.uniform(1, 3.7, count) * rng.uniform(0.6, 1, (3, count))
    )
    cloud = ndimage.gaussian_filter(rng.standard_normal((_SIDE, _SIDE), np.float32), 12)
    return ndimage.gaussian_filter(stars, (0, width, width)) + 300 * cloud
