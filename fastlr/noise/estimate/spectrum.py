"""The noise's strength by frequency, from a fitted network that tells it from texture.

The network sees how the energy of a component's patches is spread over three scales, from the
flattest patches to the busiest. It gives the noise's energy in some bands, the odds that
it is white, and the odds that there is any.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastlr.noise.estimate.network import network
from fastlr.noise.estimate.observation import ABOVE_ROUNDING, FINEST_STEP
from fastlr.noise.estimate.patches import (
    ACROSS,
    BANDS,
    CELLS,
    COSINES,
    DOWN,
    FLAT_SHARE,
    FLAT_WITHIN,
    GAUSSIAN_SPIKINESS,
    HIGH,
    HOLE_EXPONENT,
    LOW,
    MIDDLE,
    SIDE,
    TOP,
    around,
    band_energies,
    evenness,
)
from fastlr.noise.model import Spectrum
from fastlr.noise.spectrum import autocovariance
from fastlr.transforms.neighbourhoods import Doubles, Floats, Mask

# The (scale, band) of each energy that is estimated.
ESTIMATED = (*((0, band) for band in range(6)), (1, LOW), (1, MIDDLE), (2, LOW))
_STRATA = np.array([0, 0.05, 0.15, 0.4, 0.7, 1])  # of the patches, from the flattest
_FLATTER = slice(1, 3)  # of those strata: the very flattest patches are so by chance
# The table of patches has a component's four bands, those of the others, and these columns.
_OWN, _OTHERS, _LEAN, _EVENNESS = slice(0, 4), slice(4, 8), 8, slice(9, 11)
_LIKENESS, _SPIKINESS, _COLUMNS = 11, 12, 13
_SPREADS = [LOW, MIDDLE, TOP]  # the columns whose spread counts too
_FEWEST_FOR_A_SCALE = 5  # patches

# The correlation lengths (down, across) of the parts that a spectrum is made of.
_PARTS = (
    *((length, length) for length in (0.0, 0.55, 0.8, 1.2, 1.9, 3.2)),
    *(pair for length in (0.6, 1.3) for pair in ((0.0, length), (length, 0.0))),
)
_RIDGE = 1e-3  # keeps parts of opposite sign from growing against each other
WHITE_WITHIN = 0.45  # in the log energy of all bands
_WHITE_TEXTURE = 0.15  # in the log energy: the most that a subject adds to such patches
_MISTAKEN_TEXTURE = np.log(9)  # three times the sigma: more is a grain that the channels share
_DOUBTFUL = (-1.5, 0.5)  # log odds of noise, between which a growing share of it is taken


class Scale(NamedTuple):
    """The patches of some related channels at one scale, with their noise about even."""

    components: Floats  # (component, tile, row, column, frequency)
    spikiness: Floats
    usable: Mask
    gap: int
    independence: float


class Description(NamedTuple):
    features: Floats  # a row for each component
    usual: Doubles  # the log energy that each row is relative to
    flat: Doubles  # in the `ESTIMATED` bands of the flatter patches, which the network corrects
    certain: Doubles  # the log energy of noise that is plainly white and Gaussian; else -inf
    in_colour: float  # the same for all components, from the weakest alone


def describe(
    scales: Sequence[Scale], least: float, holes: float, context: Sequence[float]
) -> Description:
    """`least` is added to every energy. `context` is in units of the components, or has none."""
    count = len(scales[0].components)
    blocks = np.zeros((count, len(CELLS), len(_STRATA) - 1, _COLUMNS + len(_SPREADS)))
    sizes = np.zeros(len(CELLS))
    for number, scale in enumerate(scales):
        if number == 0 or np.count_nonzero(scale.usable) >= _FEWEST_FOR_A_SCALE:
            blocks[:, number] = _by_flatness(scale, least)
            sizes[number] = np.log1p(np.count_nonzero(scale.usable) * scale.independence)
    usual = blocks[:, 0, _FLATTER, MIDDLE:TOP].mean(axis=(1, 2))
    blocks[:, sizes > 0, :, : (_OWN if count == 1 else _OTHERS).stop] -= usual[:, None, None, None]
    rows = [
        [
            *block.ravel(),
            *sizes,
            count > 1,
            is_lead,
            np.log(least) - own,
            context[0] - own,
            holes,
            *context[1:],
        ]
        for block, own, is_lead in zip(blocks, usual, np.arange(count) == 0, strict=True)
    ]
    certain, in_colour = _certain(scales[0], least)
    filled_in = HOLE_EXPONENT * np.log1p(-holes)
    return Description(
        np.array(rows, np.float32),
        usual,
        flat_energies(blocks, sizes > 0),
        certain - filled_in,
        in_colour - filled_in,
    )


def _certain(scale: Scale, least: float) -> tuple[Doubles, float]:
    """No subject has flat patches that are white, Gaussian and far coarser than its rounding."""
    coefficients = scale.components[:, scale.usable]
    lowest = np.square(coefficients[0, :, [1, SIDE, SIDE + 1]]).sum(axis=0)
    flat = np.argsort(lowest)[: max(int(FLAT_SHARE * len(lowest)), _FEWEST_FOR_A_SCALE)]
    bands = np.log(
        np.median(band_energies(coefficients[:, flat]), axis=1)[:, MIDDLE : TOP + 1] + least
    )
    is_gaussian = np.median(scale.spikiness[scale.usable][flat]) < GAUSSIAN_SPIKINESS
    is_white, levels = np.ptp(bands, axis=1) < FLAT_WITHIN, bands[:, 1:].mean(axis=1)
    steps = np.exp((bands[:, -1] - np.log(least)) / 2) * FINEST_STEP
    certain = np.where(is_white & is_gaussian & (steps > ABOVE_ROUNDING), levels, -np.inf)
    # A scene's colour is smooth, and so is all noise that a camera has processed. White noise in
    # the colour is each channel's own, and is as strong in the brightness, however busy that is.
    is_own = len(levels) > 2 and is_white[-1] and steps[-1] > 1
    return certain, float(levels[-1]) if is_own else -np.inf


def flat_energies(blocks: Doubles, has_scale: Mask) -> Doubles:
    """A scale that a small picture lacks takes the energies of the one before."""
    means = blocks[:, np.maximum.accumulate(np.arange(len(CELLS)) * has_scale), _FLATTER].mean(
        axis=2
    )
    between, lean = means[..., MIDDLE : HIGH + 1].mean(axis=-1), means[..., _LEAN] / 2
    bands = np.concatenate(
        [means[..., : TOP + 1], np.stack([between + lean, between - lean], -1)], -1
    )
    return np.stack([bands[:, scale, band] for scale, band in ESTIMATED], axis=1)


def _by_flatness(scale: Scale, least: float) -> Doubles:
    """The mean of each column of a table of patches, and the spread of some, in each stratum."""
    components = scale.components
    energies = band_energies(components) + np.float32(least)
    logs = np.log(energies)
    table = np.zeros((*logs.shape[:-1], _COLUMNS), np.float32)
    table[..., _OWN], table[..., _LEAN] = logs[..., : TOP + 1], logs[..., DOWN] - logs[..., ACROSS]
    table[..., _EVENNESS] = evenness(components, energies)[..., MIDDLE : TOP : HIGH - MIDDLE]
    table[..., _SPIKINESS] = scale.spikiness
    detail = logs[..., LOW] + logs[..., MIDDLE]
    if len(components) > 1:  # the lead sees the others, and they see it
        table[0, ..., _OTHERS], table[1:, ..., _OTHERS] = (
            table[1:, ..., _OWN].mean(axis=0),
            table[0, ..., _OWN],
        )
        # Detail in colour follows that in brightness, and noise does not.
        ac = components[..., 1:]
        power = np.einsum("c...f,c...f->c...", ac, ac) + np.float32(least)
        shared = np.einsum("...f,c...f->c...", ac[0], ac[1:])
        table[1:, ..., _LIKENESS] = np.abs(shared) / (np.sqrt(power[0]) * np.sqrt(power[1:]))
        table[0, ..., _LIKENESS] = table[1:, ..., _LIKENESS].mean(axis=0)
        detail[1:] += detail[0]

    usable = np.flatnonzero(scale.usable)
    starts = (_STRATA[:-1] * len(usable)).astype(int)
    sizes = np.maximum(np.diff(starts, append=len(usable)), 1)
    result = []
    for own, activity in zip(table, detail, strict=True):
        order = usable[np.argsort(around(activity, scale.gap).ravel()[usable])]
        columns = own.reshape(-1, _COLUMNS).take(order, axis=0).T.astype(float, order="C")
        columns = np.concatenate([columns, columns[_SPREADS] ** 2])
        # A stratum that would be empty gets the patch at its start.
        means = np.add.reduceat(columns, starts, axis=1).T / sizes[:, None]
        means[:, _COLUMNS:] = np.sqrt(np.maximum(means[:, _COLUMNS:] - means[:, _SPREADS] ** 2, 0))
        result.append(means)
    return np.array(result)


def spectra_of(description: Description) -> list[Spectrum] | None:
    """Each component's spectrum, or None for a picture without noise."""
    outputs = network("spectrum")(description.features).astype(float)
    share = float(np.interp(outputs[0, -1], _DOUBTFUL, (0, 1)))
    logs = outputs[:, :-2] + description.flat + description.usual[:, None]
    is_white = (outputs[:, -2] > 0) | (np.ptp(logs, axis=1) < WHITE_WITHIN)
    certain = description.certain
    if np.isfinite(certain[0]):  # the patches overrule a network that sees far less
        is_missed = (share < 1) | (logs[:, TOP] < certain - FLAT_WITHIN)
        is_missed &= np.isfinite(certain)
        logs[is_missed], is_white[is_missed], share = certain[is_missed, None], True, 1.0
        logs += np.maximum(certain - _WHITE_TEXTURE - logs[:, HIGH], 0)[:, None] * is_white[:, None]
    if np.isfinite(in_colour := description.in_colour):
        is_raised = (logs[:, HIGH] > in_colour) & (logs.max(axis=1) < in_colour + _MISTAKEN_TEXTURE)
        is_alike = ((share < 1) | is_raised) & (certain < in_colour + FLAT_WITHIN)
        logs[is_alike], is_white[is_alike], share = in_colour, True, 1.0
    if not share:
        return None
    return list(map(as_spectrum, logs + np.log(share), is_white))


