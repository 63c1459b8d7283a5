"""Measuring the noise of related channels: by brightness, by place, then by frequency."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fastlr.common.arrays import mixed
from fastlr.noise.estimate.bins import Bins, by_level, by_place
from fastlr.noise.estimate.field import fit_field
from fastlr.noise.estimate.levels import Law, fit_laws
from fastlr.noise.estimate.observation import Observation, least_energy
from fastlr.noise.estimate.patches import Patches
from fastlr.noise.estimate.sample import Sample
from fastlr.noise.estimate.spectrum import Description, Scale, describe
from fastlr.noise.estimate.steps import LEAST_STEP, Panels
from fastlr.noise.model import ChannelGroup, ChannelNoise
from fastlr.transforms.field import on_grid
from fastlr.transforms.neighbourhoods import Doubles, Floats

_LEAST_LEFT = 0.5  # of the variance: patches that clipping leaves less tell little of the spectrum
_WIDEST_RANGE = 1e-3  # the least variance of a free curve, in its mean: 30 times in sigma
_READ_NOISE_REACH = 0.6  # of the way from the darkest bin to where a line's variance is 0


@dataclass(frozen=True)
class Variation:
    """How the noise of related channels varies: a law for each, and a field that they share."""

    sample: Sample
    seen: Sequence[Observation]
    laws: Sequence[Law]
    field: Doubles | None = None  # the log variance, on a grid over the frame

    @classmethod
    def of(cls, sample: Sample, seen: Sequence[Observation], bins: Sequence[Bins]) -> "Variation":
        """From each channel's bins by level. Law and field are fitted in turn."""
        even = cls(sample, seen, fit_laws(seen, bins))
        if stepped := even._with_steps():
            return stepped
        if any(law.kind != "constant" for law in even.laws):
            even = even._with_better_laws()
        first = even._with_field()
        if first.field is None:
            return even
        refitted = first._with_better_laws()._with_field()
        return even if refitted.field is None else refitted

    def _with_better_laws(self) -> "Variation":
        """The network leans towards no change, so measure what these laws leave unexplained."""
        by_place, bins = self._log_field(self.seen[0].scales[0]), []
        for seen, law in zip(self.seen, self.laws, strict=True):
            expected = np.log(law.observed(seen.scales[0].level))
            expected -= expected.mean()
            left = by_level(seen, np.asarray(expected + by_place, np.float32))
            bins.append(left._replace(known=np.log(left.mean(np.exp(expected)))))
        return replace(self, laws=fit_laws(self.seen, bins))

    def _with_steps(self) -> "Variation | None":
        middle = len(self.seen) // 2
        seen, finest = self.seen[middle], self.seen[middle].scales[0]
        if not (panels := Panels.of(seen, self.sample, self.places(finest))):
            return None

        def beyond(laws: Sequence[Law]) -> Doubles:
            return panels.field(np.log(laws[middle].observed(finest.level)))

        if np.ptp(beyond(self.laws)) < LEAST_STEP / 2:
            return None
        stepped = replace(self, field=panels.field())._with_better_laws()._with_better_laws()
        steps = beyond(stepped.laws)
        smooth = replace(stepped, field=steps)._with_field(is_added=True).field
        if smooth is not None:
            steps = steps + on_grid(smooth, *(np.linspace(0, 1, side) for side in steps.shape))
        return replace(stepped, field=steps)

    def _with_field(self, is_added: bool = False) -> "Variation":
        """With a smooth field in place of this one, or with only what `is_added` to it."""
        middle = len(self.seen) // 2  # green, in a photograph
        seen, (rows, columns) = self.seen[middle], self.places(self.seen[0].scales[0])
        expected = np.log(self.laws[middle].observed(seen.scales[0].level))
        known = np.zeros_like(expected, np.float32) + self._log_field(seen.scales[0])
        bins = by_place(seen, rows, columns, expected - expected.mean() + known)
        if bins and not is_added:
            bins = bins._replace(known=bins.mean(known))
        return replace(self, field=bins and fit_field(bins, rows, columns))

    def places(self, patches: Patches) -> tuple[Floats, Floats]:
        """Each patch's row and column, on 0..1."""
        (rows, columns), (height, width) = (
            patches.centres(self.sample.places),
            self.sample.frame_size,
        )
        return np.asarray(rows / height, np.float32), np.asarray(columns / width, np.float32)

    def _log_field(self, patches: Patches) -> Floats | float:
        if self.field is None:
            return 0.0
        rows, columns = self.places(patches)
        return on_grid(self.field, rows[:, :, 0], columns[:, 0, :])

    def scales(self, group: ChannelGroup, pyramids: Sequence[Sequence[Patches]]) -> list[Scale]:
        """The channels' `pyramids`, or others of that shape, as components with even noise."""
        scales, mixing = [], np.array(group.mixing, np.float32)
        for number, own in enumerate(zip(*pyramids, strict=True)):
            evened = np.empty((len(own), *own[0].coefficients.shape), np.float32)
            by_place = np.exp(self._log_field(own[0]), dtype=np.float32)
            usable = np.ones_like(self.seen[0].usable[number])
            for out, patches, seen, law in zip(evened, own, self.seen, self.laws, strict=True):
                level = seen.scales[number].level
                np.divide(
                    patches.coefficients, np.sqrt(law.observed(level) * by_place)[..., None], out
                )
                left = np.interp(level, law.levels, law.left)
                usable &= seen.usable[number] & (left >= min(_LEAST_LEFT, law.left.max()))
            if number == 0 and not usable.any():
                usable = self.seen[0].usable[0]
            evened = mixed(mixing, evened)
            spikiness = self.seen[len(own) // 2].scales[number].spikiness
            scales.append(Scale(evened, spikiness, usable, own[0].gap, own[0].independence))
        return scales

    def description(self, group: ChannelGroup) -> Description:
        seen, laws = self.seen, self.laws
        usual = np.array([np.exp(np.log(law.variances).mean()) for law in laws])
        least = float(np.mean([least_energy(each.noise) for each in seen] / usual))
        context = [
            -float(np.log(usual).mean()),  # the range of the values
            float(np.mean([np.ptp(np.log(law.variances)) for law in laws])),
            float(np.mean([law.kind == "linear" for law in laws])),
            0.0 if self.field is None else float(self.field.std()),
        ]
        holes = float(np.mean([each.holes for each in seen]))
        return describe(self.scales(group, [each.scales for each in seen]), least, holes, context)

    def channels(self, factor: float) -> list[ChannelNoise]:
        """Each channel's noise, with `factor` times the variance that its law gives."""
        field = () if self.field is None else tuple(map(tuple, np.exp(self.field / 2).tolist()))
        return [
            replace(with_law(seen, law, factor), field=field)
            for seen, law in zip(self.seen, self.laws, strict=True)
        ]


def with_law(seen: Observation, law: Law, factor: float = 1.0) -> ChannelNoise:
    """The channel's noise, with `factor` times the variance of `law`."""
    noise, levels, variances, gain = seen.noise, law.levels, law.variances * factor, 0.0
    if law.kind == "constant":
        return replace(noise, sigma=float(variances[0]) ** 0.5 * noise.span)
    patches = seen.scales[0].level[seen.usable[0]]
    typical = float(np.interp(patches, levels, variances).mean())
    if law.kind == "linear":
        gain = float((variances[-1] - variances[0]) / (levels[-1] - levels[0]))
        dark, bright = (0, -1) if gain > 0 else (-1, 0)
        typical = float(variances[dark] + max(gain * (patches.mean() - levels[dark]), 0))
        # Values far beyond the darkest bin are read noise, not a darker level with less of it.
        beyond = np.clip(_READ_NOISE_REACH * variances[dark] / gain, -1, 1)
        ends = np.sort([levels[dark] - beyond, levels[bright]])
        levels, variances = ends, variances[dark] + gain * (ends - levels[dark])
    else:
        variances = np.maximum(variances, _WIDEST_RANGE * typical)
    knots = np.stack([levels * noise.span + noise.centre, np.sqrt(variances) * noise.span], axis=1)
    curve = tuple(map(tuple, knots.tolist()))
    return replace(noise, sigma=typical**0.5 * noise.span, curve=curve, gain=gain * noise.span)
