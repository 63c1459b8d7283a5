"""Single passes over a plane, for which NumPy would need many."""

import numpy as np
from numpy.typing import NDArray

from fastlr.kernels.simd.jit import kernel
from fastlr.kernels.simd.vector import Floats, at

KNOTS = 256


@kernel
def mark_rough(pixels: Floats, pitch: int, threshold: np.float32, out: NDArray[np.bool_]) -> None:
    """Mark, in a flattened plane, where a pixel is `threshold` off the mean of the nearest four."""
    marks = out[pitch:]
    for i in range(len(pixels) - 2 * pitch):
        beside = at(pixels, i + pitch - 1) + at(pixels, i + pitch + 1)
        mean = (beside + at(pixels, i) + at(pixels, i + 2 * pitch)) * np.float32(0.25)
        marks[i] = abs(at(pixels, i + pitch) - mean) > threshold


@kernel
def mark_summits(
    pixels: Floats, pitch: int, reach: int, height: np.float32, out: NDArray[np.bool_]
) -> None:
    """Mark, in a flattened plane, local maxima that are `height` above the four `reach` away."""
    first = reach * pitch
    marks = out[first:]
    for i in range(len(pixels) - 2 * first):
        centre = i + first
        value = at(pixels, centre)
        is_summit = True
        for step in (1, pitch):
            is_summit &= value - height > at(pixels, centre - reach * step)
            is_summit &= value - height > at(pixels, centre + reach * step)
        for step in (1, pitch - 1, pitch, pitch + 1):
            is_summit &= (value > at(pixels, centre - step)) & (value >= at(pixels, centre + step))
        marks[i] = is_summit


@kernel
def follow_line(
    values: Floats, knots: Floats, heights: Floats, slopes: Floats, out: Floats
) -> None:
    """Evaluate the broken line that leaves each of `KNOTS` rising `knots` at a height and slope."""
    for i in range(len(values)):
        knot = 0
        for stride in (128, 64, 32, 16, 8, 4, 2, 1):
            knot += stride * (at(knots, knot + stride) <= values[i])
        out[i] = at(heights, knot) + at(slopes, knot) * (values[i] - at(knots, knot))
