"""Colour at full resolution, from colour that was restored at half.

A camera smooths its colour, and its noise with it. What halving hides is then too little to be
worth the method's time, and most of it follows the brightness.
"""

from dataclasses import replace

import numpy as np

from fastlr.common.arrays import mixed
from fastlr.methods.scene import Scene
from fastlr.transforms.neighbourhoods import Floats, interpolated
from fastlr.transforms.pyramid import blurred, doubled, halved

# Of the first component's finest noise. Simulated cameras lie below it, and plain conversions of
# their raw files above 0.7.
_FINE_COLOUR = 0.25
_MOST_HOLES = 50  # so few are filled in well enough from their neighbours
_GUIDING = 0.01  # the energy of the brightness' detail, in its noise, from which colour follows it
_STANDS_OUT = 2.5  # times the finest noise: half of such detail is kept
# At half size, sharp colour looks like noise. Where the result has this energy of detail, half of
# what was removed is put back. Sharp pictures gain by it, and real pairs lose 0.05 dB.
_BUSY = 0.135


def has_smooth_colour_noise(scene: Scene) -> bool:
    if scene.correlation is None or scene.mixing is None:
        return False
    if scene.missing is not None and np.count_nonzero(scene.missing) > _MOST_HOLES:
        return False
    _, fine = _variances(scene.correlation)
    return len(scene.planes) == 1 and bool(fine[1:].max() < _FINE_COLOUR * fine.flat[0])


def _variances(correlation: Floats) -> Floats:
    """Of each component's noise, and of the part that halving hides."""
    both = np.stack([correlation, correlation - blurred(correlation)])
    return both.max(axis=(2, 3), keepdims=True)


def without_holes(scene: Scene) -> Scene:
    if scene.missing is None:
        return scene
    return replace(scene, planes=interpolated(scene.planes, scene.missing), missing=None)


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


def upsampled(observed: Floats, coarse: Floats, lead: Floats, correlation: Floats) -> Floats:
    """The `coarse` colour, with the `observed` detail that follows the `lead` or stands out."""
    whole, fine = _variances(correlation)[:, 1:].clip(1e-6)
    shape, binned = observed.shape, halved(observed)
    own, guide = observed - doubled(binned, shape), lead - doubled(halved(lead), shape)
    energy = blurred(blurred(np.square(coarse - blurred(coarse)))) / whole
    coarse = coarse + energy / (energy + _BUSY) * (binned - coarse)

    def around(plane: Floats) -> Floats:
        return blurred(halved(plane))

    slope = around(own * guide) / (around(guide * guide) + np.float32(_GUIDING))
    rest = own - doubled(slope, shape) * guide
    is_noise = 1 / (1 + around(rest * rest) / (_STANDS_OUT * fine))
    return doubled(coarse, shape) + own - rest * doubled(is_noise, shape)
