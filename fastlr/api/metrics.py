"""Measures of how near an image is to a reference."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastlr.common.arrays import as_frames, full_scale, is_masked, real_array

_WINDOW = 11
_CHUNK = 1 << 18


def psnr(reference: ArrayLike, image: ArrayLike, *, data_range: float | None = None) -> float:
    """Peak signal-to-noise ratio in dB; infinite for equal images.

    Parameters
    ----------
    reference, image : array_like
        The clean image and the one to judge, in the same shape and units. Pixels that are masked
        in either are left out.
    data_range : float, optional
        The value of white. Needed unless `reference` has 8- or 16-bit integers or floats on 0..1.
    """
    from skimage.metrics import mean_squared_error  # slow to import

    reference, image, known, peak = _pair(reference, image, data_range)
    if known is not None:
        reference, image = reference[known], image[known]
    # In pieces, because scikit-image would copy both images whole.
    flags: Any = ["buffered", "external_loop"]
    pairs = np.nditer(
        [reference, image], flags, op_dtypes=[float] * 2, casting="same_kind", buffersize=_CHUNK
    )
    error = sum(a.size * mean_squared_error(a / peak, b / peak) for a, b in pairs) / image.size
    return -10 * math.log10(error) if error else math.inf


def ssim(
    reference: ArrayLike,
    image: ArrayLike,
    *,
    data_range: float | None = None,
    channel_axis: int | None = None,
) -> float:
    """Mean structural similarity (Wang et al., 2004), over all frames and channels.

    The window is an 11×11 Gaussian of standard deviation 1.5, and stays inside the image and
    clear of masked pixels.

    Parameters
    ----------
    reference, image : array_like
        The clean image and the one to judge, in the same shape and units.
    data_range : float, optional
        As for `psnr`.
    channel_axis : int, optional
        The axis of colours or channels.
    """
    from skimage.metrics import structural_similarity
    from skimage.morphology import erosion, footprint_rectangle

    reference, image, known, peak = _pair(reference, image, data_range)
    reference, image = as_frames(reference, channel_axis), as_frames(image, channel_axis)
    known = np.broadcast_to(True, image.shape) if known is None else as_frames(known, channel_axis)
    if min(image.shape[-2:]) < _WINDOW:
        raise ValueError(f"ssim needs at least 11×11 pixels, got {image.shape[-2:]}")
    window = footprint_rectangle((_WINDOW, _WINDOW), decomposition="separable")
    total, count = 0.0, 0
    for plane in np.ndindex(image.shape[:-2]):
        here = np.array(known[plane])
        x, y = (np.where(here, each[plane], 0) / np.float64(peak) for each in (reference, image))
        _, local = structural_similarity(
            x, y, data_range=1, gaussian_weights=True, use_sample_covariance=False, full=True
        )
        whole = erosion(here, window, mode="constant", cval=False)
        total, count = total + local[whole].sum(), count + int(whole.sum())
    if not count:
        raise ValueError("ssim needs 11×11 pixels of which none is masked")
    return float(total / count)


def _pair(
    reference: ArrayLike, image: ArrayLike, data_range: float | None
) -> tuple[NDArray[Any], NDArray[Any], NDArray[np.bool_] | None, float]:
    """Both as plain arrays, where neither is masked (None for everywhere), and the peak."""
    masks = [
        np.ma.getmaskarray(np.asanyarray(each)) for each in (reference, image) if is_masked(each)
    ]
    reference, image = real_array(reference, "reference"), real_array(image)
    if reference.shape != image.shape or not image.size:
        raise ValueError(
            f"the images must have one shape and not be empty, got {reference.shape}, {image.shape}"
        )
    known = ~(masks[0] | masks[-1]) if masks else None
    judged = [each if known is None else each[known] for each in (reference, image)]
    if not judged[0].size:
        raise ValueError("every pixel is masked in one image or the other")
    if not all(np.isfinite(each).all() for each in judged):
        raise ValueError("the images hold NaN or infinity: mask it with np.ma.masked_invalid")
    black, white = full_scale(judged[0], data_range)
    return reference, image, known, white - black
