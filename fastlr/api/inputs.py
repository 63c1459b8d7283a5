"""A user's image with its mask and its noise, checked and laid out for the pipeline."""

import sys
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from fastlr.common.arrays import as_frames, is_masked, real_array
from fastlr.common.errors import ParameterError, ParameterTypeError
from fastlr.noise.hints import Hints
from fastlr.noise.model import NoiseModel
from fastlr.pipeline.window import Layers

Sigma: TypeAlias = float | Sequence[float] | ArrayLike | NoiseModel | None
Impulses: TypeAlias = bool | Literal["auto"]


class Inputs(NamedTuple):
    layers: Layers  # with the axes (any axes of frames, channel, row, column)
    hints: Hints


def is_lazy(array: Any) -> bool:
    return "dask.array" in sys.modules and isinstance(array, sys.modules["dask.array"].Array)


def is_map(sigma: Any) -> bool:
    return np.ndim(sigma) >= 2


def checked_inputs(
    image: Any, sigma: Any, impulses: Impulses, mask: Any, channel_axis: int | None, lazily: bool
) -> Inputs:
    """Nothing is copied, and if `lazily` nothing is computed: the layers are dask arrays."""
    library = sys.modules["dask.array"] if lazily else np
    if lazily:
        real_array(np.empty(0, image.dtype))
        if np.isnan(image.size):
            raise ValueError("the dask array's shape is unknown: call compute_chunk_sizes() first")
    values = image if lazily else real_array(image)
    frames = as_frames(values, channel_axis)

    def like_frames(name: str, array: Any) -> Any:
        """An array of the image's shape, or of a frame's, in the shape of `frames`."""
        shape, whole = array.shape, values.shape
        if len(shape) == len(whole) and all(m in (1, n) for m, n in zip(shape, whole, strict=True)):
            return as_frames(library.broadcast_to(array, whole), channel_axis)
        if shape in (frames.shape[-2:], frames.shape[:-3] + frames.shape[-2:]):
            return library.broadcast_to(array[..., None, :, :], frames.shape)
        raise ParameterError.about(
            name,
            f"must have the image's shape {whole} or one frame's {frames.shape[-2:]}, got {shape}",
        )

    bad = sigmas = None
    if mask is not None:
        mask = library.asarray(mask)
        if mask.dtype.kind not in "biu":
            raise ParameterTypeError.about(
                "mask", f"must be boolean, True on bad pixels; got dtype {mask.dtype}"
            )
        bad = like_frames("mask", mask if mask.dtype == bool else mask != 0)
    if is_masked(image):
        hidden = as_frames(np.ma.getmaskarray(image), channel_axis)
        bad = hidden if bad is None else hidden | bad
    if is_map(sigma):
        sigmas, sigma = like_frames("sigma", library.asarray(sigma)), None
        if sigmas.dtype.kind not in "iuf":
            raise ParameterTypeError.about("sigma", f"must hold numbers, got dtype {sigmas.dtype}")
    return Inputs(Layers(frames, bad, sigmas), Hints.of(sigma, impulses, frames.shape[-3]))
