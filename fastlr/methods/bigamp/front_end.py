"""The front end of the LRMC-BiGAMP paper, shared by the methods that it compares."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fastlr.kernels.engine.grouping import Grouping
from fastlr.kernels.filters.fill import fill_holes
from fastlr.kernels.filters.median import check_window, median_filter
from fastlr.methods.scene import Scene

# Section 4.1: up to this noise level on 0..255, the patch's side and the patches in a group.
_SIZES = ((20, 6, 70), (40, 7, 90), (60, 8, 120), (np.inf, 9, 140))


def patch_and_count(sigma_255: float) -> tuple[int, int]:
    """The paper's patch side and group size for a noise level."""
    return next((patch, count) for limit, patch, count in _SIZES if round(sigma_255, 3) <= limit)


def prefilter(scene: Scene, max_window: int, threads: int) -> NDArray[np.float32]:
    """Algorithm 2 on a grey scene, shape (1, height, width). Known holes are filled first."""
    planes = scene.planes[0]
    if scene.missing is not None:
        planes = fill_holes(planes, scene.missing[0], threads)
    return median_filter(planes[0], max_window, threads)[None]


@dataclass(frozen=True)
class FrontEnd:
    """Step 1 of Algorithm 1: the base of the configs of the methods that begin with it.

    Attributes
    ----------
    max_window : int
        Side of the adaptive median's largest window.
    patch, count : int, optional
        Side of a patch, and patches in a group; by default, the paper's for the noise level.
    stride : int
        Step between reference patches; a smaller patch lowers it to its own side.
    search : int
        Side of the search window, in patch positions.
    """

    max_window: int = 25
    patch: int | None = None
    count: int | None = None
    stride: int = 4
    search: int = 31

    def __post_init__(self) -> None:
        check_window(self.max_window)
        self.grouping(0)

    def grouping(self, sigma_255: float) -> Grouping:
        patch, count = patch_and_count(sigma_255)
        patch = patch if self.patch is None else self.patch
        count = count if self.count is None else self.count
        return Grouping(patch, count, min(self.stride, patch), (self.search, self.search))
