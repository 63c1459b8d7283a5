"""Single passes over a plane, for which NumPy would need many."""

import numpy as np
from numpy.typing import NDArray

from fastlr.kernels.simd.jit import kernel
from fastlr.kernels.simd.vector import Floats, at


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
    pixels: Floats, pitch: int, reach: int, height: np.float32, out: NDArray[np.int8]
) -> None:
    """Mark, in a flattened plane, local maxima that are `height` above the four `reach` away.

    They get 1, and minima that are as far below get -1.
    """
    first = reach * pitch
    marks = out[first:]
    for i in range(len(pixels) - 2 * first):
        centre = i + first
        value = at(pixels, centre)
        is_summit = is_pit = True
        for step in (reach, first):
            before, after = at(pixels, centre - step), at(pixels, centre + step)
            is_summit &= (value - height > before) & (value - height > after)
            is_pit &= (value + height < before) & (value + height < after)
        for step in (1, pitch - 1, pitch, pitch + 1):
            before, after = at(pixels, centre - step), at(pixels, centre + step)
            is_summit &= (value > before) & (value >= after)
            is_pit &= (value < before) & (value <= after)
        marks[i] = np.int8(is_summit) - np.int8(is_pit)


@kernel
def follow_line(
    values: Floats, line: Floats, guesses: NDArray[np.int32], grid: Floats, out: Floats
) -> None:
    """Evaluate a broken line. Each of its rows is a piece's start, height, slope and end.

    `guesses` names a piece at or before each cell of an even `grid`: a start and cells per unit.
    """
    start, density, last = grid[0], grid[1], np.float32(len(guesses) - 1)
    for i in range(len(values)):
        value = values[i]
        cell = (value - start) * density
        cell = cell if cell > 0 else np.float32(0)
        piece = at(guesses, np.int32(cell if cell < last else last))
        while value > at(line, (piece, 3)):
            piece += 1
        out[i] = at(line, (piece, 1)) + at(line, (piece, 2)) * (value - at(line, (piece, 0)))
