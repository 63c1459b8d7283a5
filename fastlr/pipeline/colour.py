"""Colour at full resolution, from colour that was restored at half.

A camera smooths its colour, and its noise with it. What halving hides is then too little to be
worth the method's time, and most of it follows the brightness.
"""

from dataclasses import replace

import numpy as np

from fastlr.methods.scene import Scene, mixed
from fastlr.transforms.neighbourhoods import Floats
from fastlr.transforms.pyramid import blurred, doubled, halved

PLANES = 5
# Of the first component's finest noise. Simulated cameras lie below it, and plain conversions of
# their raw files above 0.7.
_FINE_COLOUR = 0.25
# Energies, in the noise's variance, at which a gate is half open. A factor of 3 changes nothing.
_COLOUR_DETAIL, _COARSE_DETAIL, _BRIGHT_DETAIL = 0.15, 0.02, 0.1


def has_smooth_colour_noise(scene: Scene) -> bool:
    if scene.correlation is None or scene.mixing is None or scene.missing is not None:
        return False
    fine = (scene.correlation - blurred(scene.correlation)).max(axis=(1, 2))
    return len(scene.planes) == 1 and bool(fine[1:].max() < _FINE_COLOUR * fine[0])


def first_component(scene: Scene) -> Scene:
    assert scene.mixing is not None and scene.correlation is not None and scene.traits is not None
    planes = mixed(scene.mixing[:1], scene.planes[0])[None]
    return replace(
        scene,
        planes=planes,
        mixing=None,
        correlation=scene.correlation[:1],
        traits=scene.traits[:1],
    )


def details(observed: Floats, coarse: Floats, lead: Floats, variances: Floats) -> list[Floats]:
    """What the doubled `coarse` colour may lack, given the `observed` and the restored `lead`."""
    shape, small_lead = observed.shape, halved(lead)
    own, guide = observed - doubled(halved(observed), shape), lead - doubled(small_lead, shape)

    def around(plane: Floats) -> Floats:
        return blurred(halved(plane))

    slope = around(own * guide) / (around(guide * guide) + np.float32(_BRIGHT_DETAIL))
    guided = doubled(slope, shape) * guide
    rest = own - guided
    is_flat = doubled(1 / (1 + around(rest * rest) / (_COLOUR_DETAIL * variances)), shape)
    blur = coarse - blurred(coarse)
    faint = blur / (1 + blurred(blur * blur) / (_COARSE_DETAIL * variances))
    return [guided, rest, rest * is_flat, doubled(blur, shape), doubled(faint, shape)]
