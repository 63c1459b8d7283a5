"""Noise that is wider than a patch, or lies on a smooth signal, also goes at lower resolutions.

At each scale the method's result is merged with that of the next coarser one, and then polished.
Both steps add a few filtered planes, in shares that are fitted to the simulator and depend on the
scene's traits. A sharp photograph with white noise needs neither.
"""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastlr.common.arrays import mixed
from fastlr.methods.method import Method
from fastlr.methods.model_file import SHIPPED
from fastlr.methods.scene import Run, Scene
from fastlr.methods.traits import CORRELATED, EVEN, EXCESS, SOFT, traits_of
from fastlr.noise.model import ChannelGroup
from fastlr.noise.spectrum import autocovariance
from fastlr.pipeline import colour
from fastlr.transforms.neighbourhoods import Floats
from fastlr.transforms.pyramid import blurred, doubled, halved, local_energy
from fastlr.transforms.removal import with_contrast, within_noise

COARSEST = 4  # the side of the pixels that are binned; coarser ones would outreach the halo
_SMALLEST_SIDE = 32  # that is worth halving
_LEAST_TRAIT = 0.1  # below it, the fitted shares gain under 0.02 dB
_COARSE_WORK = 0.25
# The local energy that is removed, in the noise's variance. White noise exceeds the first in one
# place in 100,000. Correlated noise and outliers that were missed reach further.
_MOST_REMOVED, _MOST_OF_UNEVEN = 1.9, 6.0
# Local energies, in the noise's variance, at which a gate is half open. The fit sets the shares of
# a plane with and without its gate, so these need only be of the right order.
_LEFTOVER, _DISAGREEMENT = 0.02, 0.05


class Shares(NamedTuple):
    """For each step, (plane, condition): how much of each of its planes a condition adds."""

    merging: Floats
    polishing: Floats


@functools.cache
def shipped_shares() -> Shares:
    with np.load(SHIPPED / "scales.npz") as stored:
        return Shares(**stored)


def restore_in_scales(scene: Scene, group: ChannelGroup, method: Method, run: Run) -> Floats:
    if scene.sigma < 1:
        return method.restore(scene, run)
    return Scales(group, method, shipped_shares()).restore(scene, run)


def at_scale(
    scene: Scene,
    group: ChannelGroup,
    cell: int,
    finer: Floats | None = None,
) -> tuple[Scene, float]:
    """A scene whose pixels are means of `cell`×`cell`, in units of its own noise, and that unit."""
    unit, correlation = 1 / cell, None
    if group.spectra:
        correlation = np.array([autocovariance(parts, cell) for parts in group.spectra], "f4")
        centre = len(correlation[0]) // 2
        unit = max(float(correlation[0, centre, centre]), 0.01) ** 0.5
        correlation /= unit**2
    planes = scene.planes if unit == 1 else scene.planes / unit
    scene = replace(scene, planes=planes, correlation=correlation)
    return replace(scene, traits=traits_of(scene, finer)), unit


class Step(NamedTuple):
    """What a step could add to `estimate`. All are components, in units of the scale's noise."""

    name: str  # its field of `Shares`
    cell: int
    unit: float
    estimate: Floats
    planes: list[Floats]
    conditions: Floats  # (component, condition)


