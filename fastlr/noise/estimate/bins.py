"""The noise's variance in bins of patches, by brightness or by place, and how sure each is.

A fitted network corrects the energy of each bin's flattest patches for the texture in them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlr.noise.estimate.network import network
from fastlr.noise.estimate.observation import SPIKINESS, Observation, least_energy
from fastlr.noise.estimate.patches import GAUSSIAN_SPIKINESS, HIGH, LOW, MIDDLE, TOP, around
from fastlr.transforms.neighbourhoods import Doubles, Floats, Mask

Labels = NDArray[np.intp]

_LEVEL_EDGES = np.array([0.02, 0.06, 0.14, 0.26, 0.42, 0.58, 0.74, 0.86, 0.94, 0.98])  # quantiles
_PLACE_CELLS = 6  # along a side of the frame, at most
_FEWEST_CELLS = 4  # two each way
_APART = 1e4  # more than any sum of log energies, so that one sort orders bins and patches
_FEWEST = 10  # independent patches in a bin
_STRATA = np.array([0.15, 0.45, 0.8])  # of a bin's patches, from the flattest; the rest are dropped
# The share by which the energy of a texture may be misjudged: the standard error of a band's
# energy, of 20 cosines, in the 60 flatter patches of a usual bin.
_TEXTURE_ERROR = 0.04


class Bins(NamedTuple):
    """Bins of the usable patches of a channel."""

    features: Floats  # a row for each bin
    usual: float  # the log energy that the features are relative to
    flat: Doubles  # the log energy of the finest detail in each bin's flatter patches, less `usual`
    is_gaussian: Mask  # whether that detail could be noise alone
    members: NDArray[np.intp]  # the patches that count, as flat indices
    labels: Labels  # the bin of each
    known: Doubles | float = 0.0  # the log variance that was expected of each bin, and divided out

    def mean(self, values: Floats) -> Doubles:
        """The mean over each bin of a value for each patch."""
        return np.bincount(self.labels, values.ravel()[self.members]) / np.bincount(self.labels)

    def measured(self) -> tuple[Doubles, Doubles]:
        """Each bin's log variance, up to a constant that they share, and its standard error."""
        variance, error = network("bins")(self.features).astype(float).T
        # Noise that is a small part of the energy is the difference of two large numbers.
        excess = self.flat - variance
        texture = np.expm1(excess - excess.min()) * ~self.is_gaussian
        return self.usual + self.known + variance, np.hypot(np.exp(error), _TEXTURE_ERROR * texture)


def by_level(seen: Observation, expected: Floats | float = 0.0) -> Bins:
    """`expected` is the log variance of each patch that is already explained."""
    finest = seen.scales[0]
    levels = finest.level[seen.usable[0]]
    edges, fewest = [0], _FEWEST / finest.independence
    for edge in np.rint(_LEVEL_EDGES * len(levels)).astype(int).tolist():
        if min(edge - edges[-1], len(levels) - edge) >= fewest:
            edges.append(edge)
    labels = np.empty(len(levels), np.intp)
    labels[np.argsort(levels)] = np.repeat(np.arange(len(edges)), np.diff([*edges, len(levels)]))
    return _bins(seen, labels, expected, is_by_place=False)


def by_place(seen: Observation, rows: Floats, columns: Floats, expected: Floats) -> Bins | None:
    """`rows` and `columns` are each patch's, on 0..1. None if the sample is too small."""
    fewest = _FEWEST / seen.scales[0].independence
    side = min(int((np.count_nonzero(seen.usable[0]) / (2 * fewest)) ** 0.5), _PLACE_CELLS)
    cells = ((rows * side).astype(np.intp) * side + (columns * side).astype(np.intp))[
        seen.usable[0]
    ]
    is_kept = np.bincount(cells) >= fewest
    if np.count_nonzero(is_kept) < _FEWEST_CELLS:
        return None
    labels = np.where(is_kept, np.cumsum(is_kept) - 1, -1)[cells]
    return _bins(seen, labels, expected, is_by_place=True)


def _bins(seen: Observation, labels: Labels, expected: Floats | float, is_by_place: bool) -> Bins:
    table = seen.table.copy()
    table[..., : TOP + 1] -= np.asarray(expected)[..., None]
    detail = table[..., LOW] + table[..., MIDDLE]
    members = np.flatnonzero(seen.usable[0])[labels >= 0]
    labels, business = labels[labels >= 0], (detail + around(detail, seen.scales[0].gap)).ravel()
    order = np.argsort(labels * _APART + business[members])
    members, labels, counts = members[order], labels[order], np.bincount(labels)

    starts = np.cumsum(counts) - counts
    edges = np.column_stack(
        [starts, starts[:, None] + np.ceil(_STRATA * (counts[:, None] - 1)).astype(int)]
    )
    edges = np.maximum(edges, edges[:, :1] + np.arange(len(_STRATA) + 1))  # no stratum is empty
    rows = table.reshape(-1, table.shape[-1])[members]
    fine = (rows[:, HIGH] + rows[:, TOP]) / 2
    sums = np.add.reduceat(np.column_stack([rows, fine, fine * fine]), edges.ravel(), dtype=float)
    means = sums.reshape(len(counts), edges.shape[1], -1)[:, :-1] / np.diff(edges)[..., None]
    means[..., -1] = np.sqrt(np.maximum(means[..., -1] - means[..., -2] ** 2, 0))
    flat = means[:, :2, -2].mean(axis=1)
    usual = float(flat.mean())
    means[..., [LOW, MIDDLE, HIGH, TOP, -2]] -= usual

    is_counted = np.arange(len(labels)) < edges[labels, -1]
    members, labels = members[is_counted], labels[is_counted]
    clipped = seen.clipped_shares.reshape(-1, 2)[members].sum(axis=1)
    own = means.reshape(len(counts), -1)
    floor = np.log(least_energy(seen.noise)) - usual - np.mean(expected)
    shared = [
        *own.mean(axis=0),
        *means[:, 0].min(axis=0),
        flat.std(),
        usual,
        floor,
        seen.holes,
        is_by_place,
    ]
    features = np.column_stack(
        [
            own,
            np.log(counts * seen.scales[0].independence),
            np.bincount(labels, clipped) / np.bincount(labels),
            np.broadcast_to(shared, (len(counts), len(shared))),
        ]
    )
    is_gaussian = means[:, :2, SPIKINESS].mean(axis=1) < GAUSSIAN_SPIKINESS
    return Bins(features.astype(np.float32), usual, flat - usual, is_gaussian, members, labels)
