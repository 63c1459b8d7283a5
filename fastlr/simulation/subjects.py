"""Clean subjects of any size, as (channel, row, column) on about 0..255."""

import functools
import string

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from fastlr.kernels.simd.vector import Floats
from fastlr.simulation.chance import (
    Random,
    blurred,
    cored,
    filtered_noise,
    frequencies,
    log_uniform,
    pick,
    smooth_field,
)
from fastlr.simulation.pictures import training_pictures
from fastlr.simulation.shapes import dead_leaves

# How often each picture is drawn: the varied, sharp ones most.
SHARES = {
    "astronaut": 14, "camera": 13, "coffee": 11, "chelsea": 8, "rocket": 6, "coins": 6,
    "grass": 4, "gravel": 4, "brick": 4, "immunohistochemistry": 3, "text": 3,
    "hubble_deep_field": 2, "retina": 1, "cell": 0.5, "clock": 0.5, "leaves": 10,
}  # fmt: skip
_OWN_NOISE = 8.0  # the most variance that the bundled pictures have, which enlarging would show


@functools.cache
def _pictures(is_smoothed: bool) -> dict[str, list[Image.Image]]:
    arrays = {
        name: [np.atleast_3d(picture).transpose(2, 0, 1).astype(np.float32)]
        for name, picture in training_pictures().items()
    }
    rng, greys = np.random.default_rng(0), [own.mean(axis=0) for [own] in arrays.values()]
    arrays["leaves"] = [dead_leaves(rng, greys) for _ in range(16)]

    def image(planes: Floats) -> Image.Image:
        planes = cored(cored(planes, 1, _OWN_NOISE), 2, _OWN_NOISE / 3) if is_smoothed else planes
        return Image.fromarray(
            np.rint(planes).clip(0, 255).astype("u1").transpose(1, 2, 0).squeeze()
        )

    return {name: list(map(image, own)) for name, own in arrays.items()}


def photograph(rng: Random, side: int, zoom: float) -> Floats:
    """A collage of up to three bundled pictures or textures, in colour, at about this `zoom`."""
    result = _cutting(rng, side, zoom)
    for _ in range(pick(rng, {0: 4, 1: 4, 2: 2})):
        is_texture = rng.random() < 0.35
        other = (
            texture(rng, side)
            if is_texture
            else _cutting(rng, side, zoom * log_uniform(rng, 0.6, 1.5))
        )
        if rng.random() < 0.2 or (is_texture and zoom > 1):  # out of focus
            other = blurred(other, log_uniform(rng, 0.5, 5))
        outline = smooth_field(rng, side, side / 7) - np.float32(rng.uniform(-0.5, 1))
        result = result + (other - result) * (outline * (side / 6 / max(zoom, 1))).clip(0, 1)
    return result.clip(0, 255)


def _cutting(rng: Random, side: int, zoom: float) -> Floats:
    choices = _pictures(zoom > 1.05)[pick(rng, SHARES)]
    picture = choices[rng.integers(len(choices))]
    span = min(side / zoom, *picture.size)
    left, top = (int(rng.integers(int(length - span) + 1)) for length in picture.size)
    box = left, top, float(left + span), float(top + span)
    planes = np.array(
        [
            (band if span == side else band.convert("F")).resize(
                (side, side), Image.Resampling.LANCZOS, box
            )
            for band in picture.split()
        ],
        np.float32,
    )
    if rng.random() < 0.15:
        planes = 255 - planes
    grey = planes.mean(axis=0)
    if len(planes) == 1:
        planes = _tinted(rng, grey)
    else:
        planes = grey + np.float32(rng.uniform(0.3, 1.4)) * (planes[rng.permutation(3)] - grey)
    mean, contrast = grey.mean(), np.float32(log_uniform(rng, 0.4, 1.5))
    planes = (planes - mean) * contrast + mean * np.float32(rng.uniform(0.4, 1.25))
    return np.rot90(planes[:, ::-1] if rng.random() < 0.5 else planes, int(rng.integers(4)), (1, 2))


def _tinted(rng: Random, grey: Floats) -> Floats:
    gains, offsets = rng.uniform(0.7, 1.15, (3, 1, 1)), rng.normal(0, 10, (3, 1, 1))
    return grey * gains.astype(np.float32) + offsets.astype(np.float32)