class Scales(NamedTuple):
    """`watch` sees each step before it is taken, which is how the shares are fitted."""

    group: ChannelGroup
    method: Method
    shares: Shares
    watch: Callable[[Step], None] = lambda step: None

    def restore(
        self, binned: Scene, run: Run, cell: int = 1, finer: Floats | None = None
    ) -> Floats:
        scene, unit = at_scale(binned, self.group, cell, finer)
        conditions = _conditions(scene)
        # The colour of nearly every picture is faint, which alone is worth under 0.1 dB.
        is_needed = max(conditions[0, 0], conditions[:, 1 + CORRELATED].max()) >= _LEAST_TRAIT
        is_halved = is_needed and cell < COARSEST and min(scene.planes.shape[2:]) >= _SMALLEST_SIDE
        is_lead_only = is_halved and cell == 1 and colour.has_smooth_colour_noise(scene)
        own = scene
        if is_lead_only:
            scene = colour.without_holes(scene)
            own = colour.first_component(scene)
        estimate = self._finished(own, cell, run.part(1 - _COARSE_WORK * is_halved))
        if not is_needed:
            return estimate if unit == 1 else estimate * unit

        def take(name: str, planes: list[Floats]) -> None:
            self.watch(Step(name, cell, unit, estimate, planes, conditions[:count]))
            every_share = getattr(self.shares, name) @ conditions[:count].T
            for plane, shares in zip(planes, every_share, strict=True):
                np.add(estimate, shares[:, None, None] * plane, out=estimate)

        observed = scene.planes
        if scene.missing is not None:
            observed = np.where(scene.missing, estimate, observed)
        estimate, variances = _mixed(own.mixing, estimate), _variances(own)
        count = estimate.shape[1]  # of the components that were restored
        if is_halved:
            smaller = replace(binned, planes=halved(observed) * unit, missing=None)
            coarse = self.restore(smaller, run.part(_COARSE_WORK), 2 * cell, scene.traits)
            coarse = _mixed(scene.mixing, coarse) / unit
            take("merging", _changes(estimate, coarse[:, :count], variances))
        observed = _mixed(scene.mixing, observed)
        if len(estimate) == 1:  # joined frames leave far less noise than the shares were fitted to
            take("polishing", _details(estimate, observed[:, :count], variances))
        if is_lead_only:
            assert scene.correlation is not None
            others = colour.upsampled(observed[:, 1:], coarse[:, 1:], estimate, scene.correlation)
            estimate = np.concatenate([estimate, others], axis=1)
        return _mixed(None if scene.mixing is None else scene.mixing.T, estimate) * unit

    def _finished(self, scene: Scene, cell: int, run: Run) -> Floats:
        estimate = self.method.finished(scene, run)
        variance = float(_variances(scene).max())
        if cell == 1 and min(scene.planes.shape[2:]) < _SMALLEST_SIDE:
            # So small a scene is padded with holes, among which the method smooths too much.
            return within_noise(estimate, scene.planes, scene.missing, variance)
        if len(estimate) > 1:
            return estimate
        is_plain = scene.correlation is None and not scene.has_outliers
        most = variance * (_MOST_REMOVED if is_plain else _MOST_OF_UNEVEN)
        return with_contrast(estimate, scene.planes, scene.missing, most)


def _changes(estimate: Floats, coarse: Floats, variances: Floats) -> list[Floats]:
    change = coarse - halved(estimate)
    gated = change / (1 + local_energy(change) / (_DISAGREEMENT * variances))
    return [doubled(plane, estimate.shape) for plane in (change, gated)]


def _details(estimate: Floats, observed: Floats, variances: Floats) -> list[Floats]:
    detail, lost = estimate - blurred(estimate), blurred(observed - estimate)
    energy = local_energy(detail) / variances
    is_flat = 1 / (1 + energy / _LEFTOVER)
    detail /= 1 + energy  # what is stronger than the noise is never blurred
    return [detail, detail * is_flat, detail - blurred(detail), lost, lost * is_flat]


def _conditions(scene: Scene) -> Floats:
    """For each component: its strongest trait, each trait, and two that act together."""
    assert scene.traits is not None
    traits = np.delete(scene.traits, EXCESS, axis=1)
    is_colour = np.arange(len(traits)) > 0
    together = traits[:, CORRELATED] * is_colour, traits[:, EVEN] * (1 - traits[:, SOFT])
    return np.column_stack([traits.max(axis=1), traits, *together])


def _variances(scene: Scene) -> Floats:
    if scene.correlation is None:
        return np.ones((1, 1, 1), np.float32)
    return scene.correlation.max(axis=(1, 2), keepdims=True).clip(1e-6)


def _mixed(mixing: Floats | None, planes: Floats) -> Floats:
    return mixed(mixing, planes.swapaxes(0, 1)).swapaxes(0, 1)