def as_spectrum(logs: Doubles, is_white: bool) -> Spectrum:
    """From the log energies in the `ESTIMATED` bands."""
    if is_white:
        return ((float(np.exp(logs[HIGH : TOP + 1].mean())), 0.0, 0.0),)
    return _as_parts(np.exp(logs))


def _as_parts(energies: Doubles) -> Spectrum:
    """The sum of `_PARTS` that has these energies."""
    relative = _energies_of_parts() / energies[:, None]
    system = relative.T @ relative
    variances = np.linalg.solve(system + _RIDGE * np.diag(system.diagonal()), relative.sum(axis=0))
    return tuple((float(v), *part) for v, part in zip(variances, _PARTS, strict=True))


@functools.cache
def _energies_of_parts() -> Doubles:
    """(energy, part): what each part of variance 1 puts into each of the `ESTIMATED` bands."""
    to_energy = np.array([np.correlate(cosine, cosine, "full") for cosine in COSINES])

    def energy(part: tuple[float, float], cell: int, band: int) -> float:
        covariance = autocovariance(((cell * cell, *part),), cell)
        return float((to_energy @ covariance @ to_energy.T).ravel() @ BANDS[:, band])

    return np.array([[energy(part, CELLS[s], band) for part in _PARTS] for s, band in ESTIMATED])
