"""Training and using OSC as published, with the model as a plain struct."""

import os
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

import fastlr
from fastlr.matlab.planes import as_stack, denoise_planes
from fastlr.matlab.values import (
    Struct,
    fields,
    integer,
    naming,
    number,
    options,
    padded,
    picture,
    translated,
)

_TRAINING = {
    "PatchSize": ("patch", integer, 2, 16),
    "Order": ("terms", integer, 1, 12),
    "Feedback": ("feedback", number, 0, 1),
}
_DENOISING = {"Feedback": "feedback", "Stride": "stride", "SearchRadius": "search_radius"}
_MODEL_FIELDS = "levels", "coefficients", "limits"
_SMALLEST_SIDE = 32


def osc_train(images: Any, sigma: float, *pairs: Any, **keywords: Any) -> Struct:
    """Fit OSC's odd polynomials to clean pictures (Deng et al., 2017, Algorithm 1).

    Parameters
    ----------
    images : array_like, or a list or cell array of them
        Each plane is a picture, of at least 32×32 pixels.
    sigma : float
        Standard deviation of the Gaussian noise to add, in the pictures' units.
    *pairs, **keywords
        ``PatchSize`` (6); ``Order`` (6), for the powers 1, 3, ..., 2·Order − 1; the ``Feedback``
        that `osc_denoise` will be given (0.1); and the ``Seed`` of the noise (0).

    Returns
    -------
    Struct
        The model for `osc_denoise`, with the fields of `fastlr.OscPaperModel`.
    """
    from fastlr.kernels.simd.parallel import thread_count
    from fastlr.methods.scene import Run
    from fastlr.training.paper import train_paper

    given = options(pairs, keywords, [*_TRAINING, "Seed"])
    settings: dict[str, Any] = {
        ours: check(given[name], name, least, greatest)
        for name, (ours, check, least, greatest) in _TRAINING.items()
        if name in given
    }
    rng = np.random.default_rng(integer(given.get("Seed", 0), "Seed"))
    sigma = number(sigma, "sigma")
    planes = _planes(images)
    span = max(float(np.ptp(plane)) for plane in planes)
    if not 0 < 1e-4 * span < sigma < span:
        raise ValueError(
            f"sigma must be in the pictures' units, between 0.0001 and 1 times their range of "
            f"{span:g}; got {sigma:g}"
        )
    clean = [((plane - plane.mean()) / sigma).astype(np.float32, order="C") for plane in planes]
    examples = [(x + rng.standard_normal(x.shape, np.float32), x) for x in clean]
    model = train_paper({255 * sigma / span: examples}, Run(thread_count(None)), **settings)
    return Struct({name: getattr(model, name) for name in _MODEL_FIELDS})


def osc_denoise(image: ArrayLike, sigma: float, *pairs: Any, **keywords: Any) -> NDArray[Any]:
    """OSC as published (Deng et al., 2017, Algorithm 2) on each plane.

    Parameters
    ----------
    image : array_like
        With Gaussian noise. The result has its size and class.
    sigma : float
        Standard deviation of the noise, in the image's units.
    *pairs, **keywords
        ``Model``, whose name may be left out if it comes first: from `osc_train`, or a model file;
        by default the shipped one. ``Feedback`` (0.1), ``Stride`` (3) and ``SearchRadius`` (15).
    """
    given = options(("Model",) * (len(pairs) % 2) + pairs, keywords, ["Model", *_DENOISING])
    model = as_model(given.Model) if "Model" in given else None
    if model and model.preset != "paper":
        raise ValueError(f"Model is for the preset {model.preset!r}: pass it to fastlr_denoise")
    with naming(_DENOISING):
        config = fastlr.OscPaperConfig(model, **translated(given, _DENOISING))
    image, sigma = picture(image, "the image"), number(sigma, "sigma")
    return denoise_planes(image, sigma, preset="paper", impulses=False, config=config)


def as_model(value: Any) -> Any:
    """The model in a file, or in a struct from `osc_train`."""
    if isinstance(value, str | os.PathLike):
        return fastlr.load_model(os.path.expanduser(value))
    if isinstance(value, fastlr.OscModel | fastlr.OscPaperModel):
        return value
    model = fields(value, "Model", _MODEL_FIELDS)
    if len(model) < len(_MODEL_FIELDS):
        raise ValueError("Model must come from osc_train, or name a file from `fastlr train`")
    levels = tuple(np.ravel(model.levels).astype(float).tolist())
    arrays = (np.asarray(model[name], np.float32) for name in _MODEL_FIELDS[1:])
    # loadmat may have squeezed out the axis of the levels.
    arrays = (a[None] if len(a) != len(levels) else a for a in arrays)
    coefficients, limits = (np.ascontiguousarray(padded(a, 4)) for a in arrays)
    return fastlr.OscPaperModel(levels, coefficients, limits)


def _planes(images: Any) -> list[NDArray[np.float64]]:
    if isinstance(images, np.ndarray) and images.dtype == object:
        images = list(images.ravel("F"))
    planes: list[NDArray[np.float64]] = []
    for image in images if isinstance(images, list | tuple) else [images]:
        stack = as_stack(picture(image, "images")).astype(np.float64)
        if min(stack.shape[-2:]) < _SMALLEST_SIDE or not np.isfinite(stack).all():
            raise ValueError(
                f"images must be finite, with at least {_SMALLEST_SIDE} rows and columns; one has "
                f"size {np.shape(image)}"
            )
        planes.extend(stack.reshape(-1, *stack.shape[-2:]))
    if not planes:
        raise ValueError("images holds no pictures")
    return planes
