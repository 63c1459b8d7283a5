"""The pixels that a noise model takes for impulses."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlr.noise.impulses.outliers import find_outliers, roughness, spikes
from fastlr.noise.impulses.salt import find_salt
from fastlr.noise.impulses.spots import find_spots
from fastlr.noise.model import ChannelNoise
from fastlr.transforms.neighbourhoods import Floats, Mask, interpolated
from fastlr.transforms.stabiliser import Stabiliser

MARGIN = 24  # the context, in pixels, that decides a pixel


def impulses_in(
    values: NDArray[Any],
    pixels: Floats,
    void: Mask,
    stabiliser: Stabiliser,
    origin: tuple[int, int],
) -> Mask:
    """The impulses in a plane of `values`, which `stabiliser` turned into `pixels`."""
    noise = stabiliser.noise
    found = find_salt(values, void, noise, origin)
    if noise.outlier_wings:
        missing = found | void
        filled = outlier_units(pixels, missing, stabiliser)
        found |= outliers_in(values, filled, missing, noise)
    return found


def outliers_in(values: NDArray[Any], pixels: Floats, missing: Mask, noise: ChannelNoise) -> Mask:
    """The outliers among `values`, whose `pixels` are in `outlier_units`."""
    found = find_outliers(pixels, missing, noise.outlier_density, noise.outlier_wings)
    if noise.outlier_height and found.any():
        found &= np.abs(roughness(pixels)) > noise.outlier_height
    if noise.spot_sign:
        upright = pixels * np.float32(noise.spot_sign)
        # Radiation falls anywhere, so a crowd of spikes is no sign of text.
        crowded = spikes(pixels, missing, noise.outlier_density, noise.outlier_wings)
        found |= crowded & (roughness(upright) > 0)
        if noise.spot_width:
            found |= find_spots(upright, noise.outlier_wings, noise.spot_width, found) & ~missing
    if noise.ordinary:
        suspects = values[found].astype(float)
        found[found] = (suspects < noise.ordinary[0]) | (suspects > noise.ordinary[1])
    return found


def outlier_units(pixels: Floats, missing: Mask, stabiliser: Stabiliser) -> Floats:
    """Stabilised `pixels`, filled in, and scaled so that a single count or photon is no outlier."""
    step = 0.0 if stabiliser.noise.gain else stabiliser.noise.step / stabiliser.unit
    filled = interpolated(pixels, missing)
    return filled / np.float32(step) if step > 1 else filled
