"""What a finisher's correction may not do, whatever the network makes of an unusual picture."""

import numpy as np

from fastlr.kernels.simd.vector import Floats
from fastlr.methods.finisher.evidence import WIDE, Context, View
from fastlr.transforms.pyramid import binned

_USUALLY_RETURNED = 0.06  # of what the method removed; with the right level, about 0.01 is
_TOO_QUIET = 0.6  # of the noise's variance; with the right level, 0.7 to 0.9 is removed
_UNTRAINED = 0.4  # the same, for white noise whose level is further off than in training
_CELL = 8  # pixels: a thin line or a small spot lies in one with its skirt


def within_limits(correction: Floats, view: View, context: Context) -> Floats:
    return _without_excess(_at_stated_level(correction, view, context), view)


def _at_stated_level(correction: Floats, view: View, context: Context) -> Floats:
    """A level that is too high may be meant, as in a solver's loop, and must not be undone."""
    residual = view.residual
    shared, energy = (float(np.einsum("yx,yx", each, residual)) for each in (correction, residual))
    observed = residual.size - (0 if view.holes is None else float(view.holes.sum()))
    quietness = energy / (observed * float(context.sigmas[1, 0]) ** 2 + 1e-9)
    if quietness >= _TOO_QUIET:
        return correction
    share = float(np.interp(quietness, (_UNTRAINED, _TOO_QUIET), (context.experts[WIDE], 1)))
    if shared > _USUALLY_RETURNED * energy:
        share *= (_USUALLY_RETURNED * energy / shared) ** 2
    return correction * share


def _without_excess(correction: Floats, view: View) -> Floats:
    """Take back any contrast that the input lacks. Sparse, faint things tend to get too much."""
    if min(correction.shape) < 2 * _CELL:
        return correction
    change, levels, lost = (
        binned(plane, _CELL).astype(float) for plane in (correction, view.estimate, view.residual)
    )
    levels, lost = levels + change, lost - change
    mean = float(levels.mean())
    slope = float(np.sum((levels - mean) * lost) / (np.sum((levels - mean) ** 2) + 1))
    return correction + slope * (view.estimate - mean) if slope < 0 else correction
