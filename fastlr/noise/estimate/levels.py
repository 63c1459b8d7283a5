"""How the noise depends on the signal: not at all, as Poisson's does, or along a free curve."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from fastlr.noise.estimate.bins import Bins
from fastlr.noise.estimate.observation import Observation
from fastlr.noise.estimate.regression import (
    ANY_OFFSET,
    STRONG_EVIDENCE,
    Doubles,
    posterior,
    smooth_covariance,
)
from fastlr.transforms.neighbourhoods import Floats

# Tabulated from the normal distribution: the share that is clipped, and the variance that is left.
_CLIPPED = (0, 0.006, 0.023, 0.067, 0.159, 0.309, 0.5, 0.691, 0.841, 1)
_LEFT = (1, 0.989, 0.96, 0.888, 0.751, 0.553, 0.341, 0.171, 0.068, 0.01)
_LOG_RATIOS = np.delete(np.linspace(-8, 8, 321), 160)[
    :, None
]  # of a line's variance at its two ends
_CLIPPING_DOUBT = 0.25  # of the correction for clipping, since noise is seldom exactly Gaussian
_CURVE_LENGTH = 0.3  # of the range of levels, over which a free curve may turn


class Law(NamedTuple):
    """A channel's variance at some levels, in units of its span, up to a factor near 1."""

    kind: Literal["constant", "linear", "free"]
    levels: Doubles
    variances: Doubles
    left: Doubles  # the share of each that clipping leaves

    def observed(self, levels: Floats) -> Floats:
        """The variance that patches at these levels show."""
        variances = np.interp(levels, self.levels, self.variances * self.left)
        if self.kind == "linear":  # goes on rising
            slope = np.diff(self.variances[[0, -1]]) / np.diff(self.levels[[0, -1]])
            variances += np.maximum(slope * (levels - self.levels[-1 if slope > 0 else 0]), 0)
        return variances.astype(np.float32)


class _Points(NamedTuple):
    level: Doubles  # in units that the channels share
    log_variance: Doubles
    error: Doubles
    left: Doubles  # (2, bin): at the floor and at the ceiling
    channel: Doubles


def fit_laws(seen: Sequence[Observation], bins: Sequence[Bins]) -> list[Law]:
    """The simplest law for each of some related channels, which share its shape if they can."""
    first, parts = seen[0].noise, []
    own_levels = [
        b.mean(s.scales[0].level) + 1e-9 * np.arange(len(b.features))
        for s, b in zip(seen, bins, strict=True)
    ]
    for number, (each, own, levels) in enumerate(zip(seen, bins, own_levels, strict=True)):
        shared = (
            levels * (each.noise.span / first.span)
            + (each.noise.centre - first.centre) / first.span
        )
        shares = [own.mean(each.clipped_shares[..., end]) for end in (0, 1)]
        log_variance, error = own.measured()
        # Related channels have the same texture, so their errors are far from independent.
        error = error * len(seen) ** 0.5
        left = np.asarray(np.interp(shares, _CLIPPED, _LEFT))
        error = np.hypot(error, _CLIPPING_DOUBT * np.log(left).sum(axis=0))
        parts.append(_Points(shared, log_variance, error, left, np.full(len(levels), number)))

    fits = [_fit(part) for part in parts]
    if len(parts) > 1:
        together = _fit(
            _Points(*(np.concatenate(field, axis=-1) for field in zip(*parts, strict=True)))
        )
        if together.evidence + STRONG_EVIDENCE > sum(fit.evidence for fit in fits):
            ends = np.cumsum([len(levels) for levels in own_levels])[:-1]
            pieces = zip(
                np.split(together.log_variance, ends), np.split(together.left, ends), strict=True
            )
            fits = [together._replace(log_variance=v, left=left) for v, left in pieces]
    return [
        Law(fit.kind if len(levels) > 1 else "constant", levels, np.exp(fit.log_variance), fit.left)
        for fit, levels in zip(fits, own_levels, strict=True)
    ]


class _Fit(NamedTuple):
    kind: Literal["constant", "linear", "free"]
    evidence: float
    log_variance: Doubles
    left: Doubles


def _fit(points: _Points) -> _Fit:
    level, log_variance, error, (floor, ceiling), channel = points
    offsets = ANY_OFFSET * (channel[:, None] == channel)
    centre = (
        (channel[:, None] == channel) @ log_variance / (channel[:, None] == channel).sum(axis=1)
    )
    unclipped = log_variance - centre - np.log(floor * ceiling)
    evidence, weights = posterior(unclipped, error, offsets)
    best = _Fit("constant", float(evidence), centre + offsets @ weights, floor * ceiling)
    if len(level) < 3 or not np.ptp(level):
        return best

    place = (level - level.min()) / np.ptp(level)
    lines = np.log(1 - place + place * np.exp(_LOG_RATIOS))
    lines -= lines.mean(axis=1, keepdims=True)
    # Photon counts reach their dark end without being clipped.
    left = np.where(_LOG_RATIOS > 0, ceiling, floor)
    evidences, each = posterior(log_variance - centre - np.log(left) - lines, error, offsets)
    line = int(evidences.argmax())
    evidence = np.logaddexp.reduce(evidences) - np.log(len(lines))
    if evidence > best.evidence + STRONG_EVIDENCE:
        best = _Fit(
            "linear", float(evidence), centre + lines[line] + offsets @ each[line], left[line]
        )

    # Half by value and half by rank, so that the curve can turn where the pixels are.
    stretched = (place + np.argsort(np.argsort(level)) / (len(level) - 1))[:, None] / 2
    covariance = offsets + smooth_covariance(stretched, stretched, _CURVE_LENGTH)
    evidence, weights = posterior(unclipped, error, covariance)
    if evidence > best.evidence + STRONG_EVIDENCE:
        best = _Fit("free", float(evidence), centre + covariance @ weights, floor * ceiling)
    return best
