"""The evidence that an image has impulses of no fixed value, and how many."""

import math
from dataclasses import replace

import numpy as np

from fastlr.noise.estimate.sample import Tiles
from fastlr.noise.impulses.outliers import (
    DENSE,
    WINGS,
    are_crowded,
    is_smooth,
    roughness,
    spikes,
    widespread_density,
    wing_limit,
)
from fastlr.noise.impulses.search import outlier_units, outliers_in
from fastlr.noise.impulses.spots import Spots, usual_limit
from fastlr.noise.model import ChannelNoise
from fastlr.transforms.neighbourhoods import (
    Floats,
    Mask,
    among,
    box_sum,
    framed,
    median_of_nine,
    quantile,
)
from fastlr.transforms.stabiliser import Stabiliser

_REACH = 5.0  # standard deviations, beyond which Gaussian noise has one value in two million
_ROUNDS = 4
_FIRST_LOOK, _NEXT_LOOK = 4.0, 1.5  # times the density that was found: a look finds only a part
_RAREST = 5e-4  # at lower densities, expecting more finds no more
_MANY_HOLES = 0.1  # among so much salt, the filled-in pixels hide what is sharp
_CHANCE_PAIRS = 1.5  # times the touching spikes that chance gives: more are strokes or spots
_STRAY_PAIRS = 0.05  # for each spike: those that the picture's own edges add
_FEWEST_SPIKES = 8  # that chance gives one sign less than once in a hundred times
_TALLER, _MOST_DOTS = 1.5, 0.9  # than that share of a picture's own dots
_ONE_SIDED = 0.6  # the mean sign of outliers of which four in five have one sign
_MOST_PARTS, _EMPTIER = 36, 1 / 4  # as many as a field has cells; a quarter may be burnt out
_EMPTIEST = 1 / 16  # of the mean count: where noise is four times as strong, it hides most outliers
_SPOT_PIXELS = 3  # in the core of a usual gamma spot
_LAG = 3  # pixels: demosaicing and resampling tie nearer ones together
_DARK = 1 / 3  # of the pixels are the dark ones, and as many the bright
_SMALL, _FIFTH_OF_DIFFERENCES = 0.2, 0.358  # a fifth of the differences of unit noise are smaller
_FEWEST_DIFFERENCES = 300  # that fifth is then known to 20% in the dark and in the bright
_INFLATED = 0.72  # a fifth of outliers leave this share of them as small; texture only raises it
_UNDERSHOOT = 0.6  # so that the first search errs towards finding them


def with_outliers(
    noise: ChannelNoise, sample: Tiles, salt: Mask, impulses: bool | None
) -> tuple[ChannelNoise, Mask]:
    """`noise` with the density and sharpness of its outliers, and those of the sample."""
    noise = replace(noise, spot_sign=0, spot_width=0.0)
    stabiliser, missing = Stabiliser(noise), sample.void | salt
    pixels = outlier_units(stabiliser.forward(sample.values), missing, stabiliser)
    # In a drawing without noise a dot is meant.
    is_doubtful = not impulses and (
        stabiliser.sigma < 1 or noise.impulse_density - noise.outlier_density > _MANY_HOLES
    )
    none = replace(noise, outlier_density=0.0, outlier_wings=0.0 if is_doubtful else WINGS)
    if noise.is_ordinary(sample.values) or is_smooth(pixels, missing):
        return none, np.zeros_like(missing)
    wings = WINGS if impulses else wing_limit(pixels, missing)
    size = int(np.count_nonzero(~sample.void)) or 1
    is_scattered = impulses or _are_independent(pixels, missing)
    most, height = (1.0, 0.0) if is_scattered else (DENSE / 2, _own_dots(pixels, missing, wings))
    noise = replace(noise, outlier_wings=wings, outlier_height=height)
    density = _NEXT_LOOK * noise.outlier_density or _FIRST_LOOK * widespread_density(
        pixels, missing, wings
    )

    def settled(noise: ChannelNoise, density: float) -> tuple[ChannelNoise, Mask]:
        for _ in range(_ROUNDS):
            noise = replace(noise, outlier_density=min(density, most))
            found = outliers_in(sample.values, pixels, missing, noise)
            expected, density = noise.outlier_density, min(np.count_nonzero(found) / size, most)
            is_same_search = (density < DENSE) == (expected < DENSE)
            if is_same_search and density < max(_NEXT_LOOK * expected, _RAREST):
                break
        return replace(noise, outlier_density=float(density)), found

    noise, found = settled(noise, density)
    if is_doubtful and noise.outlier_density <= DENSE / 2:
        return none, np.zeros_like(missing)
    if not height and (irradiated := _with_spots(noise, pixels, missing, found)).spot_sign:
        # The density is that of single outliers, whose crowds now count.
        noise, _ = settled(replace(irradiated, spot_width=0.0), noise.outlier_density)
        noise = replace(noise, spot_width=irradiated.spot_width)
        found = outliers_in(sample.values, pixels, missing, noise)
    return noise, found


