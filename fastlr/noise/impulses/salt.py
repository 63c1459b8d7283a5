"""Telling salt and pepper from true black and white, pixel by pixel."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlr.noise.model import ChannelNoise
from fastlr.transforms.neighbourhoods import (
    Floats,
    Mask,
    among,
    box_sum,
    equal_to,
    framed,
    neighbourhood_mean,
    scaled,
    square_sum,
    threshold_pattern,
)

_EVIDENCE = 15.0  # minus the log of the chance that impulses form a shape that we keep
_LONGEST_RUN = 24  # on each side of a pixel
_RARE, _WORD_GAP = 0.008, 7  # below this density, a dot so many pixels from a shape belongs to it
_SPARSE = 0.04  # up to this density, a window holds one impulse or fewer on average
_WINDOW, _BY_CHANCE = 5, 1e-3  # its side, and the share of impulses that may pass for a cluster
_SOLID = 7  # of 3×3 pixels: an area, with up to two impulses on it
_NEAR, _FAR = 2, 3  # sigmas from a clip level: 95% of the noise on ink, and beyond nearly all of it
_DENSEST, _LIKELIEST = 0.99, 0.9  # keep odds and logarithms finite
STEPS_OF_NOISE = 1.5  # counts or photons: less noise repeats values, and reaches an end unclipped

# Gaussian noise at -2, -1.5, ..., 3 sigma inside a clip level: the mean distance from it of the
# values that are not clipped, and the share that is.
_UNCLIPPED_MEAN = (0.37, 0.44, 0.53, 0.64, 0.80, 1.01, 1.29, 1.64, 2.06, 2.52, 3.0)
_CLIPPED_SHARE = (0.98, 0.93, 0.84, 0.69, 0.5, 0.31, 0.16, 0.067, 0.023, 0.006, 0.0)


def find_salt(
    values: NDArray[Any], void: Mask, noise: ChannelNoise, origin: tuple[int, int] = (0, 0)
) -> Mask:
    """The pixels that hold one of the `impulse_values` by accident."""
    found = np.zeros(values.shape, bool)
    if not noise.impulse_values:
        return found
    unknown = void | among(values, (value for value, _ in noise.impulse_values))
    total = sum(density for _, density in noise.impulse_values)
    clipped = dict(end for end in (noise.floor, noise.ceiling) if end)
    hidden = unknown.copy()  # what may cover a shape: not a solid area of another value
    for value in noise.exact_values:
        exact = equal_to(values, value)
        hidden &= ~(exact & (square_sum(exact, 3) >= _SOLID))
    for value, density in noise.impulse_values:
        exact = equal_to(values, value) & ~void
        chance = density / (1 - min(total, _DENSEST) + density)  # among pixels of no other impulse
        genuine = _in_cluster(exact, density) if density < _SPARSE else np.zeros_like(exact)
        alike = exact
        if sigma := clipped.get(value):
            distance = np.abs(scaled(values, value, sigma))
            around, weight = neighbourhood_mean(distance, ~unknown)
            genuine |= _is_clipped(exact & (weight > 0), around, chance, origin)
            alike = exact | (~unknown & (distance < _NEAR) & (around > _FAR))  # thin and noisy
        genuine |= _in_run(exact & ~genuine, alike, hidden & ~exact, chance)
        if density < _RARE and genuine.any():  # punctuation stands beside its letters
            genuine |= square_sum(genuine, 2 * _WORD_GAP + 1) > 0
        found |= exact & ~genuine
    return found


def _in_cluster(exact: Mask, density: float) -> Mask:
    """Pixels that touch their like, with more of them in 5×5 than chance puts there."""
    others = _WINDOW**2 - 1
    needed = next(n for n in range(1, others + 1) if math.comb(others, n) * density**n < _BY_CHANCE)
    return exact & (square_sum(exact, _WINDOW) > needed) & (square_sum(exact, 3) > 1)


def _is_clipped(exact: Mask, around: Floats, chance: float, origin: tuple[int, int]) -> Mask:
    """As many of the pixels as the noise explains: which ones is unknown, and does not matter."""
    near = exact & (around < _UNCLIPPED_MEAN[-1])
    share = np.interp(around[near], _UNCLIPPED_MEAN, _CLIPPED_SHARE) * (1 - chance)
    draw = np.broadcast_to(threshold_pattern(exact.shape, origin), exact.shape)[near]
    near[near] = draw * (share + chance) < share
    return near


def _in_run(suspects: Mask, alike: Mask, hidden: Mask, chance: float) -> Mask:
    """Suspects inside a straight run of `alike` pixels that is too long for chance.

    A run goes on through `hidden` pixels, which do not count.
    """
    needed = math.ceil(_EVIDENCE / -math.log(min(max(chance, 1e-9), _LIKELIEST)))
    counts, open_, waiting = (framed(mask, 1) for mask in (alike, alike | hidden, suspects))
    shape, pitch = waiting.shape, waiting.shape[-1]
    counts, open_, waiting = counts.ravel(), open_.ravel(), waiting.ravel()
    for step in (1, pitch, pitch - 1, pitch + 1):
        starts = step + np.flatnonzero(waiting[step:-step] & open_[: -2 * step] & open_[2 * step :])
        length = np.zeros(len(starts), np.int16)
        for direction in (step, -step):
            walkers, places = np.arange(len(starts)), starts + direction
            for _ in range(min(2 * needed, _LONGEST_RUN)):
                length[walkers] += counts[places]
                places = places + direction
                alive = np.flatnonzero(open_[places])
                walkers, places = walkers[alive], places[alive]
                if not len(alive):
                    break
        waiting[starts[length >= needed]] = False
    return suspects & ~waiting.reshape(shape)[..., 1:-1, 1:-1]


def drawn_areas(values: NDArray[Any], impulses: Mask, noise: ChannelNoise) -> Mask:
    """Pixels in 5×5 squares of one of the `exact_values`, which therefore have no noise."""
    drawn = np.zeros(values.shape, bool)
    for value in noise.exact_values:
        if noise.ordinary and noise.ordinary[0] <= value <= noise.ordinary[1]:
            continue
        if noise.sigma_at(value) < STEPS_OF_NOISE * noise.step:
            continue  # so little noise makes such squares by chance
        exact = equal_to(values, value) & ~impulses
        ends = (end[0] for end in (noise.floor, noise.ceiling) if end)
        if value in dict(noise.impulse_values) and value not in ends:
            drawn |= exact  # no noise comes near it, so what is no impulse is drawn
            continue
        centres = box_sum(box_sum(framed(~(exact | impulses), 2))) == 0
        if centres.any():
            drawn |= exact & box_sum(box_sum(framed(centres, 2)))
    return drawn
