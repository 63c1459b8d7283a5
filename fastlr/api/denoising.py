"""`denoise`: checks a call, and hands it to the executor for its kind of array."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from fastlr.api.inputs import Impulses, Sigma, checked_inputs, is_lazy
from fastlr.api.joint_axis import JointAxis, checked_joint
from fastlr.api.labelled import relabelled, unlabelled
from fastlr.common.arrays import as_frames, is_masked, result_dtype
from fastlr.common.progress import progress_bar
from fastlr.kernels.simd.parallel import thread_count
from fastlr.methods.choice import choose
from fastlr.methods.scene import Run
from fastlr.pipeline.memory import fill_whole
from fastlr.pipeline.restoration import Treatment


def denoise(
    image: ArrayLike,
    sigma: Sigma = None,
    *,
    method: str = "osc",
    preset: str = "balanced",
    impulses: Impulses = "auto",
    mask: ArrayLike | None = None,
    channel_axis: int | str | None = None,
    dtype: DTypeLike | None = None,
    workers: int | None = None,
    progress: bool | Callable[[float], None] = False,
    config: Any = None,
    joint_axis: JointAxis = "auto",
    strength: float = 1.0,
    grain: float = 0.0,
) -> Any:
    """Remove noise from an image or a stack of images.

    Parameters
    ----------
    image : array_like
        Integers or floats in any units. The last two axes, `channel_axis` aside, are rows and
        columns, and any others are frames. NaN, infinity and what a masked array hides count as
        missing and stay as they are. A dask array gives a lazy one, and a DataArray a DataArray.
    sigma : float, array_like or NoiseModel, optional
        The standard deviation of white noise in the image's own units: one number, one for each
        channel, or a map with the shape of a frame or of the image.
        Or what `estimate_noise` returned. By default the noise is estimated.
    method : {"osc", "bigamp", "wnnm", "nnm", "admm", "mc-bigamp"}
        The last four are for comparisons, and have only their published form.
    preset : {"fast", "balanced", "best", "paper"}
        Time against quality, or the algorithm as published.
    impulses : "auto" or bool
        Whether there are impulses, such as salt and pepper or hot pixels.
    mask : array_like of bool, optional
        True on pixels that are known to be bad, which are filled in. It has the shape of the image
        or of one frame.
    channel_axis : int, optional
        The axis of colours or channels. For a DataArray, also the name of a dimension.
    dtype : dtype, optional
        Of the result; by default the image's. Integers are saturated and rounded.
    workers : int, optional
        The number of threads; by default all. It does not change the result.
    progress : bool or callable
        True shows a bar. A callable is told each share of the work that is done; they sum to 1.
    config : optional
        The method's parameters, such as `OscConfig`.
    joint_axis : "auto", int or None
        The axis of frames whose neighbours are denoised together, as in a video, time-lapse or
        volume. For a DataArray, also the name of a dimension. "auto" takes the one along which
        they share most content, if any. None treats each frame alone.
    strength : float
        Multiplies the noise, estimated or given: above 1 smooths more. From 0 to 100.
    grain : float
        The share of the removed noise, from 0 to 1, that is put back. Impulses never are.

    Returns
    -------
    ndarray
        A new array with the image's shape and units.

    Examples
    --------
    >>> noisy = np.random.default_rng(0).normal(100, 10, (64, 64))
    >>> bool(denoise(noisy).std() < 2)
    True
    """
    chosen, threads = choose(method, preset, config), thread_count(workers)
    pixels, sigma, mask, axis = unlabelled(image, sigma, mask, channel_axis)
    layers, hints = checked_inputs(pixels, sigma, impulses, mask, axis, is_lazy(pixels))
    dtype, margin = result_dtype(layers.values.dtype, dtype), chosen.algorithm.margin
    treatment = Treatment(chosen, dtype, strength, grain, hints.impulses)
    joint = checked_joint(image, chosen.checked_joint_axis(joint_axis), axis)
    if is_lazy(pixels):
        from fastlr.pipeline.lazy import filled

        frames = filled(layers, hints, joint, margin, treatment, treatment.dtype)
        result = frames[..., 0, :, :] if axis is None else np.moveaxis(frames, -3, axis)
        return relabelled(result.rechunk(pixels.chunks), image)

    result = np.empty(np.shape(pixels), treatment.dtype)
    with progress_bar("denoising", bool(progress) and not callable(progress)) as shown:
        run = Run(threads, progress if callable(progress) else shown)
        fill_whole(as_frames(result, axis), layers, hints, joint, margin, treatment, run)
    if is_masked(pixels):
        hidden = np.ma.getmaskarray(pixels).copy()
        np.copyto(result, pixels.data, "unsafe", where=hidden)
        result = np.ma.masked_array(result, hidden)
    return relabelled(result, image)
