"""Noise that steps along a row or a column, as between a detector's amplifiers or joined tiles.

Texture has edges too. But noise is a white, Gaussian floor under every patch on its side.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlr.noise.estimate.field import NODES
from fastlr.noise.estimate.observation import (
    ABOVE_ROUNDING,
    FINEST_STEP,
    SPIKINESS,
    Observation,
    least_energy,
)
from fastlr.noise.estimate.patches import (
    FLAT_SHARE,
    FLAT_WITHIN,
    GAUSSIAN_SPIKINESS,
    HIGH,
    LOW,
    MIDDLE,
    SIDE,
    TOP,
)
from fastlr.noise.estimate.sample import Sample
from fastlr.transforms.neighbourhoods import Doubles, Floats, quantile

LEAST_STEP = np.log(2)  # in the variance: within 20% of their mean sigma, both sides are forgiven
_MOST_LINES, _FEWEST = 48, 30  # patches in a line: its floor then has a standard error of 0.1
_ACROSS = 3  # lines between the two sides: the patches of two may lie on the step
_PANEL = 1 / 6  # of the frame: the narrowest that counts
_MOST = 0.9  # of the louder side's patches: so many lie above the middle of the least step
_FINE_NODES = 129  # along a side that has steps, so that under 1% of the frame lies on each


class Panels(NamedTuple):
    """The usable patches of a channel, and the steps between them."""

    seen: Observation
    places: list[Floats]  # each patch's row and column, on 0..1
    cuts: list[list[float]]  # the same for the steps

    @classmethod
    def of(cls, seen: Observation, sample: Sample, places: Sequence[Floats]) -> "Panels | None":
        """None if there is no step. No law by level is assumed, since a step would mislead it."""
        usable = seen.usable[0]
        axes = [np.broadcast_to(axis, usable.shape)[usable] for axis in places]
        levels = seen.scales[0].level[usable]
        faintest = np.log(least_energy(seen.noise) * (ABOVE_ROUNDING / FINEST_STEP) ** 2)
        cuts: list[list[float]] = [[], []]
        for axis in (0, 1, 0):  # steps the other way hide these, until they are evened out
            table, other = seen.table[usable], 1 - axis
            if cuts[other]:
                panels = np.searchsorted(cuts[other], axes[other])
                energies = _energies(table, panels, len(cuts[other]) + 1)
                table[:, : TOP + 1] -= (energies - energies.max())[panels, None]
            cuts[axis] = [
                _to_the_pixel(c, axis, seen, sample)
                for c in _cuts(axes[axis], table, levels, faintest)
            ]
            if axis and not any(cuts):
                return None
        return cls(seen, axes, cuts) if any(cuts) else None

    def field(self, expected: Floats | None = None) -> Doubles:
        """The log variance on a grid over the frame, beyond the `expected` of each patch."""
        usable = self.seen.usable[0]
        table = self.seen.table[usable]
        if expected is not None:
            table[:, : TOP + 1] -= expected[usable][:, None]
        rows, columns = map(np.searchsorted, self.cuts, self.places)
        down, across = (len(own) + 1 for own in self.cuts)
        energies = _energies(table, rows * across + columns, down * across).reshape(down, across)
        nodes = (
            np.searchsorted(own, np.linspace(0, 1, _FINE_NODES if own else NODES))
            for own in self.cuts
        )
        return np.asarray(energies[np.ix_(*nodes)] - energies[rows, columns].mean())


def _energies(table: Floats, panels: NDArray[np.intp], count: int) -> Doubles:
    """The log energy of each panel's noise. One with few patches gets that of all."""
    parts = (table[panels == number] for number in range(count))
    rows = [_flat(part if len(part) >= _FEWEST else table) for part in parts]
    return np.asarray(np.array(rows, float)[:, [HIGH, TOP]].mean(axis=1))


def _to_the_pixel(cut: float, axis: int, seen: Observation, sample: Sample) -> float:
    """A patch that only touches the louder side is loud, so single lines of pixels are compared."""
    tiles, length = seen.scales[0].tiles.swapaxes(1, 1 + axis), sample.frame_size[axis]
    places = sample.places[:, 1 + axis, None] + np.arange(tiles.shape[1])
    is_near = np.abs(places - cut * length) < SIDE + seen.scales[0].stride
    lines, labels = np.unique(places[is_near], return_inverse=True)
    if len(lines) <= SIDE:
        return cut
    sizes = np.log(np.median(np.abs(np.diff(tiles[is_near], 2)), axis=1) + 1e-9)
    sizes = np.bincount(labels, sizes) / np.bincount(labels)
    last = np.abs(np.cumsum(sizes - sizes.mean())).argmax()
    return float(lines[last] + 1) / length


def _flat(table: Floats) -> Floats:
    """The usual row among the flattest patches."""
    flattest = np.argsort(table[:, LOW])[: max(int(FLAT_SHARE * len(table)), 1)]
    return np.asarray(np.median(table[flattest], axis=0))


def _cuts(places: Floats, table: Floats, levels: Floats, faintest: float) -> list[float]:
    """Where the noise steps along one axis, to more than the `faintest` log energy."""
    count = min(len(places) // _FEWEST, _MOST_LINES)
    if count < 1 / _PANEL:
        return []
    fine = (table[:, HIGH] + table[:, TOP]) / 2
    order = np.argsort(places, kind="stable")
    lines = order[np.arange(count)[:, None] * len(order) // count + np.arange(len(order) // count)]
    floors = np.sort(fine[lines])[:, int(FLAT_SHARE * lines.shape[1])]
    rises = floors[_ACROSS:] - floors[:-_ACROSS]
    cuts: list[float] = []
    for first in np.argsort(-np.abs(rises))[: np.count_nonzero(np.abs(rises) > LEAST_STEP)]:
        near = lines[first : first + _ACROSS + 1].ravel()
        # Texture raises the quieter side, so the line between them is drawn near the louder.
        sign, sides = np.sign(rises[first]), floors[[first, first + _ACROSS]]
        line, middle = sides.max() - LEAST_STEP / 2, sides.mean()
        last = np.cumsum(sign * np.sign(fine[near] - line))[:-1].argmin()
        cut = float(places[near[last : last + 2]].mean())
        if all(abs(cut - other) > _PANEL for other in (0, 1, *cuts)):
            beyond = sign * (places - cut)
            loud, quiet = (np.abs(side - _PANEL / 2) < _PANEL / 2 for side in (beyond, -beyond))
            if min(loud.sum(), quiet.sum()) < _FEWEST:
                continue
            flat = _flat(table[loud])
            darks, brights = np.transpose(
                [np.quantile(levels[s], (1 - _MOST, _MOST)) for s in (loud, quiet)]
            )
            if (
                np.ptp(flat[MIDDLE : TOP + 1]) < FLAT_WITHIN
                and flat[TOP] > faintest
                and flat[SPIKINESS] < GAUSSIAN_SPIKINESS
                and darks.max() < brights.min()  # else the light may be the cause
                and quantile(fine[loud], 1 - _MOST) > middle > quantile(fine[quiet], FLAT_SHARE)
            ):
                cuts.append(cut)
    return sorted(cuts)
