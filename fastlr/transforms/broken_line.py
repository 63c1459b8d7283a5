"""Interpolating a table at every pixel."""

import numpy as np

from fastlr.kernels.filters.scans import follow_line
from fastlr.transforms.neighbourhoods import Doubles, Floats

_CELLS = 4096


class BrokenLine:
    """`np.interp`, many times sooner, and going on straight at both ends.

    It is quickest from `usual[0]` to `usual[1]`, where an even grid leads to the right piece.
    """

    def __init__(self, knots: Doubles, heights: Doubles, usual: tuple[float, float]) -> None:
        slopes = np.diff(heights) / np.maximum(np.diff(knots), 1e-9)
        pieces = knots, heights, np.append(slopes, slopes[-1]), np.append(knots[1:], np.inf)
        self._line = np.stack(pieces, axis=1, dtype=np.float32)
        step = max(usual[1] - usual[0], 1e-6) / _CELLS
        self._grid = np.array([usual[0], 1 / step], np.float32)
        # Half a cell early, which rounding cannot undo.
        cells = np.ceil((knots[1:] - usual[0]) / step + 0.5).clip(1, _CELLS).astype(np.intp)
        self._guesses = np.bincount(cells, minlength=_CELLS)[:_CELLS].cumsum(dtype=np.int32)

    def __call__(self, values: Floats) -> Floats:
        result = np.empty(values.shape, np.float32)
        follow_line(values.ravel(), self._line, self._guesses, self._grid, result.ravel())
        return result