def with_own_dots(noise: ChannelNoise, sample: Tiles) -> ChannelNoise:
    """Look for punctuation again, in units of the measured noise: text inflates a rougher one."""
    if noise.outlier_density > DENSE / 2 or not (noise.outlier_wings and noise.sigma):
        return noise
    stabiliser, missing = (
        Stabiliser(noise),
        sample.void | among(sample.values, dict(noise.impulse_values)),
    )
    pixels = outlier_units(stabiliser.forward(sample.values), missing, stabiliser)
    height = _own_dots(pixels, missing, noise.outlier_wings)
    if not height:
        return noise
    return replace(noise, outlier_height=height, outlier_density=0.0, spot_sign=0)


def _own_dots(pixels: Floats, missing: Mask, wings: float) -> float:
    """The height that an outlier must have if most spikes stand beside strokes, and else 0."""
    found = spikes(pixels, missing, DENSE / 2, wings)
    if np.count_nonzero(found) < _FEWEST_SPIKES:
        return 0.0
    heights = np.abs(roughness(pixels))[found][are_crowded(pixels, found)]
    if len(heights) < max(np.count_nonzero(found) / 2, _FEWEST_SPIKES):
        return 0.0
    return _TALLER * quantile(heights, _MOST_DOTS)


def _with_spots(noise: ChannelNoise, pixels: Floats, missing: Mask, found: Mask) -> ChannelNoise:
    """`noise` with radiation, if its outliers share a sign and outnumber the spots of that sign."""
    if np.count_nonzero(found) < _FEWEST_SPIKES:
        return noise
    lean = float(np.sign(roughness(pixels)[found]).mean())
    if abs(lean) < _ONE_SIDED or not _are_everywhere(found, missing):
        return noise
    sign = 1 if lean > 0 else -1
    spots = Spots.of(pixels * np.float32(sign))
    in_spots = np.count_nonzero(spots.thinner_than(usual_limit(noise.outlier_wings)))
    if not 0 < in_spots < _SPOT_PIXELS * np.count_nonzero(found):
        return noise
    return replace(noise, spot_sign=sign, spot_width=spots.limit(noise.outlier_wings))


def _are_everywhere(found: Mask, missing: Mask) -> bool:
    """Whether the emptier parts of the sample have outliers too. Radiation falls anywhere."""
    count, size = int(np.count_nonzero(found)), int(np.count_nonzero(~missing))
    parts = min(count // _FEWEST_SPIKES, _MOST_PARTS)
    # Down each column of a band of rows in turn, so that a run of pixels is about square.
    side = math.isqrt(size // parts) + 1
    bands = (np.s_[:, top : top + side] for top in range(0, found.shape[1], side))
    walk = np.concatenate([found[b].swapaxes(1, 2)[~missing[b].swapaxes(1, 2)] for b in bands])
    counts = np.add.reduceat(walk, np.arange(parts) * size // parts, dtype=np.intp)
    return bool(np.quantile(counts, _EMPTIER) >= _EMPTIEST * count / parts)


def _are_independent(pixels: Floats, missing: Mask) -> bool:
    """Whether spikes touch others of their sign only by chance, as impulses do, unlike text."""
    error = pixels - median_of_nine(framed(pixels, 1, "reflect"))
    pairs = expected = 0.0
    for far in (error > _REACH, error < -_REACH):
        far &= ~missing
        for along in (far, far.swapaxes(-1, -2)):
            pairs += np.count_nonzero(along[..., 1:] & along[..., :-1])
            expected += np.count_nonzero(far) ** 2 / far.size
    strays = _STRAY_PAIRS * np.count_nonzero(np.abs(error) > _REACH)
    return bool(pairs < _CHANCE_PAIRS * expected + strays)


def without_inflation(noise: ChannelNoise, sample: Tiles) -> ChannelNoise:
    """A lower noise level, if more neighbours agree closely than that one allows."""
    pixels = Stabiliser(noise).forward(sample.values)
    good = ~sample.void & ~among(sample.values, [*noise.exact_values, *dict(noise.impulse_values)])
    both = good[..., _LAG:] & good[..., :-_LAG]
    is_counted = noise.sigma < 2 * max(noise.step, abs(noise.gain))  # neighbours are often equal
    if np.count_nonzero(both) < _FEWEST_DIFFERENCES or is_counted:
        return noise
    differences = np.abs(pixels[..., _LAG:] - pixels[..., :-_LAG])[both]
    # Outliers fall at every brightness, and the dark between single photons does not.
    levels = box_sum(box_sum(framed(pixels * good, 2)))[..., _LAG:][both]
    bounds = quantile(levels, _DARK), quantile(levels, 1 - _DARK)
    parts = (differences[levels <= bounds[0]], differences[levels >= bounds[1]])
    ratio = max(quantile(part, _SMALL) for part in parts) / _FIFTH_OF_DIFFERENCES
    if ratio > _INFLATED:
        return noise
    return replace(noise, sigma=noise.sigma * ratio * _UNDERSHOOT, curve=(), gain=0.0)


def ordinary_range(sample: Tiles, sigma: float) -> tuple[float, float]:
    """The values that the picture has without its spikes, and that noise of `sigma` could add."""
    if sample.void.all():
        return 0.0, 0.0
    values = np.where(sample.void, sample.values.flat[sample.void.argmin()], sample.values)
    medians = median_of_nine(framed(values, 1, "edge"))
    low, high = float(medians.min()), float(medians.max())
    limit = float(np.finfo(float).max)
    return max(low - _REACH * sigma, -limit), min(high + _REACH * sigma, limit)