def texture(rng: Random, side: int) -> Floats:
    """Lawn, foliage, sand or cloth: random detail down to the pixel, which is no noise."""
    if rng.random() < 0.3:
        picture = _pictures(False)[pick(rng, {"grass": 2, "gravel": 2, "chelsea": 1})][0].convert(
            "F"
        )
        small = np.asarray(picture.reduce(int(rng.integers(1, 4))))
        grey = np.roll(np.pad(small, (0, side), "reflect"), rng.integers(99, size=2), (0, 1))
        grey = (grey[:side, :side] - small.mean()) / small.std()
    else:
        radius = frequencies(side, rng.uniform(0, np.pi), log_uniform(rng, 0.3, 3))
        slope = (radius + log_uniform(rng, 0.005, 0.08)) ** -rng.uniform(0.6, 1.5)
        grey = filtered_noise(rng, slope * np.exp(-((radius * rng.uniform(0, 3.5)) ** 2)))
        skew = rng.choice([-1, 1]) * rng.uniform(0.1, 0.6)  # glints and shadows
        grey = np.expm1(np.float32(skew) * grey.clip(-3.5, 3.5)) / np.float32(skew)
        grey *= np.exp(
            np.float32(rng.uniform(0.1, 0.6)) * smooth_field(rng, side, log_uniform(rng, 3, 30))
        )
    shading = np.float32(rng.uniform(0, 25)) * smooth_field(rng, side, side / 6)
    planes = _tinted(rng, grey * log_uniform(rng, 5, 45) + shading + rng.uniform(50, 190))
    planes[rng.integers(3)] += log_uniform(rng, 0.5, 8) * smooth_field(
        rng, side, log_uniform(rng, 0.8, 6)
    )
    return planes.clip(0, 255)


