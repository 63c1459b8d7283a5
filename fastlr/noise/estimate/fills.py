"""Values that stand for no data: a detector's gaps, a mosaic's corners, a registration's border."""

import numpy as np

from fastlr.noise.estimate.sample import Tiles
from fastlr.transforms.neighbourhoods import Mask, box_sum, equal_to, framed

_EVERY = 7  # pixels, of which one is counted; prime, so that no column is favoured
_FEWEST = 16  # pixels: a 4×4 block
_CLEAN_SHARE = 0.9  # of an outline; noise at a clip level leaves under half of it clean
_SPECK = 6  # of a pixel's eight neighbours: with so many in an area, it lies inside it


def fill_values(glimpse: Tiles, sample: Tiles) -> tuple[float, ...]:
    """Of the two extremes, 0 and the commonest value, those that come in solid areas alone."""
    known = sample.values[~sample.void] if sample.void.any() else sample.values
    if not known.size:
        return ()
    values, counts = np.unique(glimpse.values[~glimpse.void][::_EVERY], return_counts=True)
    commonest = values[[counts.argmax()]].tolist() if len(values) else []
    candidates = sorted({float(value) for value in (known.min(), known.max(), 0, *commonest)})
    return tuple(
        v for v in candidates if _is_solid(equal_to(sample.values, v) & ~sample.void, sample.void)
    )


def _is_solid(area: Mask, void: Mask) -> bool:
    """Whether an area has a clean outline: no stray pixels of it outside, and no specks inside."""
    if np.count_nonzero(area) < _FEWEST:
        return False
    neighbours = box_sum(framed(area.view(np.uint8), 1, "edge"))
    centres = neighbours == 9
    if not centres.any():
        return False
    outside = ~area & ~void & (neighbours > 0)
    inside = area & ~centres
    strays = np.count_nonzero(inside & (neighbours <= 2))
    specks = np.count_nonzero(outside & (neighbours >= _SPECK))
    edge = min(int(np.count_nonzero(side)) for side in (inside, outside))
    return bool(strays + specks < (1 - _CLEAN_SHARE) * edge)
