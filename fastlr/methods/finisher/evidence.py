"""What the finisher is told of each component of a scene."""

from typing import NamedTuple

import numpy as np

from fastlr.common.arrays import mixed
from fastlr.kernels.simd.vector import Floats
from fastlr.methods.scene import Scene
from fastlr.methods.traits import BANDED, CORRELATED, COUNTED, EVEN, FAINT, INHERITED, SOFT

SCALES = 4  # whose pixels are 1, 2, 4 and 8 wide
# Three sets of weights are blended: for sharp pictures, soft specimens and correlated noise.
EXPERTS, WIDE = 3, 2
CONDITIONS = INHERITED + SCALES + 4
_LAGS = slice(-2, None)  # the conditions that swap when a picture is transposed
_LEAST_VARIANCE = 1e-4  # of a component's noise, relative to the first's
_LEAST_COARSE = 0.05  # of the variance that white noise would have after binning


class Context(NamedTuple):
    """What holds for a whole component."""

    sigmas: Floats  # (2, scale): the noise of the first component, and of this one
    experts: Floats  # shares that sum to 1
    conditions: Floats

    def transposed(self) -> "Context":
        conditions = self.conditions.copy()
        conditions[_LAGS] = conditions[_LAGS][::-1]
        return self._replace(conditions=conditions)


class View(NamedTuple):
    """The planes of one component."""

    estimate: Floats
    residual: Floats  # what the method removed
    lead: Floats  # the first component's estimate
    holes: Floats | None  # the share of the channels that is missing


def evidence(scene: Scene, estimate: Floats) -> list[tuple[View, Context]]:
    """For each component of a scene of one frame, which has traits."""
    residual, holes = scene.planes[0] - estimate[0], None
    if scene.missing is not None:
        residual *= ~scene.missing[0]
        holes = scene.missing[0].mean(axis=0, dtype=np.float32)
    components, residual = mixed(scene.mixing, estimate[0]), mixed(scene.mixing, residual)
    views = (View(*pair, components[0], holes) for pair in zip(components, residual, strict=True))
    return list(zip(views, _contexts(scene), strict=True))


def _contexts(scene: Scene) -> list[Context]:
    assert scene.traits is not None
    traits, count = scene.traits, len(scene.traits)
    correlation = np.pad(np.ones((count, 1, 1), np.float32), [(0, 0), (1, 1), (1, 1)])
    if scene.correlation is not None:
        correlation = scene.correlation
    centre, cells = len(correlation[0]) // 2, 2.0 ** np.arange(SCALES)[:, None]
    overlaps = np.maximum(cells - np.abs(np.arange(-centre, centre + 1)), 0) / cells**2
    variances = np.einsum("si,sj,cij->cs", overlaps, overlaps, correlation)
    finest = np.maximum(variances[:, :1], _LEAST_VARIANCE)
    sigmas = np.sqrt(np.maximum(variances, finest * _LEAST_COARSE / cells.T**2), dtype=np.float32)

    wide = np.minimum(3 * traits[:, CORRELATED], 1)
    softness = np.maximum(2 * traits[:, [SOFT, BANDED, EVEN, FAINT]].max(1), traits[:, COUNTED] / 2)
    soft = np.minimum(softness, 1) * (1 - wide)
    experts = np.column_stack([1 - soft - wide, soft, wide])
    conditions = np.column_stack(
        [
            np.tile([1, scene.has_outliers], (count, 1)),
            traits[:, :INHERITED],
            np.log2(2 * sigmas[:, 1:] / sigmas[:, :-1]),
            np.log(sigmas[:, 0] / sigmas[0, 0]).clip(-3, 3) / 2,
            correlation[:, [centre + 1, centre], [centre, centre + 1]] / finest,
        ]
    ).astype(np.float32)
    return [Context(sigmas[[0, c]], experts[c], conditions[c]) for c in range(count)]
