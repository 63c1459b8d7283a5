"""Evening out noise that varies across the frame, and undoing that."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastlr.common.errors import ParameterError
from fastlr.transforms.neighbourhoods import Floats, Mask, regional_mean, scaled

_MAP_WINDOW = 5  # pixels: the smallest patches that a method takes
_SPILL = 1.5  # in the variance: the most that averaging may add beside a step in the map
_LEAST_DEVIATION = 1e-3
_BASE_CELL = 6  # pixels: the local mean spans five of them, and stays within a region's halo


def on_grid(grid: ArrayLike, rows: NDArray[Any], columns: NDArray[Any]) -> Floats:
    """Interpolate a grid that spans 0..1 both ways, at each of (..., rows) and (..., columns)."""
    nodes = np.asarray(grid, np.float32)
    (above, below, down), (left, right, across) = map(_between, (rows, columns), nodes.shape)
    lines = nodes[above] + down[..., None] * (nodes[below] - nodes[above])
    first, second = (np.take_along_axis(lines, at[..., None, :], -1) for at in (left, right))
    return np.asarray(first + across[..., None, :] * (second - first))


def _between(places: NDArray[Any], count: int) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats]:
    """The nodes on either side of `places` on 0..1, and how far each lies towards the second."""
    exact = np.clip(places, 0, 1) * (count - 1)
    before = exact.astype(np.intp)
    return before, np.minimum(before + 1, count - 1), (exact - before).astype(np.float32)


def checked_map(sigmas: NDArray[Any], void: Mask) -> NDArray[Any]:
    """A user's map of sigma, with 0 where the image has no value."""
    known = np.where(void, 0, sigmas)
    if not np.all((known >= 0) & (known < np.inf)):
        raise ParameterError.about("sigma", "must be finite and 0 or more wherever the image is")
    return known


def smoothed_map(sigmas: NDArray[Any], void: Mask, unit: float) -> Floats:
    """A user's map in units of `unit`, without the roughness that dividing by it would add."""
    from scipy.ndimage import grey_closing, uniform_filter  # slow to import

    variances = np.square(scaled(checked_map(sigmas, void), 0, unit))
    total, count = (uniform_filter(each, _MAP_WINDOW, float) for each in (variances, ~void))
    mean = np.divide(total, count, out=np.ones_like(total), where=count > 1e-6)
    mean = np.minimum(mean, _SPILL * grey_closing(np.where(void, mean, variances), 3))
    return np.sqrt(np.maximum(mean, _LEAST_DEVIATION**2), dtype=np.float32)


class Evener:
    """Divides the detail of a plane by `deviations`, its noise at each pixel.

    The local mean is left as it is, or a change in the noise would become an edge in the picture.
    """

    def __init__(self, pixels: Floats, void: Mask, deviations: Floats) -> None:
        from scipy.ndimage import uniform_filter  # slow to import

        self._base = uniform_filter(
            regional_mean(pixels * ~void, ~void, _BASE_CELL), 2 * _BASE_CELL
        )
        self._deviations = deviations

    def forward(self, pixels: Floats) -> Floats:
        return self._base + (pixels - self._base) / self._deviations

    def inverse(self, pixels: Floats) -> Floats:
        return self._base + (pixels - self._base) * self._deviations