def drawing(rng: Random, side: int) -> Floats:
    """Text, lines and boxes on a plain ground, with or without smoothed edges."""
    scale = int(rng.integers(1, 3))
    ground = int(rng.choice([255, int(rng.integers(256))]))
    page = Image.new("RGB", (side * scale,) * 2, (ground,) * 3)
    pen, size = ImageDraw.Draw(page), int(log_uniform(rng, 8, 22)) * scale
    ink = (int(rng.integers(60)) if ground > 120 else int(rng.integers(190, 256)),) * 3
    for _ in range(rng.integers(8)):
        box = np.sort(rng.integers(page.width, size=(2, 2)), axis=0).ravel().tolist()
        colour = tuple(rng.integers(256, size=3).tolist())
        getattr(pen, rng.choice(["line", "rectangle", "ellipse"]))(box, colour)
    letters = list(string.ascii_letters + string.digits + " .," * 5)
    margin, leading = int(rng.integers(2, page.width // 8 + 3)), int(size * rng.uniform(1.1, 1.6))
    for top in range(0, int(page.height * rng.uniform(0.3, 1.6)), leading):
        pen.text(
            (margin, top), "".join(rng.choice(letters, 2 * page.width // size)), ink, _font(size)
        )
    return np.asarray(page.reduce(scale), np.float32).transpose(2, 0, 1)


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def labels(rng: Random, side: int) -> Floats:
    """Touching areas of one value each, as a segmentation or a phantom has."""
    seeds = rng.random((side, side)) < log_uniform(rng, 0.0005, 0.03)
    seeds[side // 2, side // 2] = True
    distance, nearest = ndimage.distance_transform_edt(~seeds, return_indices=True)
    values = np.rint(rng.uniform(1, 255, seeds.shape))[tuple(nearest)]
    return (values * (distance < log_uniform(rng, 4, 60)))[None].astype(np.float32)


def shading(rng: Random, side: int) -> Floats:
    """A ramp or a soft wave, of any height down to none."""
    rows, columns = np.indices((side, side), np.float32) / side - 0.5
    down, across, wave = rng.normal(size=3).tolist()
    shape = (
        down * rows
        + across * columns
        + wave * rng.integers(2) * smooth_field(rng, side, side / 5) / 3
    )
    return (128 + log_uniform(rng, 0.3, 100) * shape.clip(-1.2, 1.2))[None].astype(np.float32)


def specimen(rng: Random, side: int) -> Floats:
    """What a microscope or telescope sees: cells, walls, fibres and points, behind optics."""
    optics = log_uniform(rng, 0.4, 4) if rng.random() < 0.85 else log_uniform(rng, 3, 7)
    parts = _bodies, _fibres, _points, _cloud, _membranes, _nuclei
    chosen = rng.permutation(len(parts))[: pick(rng, {1: 3, 2: 2, 3: 1})]
    result = np.zeros((side, side), np.float32)
    for number in chosen:
        part = parts[number](rng, side, optics)
        if rng.random() < 0.6:  # a stain binds in clusters
            grain = smooth_field(rng, side, optics * log_uniform(rng, 0.3, 2.5))
            part = part * np.exp(np.float32(rng.uniform(0.2, 1)) * grain)
        part = blurred(part, optics)
        result += part * (log_uniform(rng, 0.15, 1) / (part.max() + 1e-9))
    result += np.float32(max(rng.uniform(-0.5, 1), 0)) * blurred(
        result, 5 * optics
    )  # from other depths
    return (result * (255 / (result.max() + 1e-9)) + log_uniform(rng, 0.5, 60))[None]


def _bodies(rng: Random, side: int, optics: float) -> Floats:
    width = optics * log_uniform(rng, 2, 14)
    inside = ((smooth_field(rng, side, width) - rng.uniform(0, 1.3)) * width).clip(0, 1)
    grain = np.float32(rng.uniform(0, 0.8)) * smooth_field(rng, side, log_uniform(rng, 0.7, 4))
    rim = np.float32(rng.choice([0, 8])) * inside * (1 - inside)
    return (inside + rim) * np.exp(grain + 0.4 * smooth_field(rng, side, 2 * width))


def _fibres(rng: Random, side: int, optics: float) -> Floats:
    count, steps = (
        int(side**2 * log_uniform(rng, 1e-4, 4e-3) / optics) + 1,
        int(log_uniform(rng, 30, 400)),
    )
    turns = rng.normal(0, log_uniform(rng, 0.005, 0.12), (count, steps)).cumsum(axis=1)
    angles = turns + rng.uniform(0, 7) + rng.normal(0, log_uniform(rng, 0.15, 3), (count, 1))
    rows, columns = (
        (wave(angles).cumsum(axis=1) / 2 + rng.uniform(0, side, (count, 1))) % side
        for wave in (np.sin, np.cos)
    )
    return _splatted(
        rows.ravel(), columns.ravel(), rng.lognormal(0, 0.6, count).repeat(steps), side
    )


def _nuclei(rng: Random, side: int, optics: float) -> Floats:
    """Ellipses of about one size, which seldom overlap."""
    radius = min(optics * log_uniform(rng, 2, 20), side / 6)
    plane, places = np.zeros((side, side), np.float32), np.arange(side, dtype=np.float32)
    for _ in range(min(int((side / radius) ** 2 * log_uniform(rng, 0.02, 0.3)) + 1, 400)):
        down, across = places - rng.uniform(0, side, (2, 1)).astype(np.float32)
        box = np.ix_(np.abs(down) < 2 * radius, np.abs(across) < 2 * radius)
        offsets = (down[box[0]] + 1j * across[box[1]]) * np.exp(1j * rng.uniform(0, np.pi))
        first, second = radius * rng.uniform(0.7, 1.3, 2)
        is_inside = np.hypot(offsets.real / first, offsets.imag / second) < 1
        if np.count_nonzero(plane[box] * is_inside) < 0.1 * is_inside.sum():
            plane[box] += is_inside * np.float32(rng.lognormal(0, 0.3))
    return plane


def _membranes(rng: Random, side: int, optics: float) -> Floats:
    """The walls of a tissue's cells, seen edge on or at a slant."""
    width = optics * log_uniform(rng, 3, 14)
    thickness = np.exp(0.5 * smooth_field(rng, side, width)) * log_uniform(rng, 0.5, 2.5)
    walls = np.exp(-np.abs(smooth_field(rng, side, width)) * width / thickness)
    return walls * np.exp(np.float32(rng.uniform(0.3, 1)) * smooth_field(rng, side, width))


def _points(rng: Random, side: int, optics: float) -> Floats:
    count = int(side**2 * log_uniform(rng, 3e-4, 1.5e-2) / optics) + 2
    rows, columns = rng.uniform(0, side, (2, count))
    return _splatted(rows, columns, rng.lognormal(0, rng.uniform(0, 1.6), count), side)


def sources(rng: Random, side: int) -> Floats:
    """One plane of round points, from 1 to 6 pixels wide and about 1 high. Beads are all alike."""
    width = log_uniform(rng, 0.42, 2.5)
    count = int(side**2 * log_uniform(rng, 2e-4, 0.15) / width) + 1
    distances = np.arange(side) - rng.uniform(0, side, (2, count, 1))
    rows, columns = np.exp(-np.square(distances / width) / 2)
    heights = rng.lognormal(0, max(rng.uniform(-0.7, 1.8), 0), (count, 1))
    if rng.random() < 0.3:  # as stars are, with a few far brighter than the rest
        heights = 1 + rng.pareto(rng.uniform(0.8, 1.6), (count, 1)).clip(0, 1000)
    return np.asarray((heights * rows).T @ columns, np.float32)


def filaments(rng: Random, side: int) -> Floats:
    """One plane of a few arcs and straight lines, from one pixel wide and about 1 high."""
    plane, count = np.zeros((side, side), np.float32), rng.integers(2, 8)
    bends = rng.normal(0, 0.02, (count, 1)) * rng.integers(2, size=(count, 1))
    angles = rng.integers(16, size=(count, 1)) * np.pi / 8 + bends * np.arange(side)
    places = np.exp(1j * angles).cumsum(axis=1) / 2 + rng.uniform(0, side, (count, 2)) @ [[1], [1j]]
    plane[places.real.astype(int) % side, places.imag.astype(int) % side] = 1
    width = max(rng.uniform(-1, 1.5), 0)
    return blurred(plane, width) * np.float32(max(2.5 * width, 1))


def _cloud(rng: Random, side: int, optics: float) -> Floats:
    field = smooth_field(rng, side, optics * log_uniform(rng, 0.5, 6))
    return field - field.min() if rng.random() < 0.5 else np.exp(0.6 * field)


def _splatted(rows: np.ndarray, columns: np.ndarray, weights: np.ndarray, side: int) -> Floats:
    """Points, each shared among the four pixels around it."""
    total = np.zeros(side * side)
    for down, across in np.ndindex(2, 2):
        share = (1 - np.abs(rows % 1 - down)) * (1 - np.abs(columns % 1 - across))
        place = (rows.astype(int) + down) % side * side + (columns.astype(int) + across) % side
        total += np.bincount(place, share * weights, side * side)
    return total.reshape(side, side).astype(np.float32)
