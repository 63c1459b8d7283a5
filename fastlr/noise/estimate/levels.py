"""How the noise depends on the signal: not at all, as Poisson's does, or along a free curve."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlr.noise.estimate.patches import LOW, RADIUS, Patches, around, band_mean
from fastlr.transforms.neighbourhoods import Floats

Doubles = NDArray[np.float64]

_BIN_EDGES = np.array([0, 0.04, 0.12, 0.22, 0.34, 0.47, 0.6, 0.72, 0.82, 0.9, 0.95, 0.98, 1])
_MIDDLE, _HIGH = (RADIUS > 3.7) & (RADIUS < 6), RADIUS > 6
_WIDEST_RANGE = 12.0  # of the variance along a camera's tone curve
_TOLERANCE = 0.07  # of a bin's log variance, beyond its statistical error

# The share of Gaussian noise that is clipped, and the share of its variance that is left.
_CLIPPED = (0, 0.006, 0.023, 0.067, 0.159, 0.309, 0.5, 0.691, 0.841, 1)
_LEFT = (1, 0.989, 0.96, 0.888, 0.751, 0.553, 0.341, 0.171, 0.068, 0.01)


class Levels(NamedTuple):
    """The variance at some levels, up to a factor."""

    levels: Doubles
    variances: Doubles
    law: str  # "constant", "linear" or "free"
    of_patches: Floats  # the variance expected in each patch, after clipping; inf if of no use


class _Bins(NamedTuple):
    level: Doubles
    variance: Doubles
    error: Doubles  # of the log variance
    texture: Doubles  # how much more, in the log, the picture may have added
    floor: Doubles  # the share of the variance that clipping leaves
    ceiling: Doubles
    is_white: NDArray[np.bool_]


def fit_levels(patches: Patches, on_floor: Floats, on_ceiling: Floats, holes: float) -> Levels:
    """Fit the simplest law that explains the flattest patches at each level.

    `on_floor` and `on_ceiling` are each patch's shares of clipped pixels, and `holes` is the share
    of all pixels that were filled in, which spreads texture to every frequency.
    """
    bins = _measure(patches, on_floor, on_ceiling)
    bins = bins._replace(error=bins.error + 0.4 * holes**0.5)
    left = bins.floor * bins.ceiling
    law, variances, misfit = "constant", *_fit(bins, bins.variance / left, np.ones((1, len(left))))
    if misfit > 2 and len(left) > 2 and _has_levels(patches):
        # Photon counts reach zero without being clipped.
        line = np.stack([np.ones(len(left)), bins.level - bins.level[0]])
        linear, linear_misfit = _fit(bins, bins.variance / bins.ceiling, line)
        if linear_misfit < min(4, misfit / 2) and linear[-1] > linear[0]:
            law, variances, left = "linear", linear, bins.ceiling
        elif misfit > 4:
            law, variances = "free", _smooth(bins, bins.variance / left)

    of_patches = np.interp(patches.level, bins.level, variances * left).astype(np.float32)
    if law == "linear":
        slope = (variances[-1] - variances[0]) / (bins.level[-1] - bins.level[0])
        of_patches += slope * left[-1] * np.maximum(patches.level - bins.level[-1], 0)
    left = np.interp(patches.level, bins.level, left)
    is_useful = left >= min(0.7, np.quantile(left[patches.usable], 0.6))
    return Levels(
        bins.level, variances, law, np.where(patches.usable & is_useful, of_patches, np.inf)
    )


def _has_levels(patches: Patches) -> bool:
    """Whether patches differ in level because of the picture, and not by their noise or spots."""
    own = np.clip(patches.level, *np.quantile(patches.level[patches.usable], [0.01, 0.99]))
    own -= own.mean()
    return bool(np.sum(own * around(own, patches.gap)) > 0.12 * np.sum(own * own))


def _measure(patches: Patches, on_floor: Floats, on_ceiling: Floats) -> _Bins:
    energy = np.square(patches.coefficients)
    low, middle, high = (band_mean(energy, band) + 1e-20 for band in (LOW, _MIDDLE, _HIGH))
    activity = np.log(low) + around(np.log(low), patches.gap)
    # A thin line is as white as noise, but puts its energy into few coefficients.
    even = np.pi / 2 * band_mean(np.abs(patches.coefficients), _HIGH) ** 2 + 1e-20
    columns = np.stack([patches.level, low, middle, high, even, on_floor, on_ceiling, activity])
    columns = columns[:, patches.usable].astype(np.float64)
    columns = columns[:, np.argsort(columns[0], kind="stable")]

    size, fewest = columns.shape[1], 8 * patches.gap**2
    edges = [0]
    for edge in (_BIN_EDGES[1:-1] * size).astype(int):
        if edge - edges[-1] >= fewest and size - edge >= fewest:
            edges.append(edge)
    means, counts = [], []
    for part in np.split(columns, edges[1:], axis=1):
        count = min(max(part.shape[1] // 3, fewest), part.shape[1])
        means.append(part[:, np.argsort(part[-1], kind="stable")[:count]].mean(axis=1))
        counts.append(count / (1 + (patches.gap**2 - 1) / 3))
    level, low, middle, high, even, floor, ceiling, _ = np.transpose(means)

    # Correlated noise leaves little but rounding at the highest frequencies.
    is_correlated = np.sort(middle / high)[len(high) // 4] > 2.5
    variance, below, band = (middle, low, _MIDDLE) if is_correlated else (high, middle, _HIGH)
    slope = below / variance
    purest = np.sort(slope)[len(slope) // 4] if is_correlated else 1.05
    texture = np.log(np.maximum(slope / purest, 1))
    unevenness = high / even
    texture += 4 * np.log(np.maximum(unevenness / (1.05 * max(unevenness.min(), 1)), 1))
    error = np.sqrt(_TOLERANCE**2 + 3 / (band.sum() * np.array(counts)))
    level += np.arange(len(level)) * 1e-9  # no two alike
    left = np.interp(np.array([floor, ceiling]), _CLIPPED, _LEFT)
    return _Bins(level, variance, error, texture, left[0], left[1], middle < 1.3 * high)


def _fit(bins: _Bins, variance: Doubles, terms: Doubles) -> tuple[Doubles, float]:
    """The sum of `terms` nearest to `variance`, which texture can only raise, and its misfit."""
    fitted, error = variance, np.hypot(bins.error, bins.texture)
    for _ in range(5):
        weight = 1 / (error * np.sqrt(fitted * variance))
        factors = np.linalg.lstsq((terms * weight).T, variance * weight)[0]
        fitted = np.maximum(factors @ terms, 0.1 * variance.min())
        residual = np.log(variance / fitted)
        plain_error = np.hypot(bins.error, bins.texture * (residual > 0))
        error = plain_error * (1 + (residual / plain_error) ** 2 / 4) ** 0.5
    misfits = np.minimum((residual / plain_error) ** 2, 25)
    return fitted, float(misfits.sum() / max(len(misfits) - len(terms), 1))


def _smooth(bins: _Bins, variance: Doubles) -> Doubles:
    """A curve through the trustworthy bins, which the others follow."""
    weight = 1 / (bins.error**2 + bins.texture**2)
    spacing = np.diff(bins.level) / np.ptp(bins.level) + 0.02
    changes = np.diff(np.eye(len(weight)), axis=0) / np.sqrt(spacing)[:, None]
    system = np.diag(weight) + 2 * changes.T @ changes
    curve = np.exp(np.linalg.solve(system, weight * (np.log(variance) - bins.texture / 2)))
    # Only white noise cannot be a picture that is textured at some levels and smooth at others.
    return np.where(bins.is_white, curve, np.minimum(curve, _WIDEST_RANGE * variance.min()))
