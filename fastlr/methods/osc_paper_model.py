"""A trained model of OSC as published, and the parameters of ``preset="paper"``."""

import functools
import math
import os
from dataclasses import dataclass, field

import numpy as np

from fastlr.kernels.engine.grouping import Grouping
from fastlr.kernels.estimators.curves import Curve, polynomial_curve
from fastlr.kernels.simd.vector import Floats
from fastlr.methods.limits import check_fields
from fastlr.methods.model_file import SHIPPED, ModelFile, StoredModel, write_model


@dataclass(frozen=True, eq=False)
class OscPaperModel(StoredModel):
    """Odd polynomials for each noise level, pass and singular value.

    Use it with ``denoise(image, preset="paper", config=model.config)``.

    Attributes
    ----------
    levels : tuple of float
        The noise levels that were trained, on 0..255. An image takes the nearest.
    coefficients : ndarray, shape (levels, passes, patch², terms)
    limits : ndarray, shape (levels, passes, patch², 2)
        The arguments of `fastlr.kernels.polynomial_curve`, in standard deviations of the noise.
    score : float or None
        PSNR in dB on crops held out of training.
    """

    kind = "osc-paper"

    levels: tuple[float, ...]
    coefficients: Floats = field(repr=False)
    limits: Floats = field(repr=False)
    score: float | None = None
    preset = "paper"

    def __post_init__(self) -> None:
        shape = self.coefficients.shape
        if not self.levels or not all(0 < level < math.inf for level in self.levels):
            raise ValueError(f"levels must be positive numbers, got {self.levels}")
        if (
            len(shape) != 4
            or (shape[0], shape[2]) != (len(self.levels), self.patch**2)
            or not (shape[1] and 2 <= self.patch <= 16)
            or self.limits.shape != (*shape[:3], 2)
        ):
            raise ValueError(
                "coefficients and limits must have shapes (levels, passes, patch², terms) and "
                f"(levels, passes, patch², 2), got {shape} and {self.limits.shape}"
            )
        polynomial_curve(self.coefficients.reshape(-1, shape[3]), self.limits.reshape(-1, 2))

    @property
    def patch(self) -> int:
        return math.isqrt(self.coefficients.shape[2])

    @property
    def config(self) -> "OscPaperConfig":
        return OscPaperConfig(model=self)

    def nearest(self, sigma_255: float) -> tuple[float, list[Curve]]:
        """The trained level nearest to a noise level on 0..255, and its curve for each pass."""
        ratios = np.array(self.levels) / max(sigma_255, 1e-30)
        index = int(np.argmin(np.abs(np.log(ratios))))
        passes = zip(self.coefficients[index], self.limits[index], strict=True)
        return self.levels[index], [polynomial_curve(*arrays) for arrays in passes]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to `path`, by convention a .npz file."""
        arrays = {"coefficients": self.coefficients, "limits": self.limits}
        header = {"levels": self.levels, "score": self.score}
        write_model(path, ModelFile(self.kind, header, arrays))

    @classmethod
    def from_contents(cls, contents: ModelFile) -> "OscPaperModel":
        header, arrays = contents.header, contents.arrays
        return cls(
            tuple(header["levels"]), arrays["coefficients"], arrays["limits"], header["score"]
        )


@functools.cache
def shipped_model() -> OscPaperModel:
    return OscPaperModel.load(SHIPPED / "paper.npz")


@dataclass(frozen=True)
class OscPaperConfig:
    """Parameters of ``method="osc", preset="paper"``.

    Attributes
    ----------
    model : OscPaperModel, optional
        From `train_osc` or `load_model`, in place of the shipped one. It holds the patch size, the
        polynomials and the number of passes.
    stride : int
        Step between reference patches, capped at the patch size. The paper's is 1.
    search_radius : int
        How far from a reference its matches may lie. The paper searches the whole image.
    feedback : float
        Share of the removed noise that is put back between passes.
    """

    model: OscPaperModel | None = None
    stride: int = 3
    search_radius: int = 15
    feedback: float = 0.1

    def __post_init__(self) -> None:
        if self.model is not None and not isinstance(self.model, OscPaperModel):
            raise TypeError(
                "model must be an OscPaperModel, from train_osc(preset='paper') or load_model; "
                f"got {self.model!r}"
            )
        check_fields(self, stride=(1, 16), search_radius=(1, 64), feedback=(0.0, 1.0))

    def grouping(self, patch: int) -> Grouping:
        """Square groups (ROSMs): as many patches as a patch has pixels."""
        side = 2 * self.search_radius + 1
        return Grouping(patch, patch**2, min(self.stride, patch), (side, side))
