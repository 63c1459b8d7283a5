"""Noisy crops laid side by side, so that one walk of the engine treats a whole training batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlr.kernels.simd.vector import Floats
from fastlr.methods.scene import Scene
from fastlr.training.apertures import Apertures, with_shared_error

CROP = 80  # pixels along a side
CROPS = 4  # in a mosaic, in two rows
_SEAM = 2  # pixels at a crop's edge that do not count
_LEAST_ERROR = 0.3  # keeps easy crops from outweighing the rest; the noise has variance 1


class Crop(NamedTuple):
    """Arrays of (channels, CROP, CROP), in units of the noise."""

    noisy: Floats
    clean: Floats
    missing: NDArray[np.bool_]


@dataclass(frozen=True)
class Mosaic:
    scene: Scene
    clean: Floats
    least_error: float = _LEAST_ERROR
    apertures: Apertures | None = None

    @classmethod
    def of(cls, crops: Sequence[Crop], mixing: Floats | None) -> "Mosaic":
        noisy, clean, missing = (
            np.block([list(parts[: CROPS // 2]), list(parts[CROPS // 2 :])])
            for parts in zip(*crops, strict=True)
        )
        return cls(
            Scene(noisy[None], missing[None] if missing.any() else None, mixing=mixing), clean
        )

    def error_weights(self, estimate: Floats) -> Floats:
        """Each crop's squared error is divided by its own size, as PSNR would have it."""
        channels, height, width = estimate.shape
        error = (estimate - self.clean).reshape(channels, height // CROP, CROP, width // CROP, CROP)
        inner = np.pad(np.ones(CROP - 2 * _SEAM, np.float32), _SEAM)
        counted = inner[:, None, None] * inner
        sizes = np.mean(counted * error * error, axis=(0, 2, 4), keepdims=True)
        weights = (counted / (sizes + self.least_error)).reshape(height, width)
        return np.asarray(weights / (height * width))

    def loss_gradient(self, estimate: Floats) -> Floats:
        return self.error_weights(estimate) * with_shared_error(
            estimate - self.clean, self.apertures
        )
