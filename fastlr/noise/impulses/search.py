"""The pixels that a noise model takes for impulses."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlr.noise.impulses.dense import dense_outliers
from fastlr.noise.impulses.outliers import DENSE, roughness, sparse_outliers, spikes
from fastlr.noise.impulses.salt import find_salt
from fastlr.noise.impulses.spots import find_spots
from fastlr.noise.model import ChannelNoise
from fastlr.transforms.mosaic import interleaved, planes_of
from fastlr.transforms.neighbourhoods import Floats, Mask, framed, interpolated, median_of_nine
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
    if noise.outlier_wings and not noise.is_ordinary(values):
        missing, shape = found | void, values.shape
        if noise.is_mosaic:
            values, pixels, missing = map(planes_of, (values, pixels, missing))
        outliers = outliers_in(values, outlier_units(pixels, missing, stabiliser), missing, noise)
        found |= interleaved(outliers, shape) if noise.is_mosaic else outliers
    return found


def outliers_in(values: NDArray[Any], pixels: Floats, missing: Mask, noise: ChannelNoise) -> Mask:
    """The outliers among `values`, whose `pixels` are in `outlier_units`.

    A mosaic comes as its planes, four by four along the first axis.
    """
    find = dense_outliers if noise.outlier_density >= DENSE else sparse_outliers
    found = find(pixels, missing, noise.outlier_density, noise.outlier_wings)
    if noise.outlier_height and found.any():
        found &= np.abs(roughness(pixels)) > noise.outlier_height
    if noise.spot_sign:
        upright = pixels * np.float32(noise.spot_sign)
        # Radiation falls anywhere, so a crowd of spikes is no sign of text.
        crowded = spikes(pixels, missing, noise.outlier_density, noise.outlier_wings)
        found |= crowded & (roughness(upright) > 0)
        if noise.spot_width:
            found |= find_spots(upright, noise.outlier_wings, noise.spot_width, found) & ~missing
    if noise.is_mosaic and found.any():
        found &= _lights_one_colour(pixels, noise.outlier_wings)
    if noise.ordinary:
        suspects = values[found].astype(float)
        found[found] = (suspects < noise.ordinary[0]) | (suspects > noise.ordinary[1])
    return found


def _lights_one_colour(planes: Floats, wings: float) -> Mask:
    """A star or a glint, however sharp in its own plane, also lights the pixels between."""
    heights = planes - median_of_nine(framed(planes, 1, "reflect"))
    count, rows, columns = planes.shape
    heights = interleaved(
        heights.reshape(-1, 4, rows, columns), (count // 4, 2 * rows, 2 * columns)
    )
    beside = (heights - roughness(heights)) * np.sign(heights)
    return planes_of(beside < wings / 2 * np.abs(heights)).reshape(planes.shape)


def outlier_units(pixels: Floats, missing: Mask, stabiliser: Stabiliser) -> Floats:
    """Stabilised `pixels`, filled in, and scaled so that a single count or photon is no outlier."""
    step = 0.0 if stabiliser.noise.gain else stabiliser.noise.step / stabiliser.unit
    filled = interpolated(pixels, missing)
    return filled / np.float32(step) if step > 1 else filled
