"""Keeping a fixed pattern from making joined frames worse than single ones.

Single frames lose a faint pattern with their noise, and joined frames bring it out. Since it could
as well be a faint specimen, no more of it goes than it takes for joining to pay in either case.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastlr.common.arrays import mixed
from fastlr.methods.scene import Run, Scene
from fastlr.noise.series.pattern import Pattern
from fastlr.pipeline.stillness import Restore
from fastlr.transforms.neighbourhoods import Floats, interpolated

_MARGIN = 0.6  # of what joining changes, as a variance; the rest may be the joined frames' noise


class Patterns(NamedTuple):
    """What could be a fixed pattern in each component of a scene."""

    mixing: Floats
    components: list[Pattern | None]

    @classmethod
    def of(cls, scene: Scene) -> "Patterns":
        frames, channels, *sides = scene.planes.shape
        mixing = np.eye(channels, dtype=np.float32) if scene.mixing is None else scene.mixing
        if min(frames, *sides) == 1 or scene.sigma < 1:
            return cls(mixing, [None] * channels)
        halves = [_observed_mean(scene, part) for part in np.s_[: frames // 2, frames // 2 :]]
        components = mixed(mixing, np.stack(halves, axis=1))
        return cls(mixing, [Pattern.between(early, late, frames) for early, late in components])

    @property
    def white(self) -> float:
        """The variance of the part that reaches the finest frequencies, as no specimen does."""
        lead = self.components[0]
        return float(np.median(lead.levels[:2, :2])) if lead and lead.levels[0, 0] else 0.0

    def removed(self, joined: Floats, scene: Scene, restore: Restore, run: Run) -> Floats:
        """`joined` without as much as would leave it worse than `scene` restored frame by frame."""
        if not any(self.components):
            return joined
        frame = len(joined) // 2
        if scene.missing is not None:
            frame = int(scene.missing.sum(axis=(1, 2, 3)).argmin())
        noise = scene.planes[frame] - joined[frame]
        if scene.missing is not None:
            noise[scene.missing[frame]] = 0

        def alone(planes: Floats) -> Floats:
            return np.asarray(restore(replace(scene, planes=planes[None], missing=None), run)[0])

        mean, lost = joined.mean(axis=0), joined[frame] - alone(joined[frame] + noise)
        pattern = self._within(mean)
        # Were it a pattern, the errors would be pattern² joined and (pattern - lost)² alone.
        excess = np.mean(lost * (2 * pattern - _MARGIN * lost))
        if excess <= 0:
            return joined
        # With the noise in both signs, little of it is left.
        faint = self._within(mean - (alone(mean + noise) + alone(mean - noise)) / 2)
        # The least share of that which takes the excess from (pattern - share * faint)².
        energy, product = np.square(faint).mean() + 1e-12, np.mean(pattern * faint)
        share = (product - np.sqrt(max(product**2 - energy * excess, 0))) / energy
        return np.subtract(joined, np.clip(share, 0, 1) * faint, dtype=np.float32)

    def _within(self, planes: Floats) -> Floats:
        pairs = zip(self.components, mixed(self.mixing, planes), strict=True)
        found = [own.within(plane) if own else np.zeros_like(plane) for own, plane in pairs]
        return mixed(self.mixing.T, np.array(found))


def _observed_mean(scene: Scene, frames: slice) -> Floats:
    if scene.missing is None:
        return np.asarray(scene.planes[frames].mean(axis=0))
    observed = ~scene.missing[frames]
    counts = observed.sum(axis=0, dtype=np.float32)
    mean = scene.planes[frames].sum(axis=0, where=observed) / np.maximum(counts, 1)
    return interpolated(mean, counts == 0)
