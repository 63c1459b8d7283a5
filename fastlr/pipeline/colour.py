"""Colour at full resolution, from colour that was restored at half.

A camera smooths its colour, and its noise with it. What halving hides is then too little to be
worth the method's time, and most of it follows the brightness.
"""

from dataclasses import replace

import numpy as np

from fastlr.common.arrays import mixed
from fastlr.methods.scene import Scene
from fastlr.transforms.neighbourhoods import Floats
from fastlr.transforms.pyramid import blurred, doubled, halved

# Of the first component's finest noise. Simulated cameras lie below it, and plain conversions of
# their raw files above 0.7.
_FINE_COLOUR = 0.25
# Energies, in the noise's variance, at which a gate is half open.
COLOUR_GATES, _BRIGHT_GATE = (0.1, 0.6), 0.1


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


def upsampled(
    observed: Floats, coarse: Floats, lead: Floats, variances: Floats
) -> tuple[Floats, list[Floats]]:
    """The `coarse` colour with all the `observed` detail, and planes that may be noise in that.

    `lead` is the restored brightness. The planes vanish where the detail is far above the noise.
    """
    shape = observed.shape
    own, guide = (fine - doubled(halved(fine), shape) for fine in (observed, lead))

    def around(plane: Floats) -> Floats:
        return blurred(halved(plane))

    slope = around(own * guide) / (around(guide * guide) + np.float32(_BRIGHT_GATE))
    rest = own - doubled(slope, shape) * guide
    energy = around(rest * rest) / variances
    faint = [rest * doubled(1 / (1 + energy / gate), shape) for gate in COLOUR_GATES]
    return doubled(coarse, shape) + own, faint
