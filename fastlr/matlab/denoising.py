"""`fastlr.denoise` with 'Name', value options."""

import json
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

import fastlr
from fastlr.io.formats.mat import CLASSES, axes_of
from fastlr.matlab.osc import as_model
from fastlr.matlab.planes import as_stack, from_stack
from fastlr.matlab.values import (
    Struct,
    fields,
    flag,
    integer,
    is_struct,
    naming,
    options,
    padded,
    picture,
    plain,
    results,
)

_OPTIONS = {
    "Sigma": "sigma",
    "Method": "method",
    "Preset": "preset",
    "Impulses": "impulses",
    "Mask": "mask",
    "ChannelAxis": "channel_axis",
    "JointAxis": "joint_axis",
    "Class": "dtype",
    "Strength": "strength",
    "Grain": "grain",
    "Workers": "workers",
    "Progress": "progress",
    "Model": "model",
    "Config": "config",
}


def fastlr_denoise(image: ArrayLike, *pairs: Any, nargout: int = 1, **keywords: Any) -> Any:
    """Remove noise from an image or a stack, as `fastlr.denoise` does.

    Parameters
    ----------
    image : array_like, shape (rows, columns, ...)
        A third axis of 3 is colour. Any other below 16 holds separate images, each with its own
        noise. Longer and further axes are frames, which share one estimate of the noise.
    *pairs, **keywords
        A first value without a name is ``Sigma``.
        ``Sigma`` (a number or a map in the image's units, or another call's noise), ``Method``,
        ``Preset``, ``Impulses``, ``Mask``, ``Strength``, ``Grain``, ``Workers`` and ``Progress``,
        as in `fastlr.denoise`.
        ``ChannelAxis`` counts from 1, and 0 makes every plane a frame. ``JointAxis`` is
        ``"auto"``, an axis of frames counted from 1, or 0 for each frame alone. ``Class`` is the
        result's, such as ``"double"``. ``Model`` is a model file or comes from `osc_train`.
        ``Config`` is a struct with any fields of the method's config.
    nargout : {1, 2}
        2 also returns the noise that was found, as a struct.
    """
    if len(pairs) % 2 and not isinstance(plain(pairs[0]), str):
        pairs = ("Sigma", *pairs)
    image, given = picture(image, "the image"), options(pairs, keywords, _OPTIONS)
    axis, is_apart = _channel_axis(image.shape, given)
    stack, mask = as_stack(image, axis), _mask(given.get("Mask"), image.shape, axis)
    parts = range(stack.shape[-3] if is_apart else 1)
    cuts = [np.s_[..., c : c + 1, :, :] if is_apart else np.s_[...] for c in parts]
    impulses = given.get("Impulses", "auto")
    impulses = impulses if isinstance(impulses, str) else flag(impulses, "Impulses")
    denoised, models = [], []
    with naming(_OPTIONS):
        chosen, method = _chosen_method(given)
        chosen |= _run_options(given)
        joint_axis = method.checked_joint_axis(_joint_axis(image.ndim, axis, given))
        if is_map := _is_map(given.get("Sigma"), image.shape):
            whole = _like_image(padded(given.Sigma, image.ndim), "Sigma", image.shape, axis)
        sigmas = [whole[cut] for cut in cuts] if is_map else _sigmas(given.get("Sigma"), len(cuts))
        for cut, sigma in zip(cuts, sigmas, strict=True):
            hints: dict[str, Any] = {"impulses": impulses, "channel_axis": -3}
            hints["mask"] = None if mask is None else mask[cut]
            hints["joint_axis"] = joint_axis
            if nargout != 1:
                models.append(fastlr.estimate_noise(stack[cut], sigma=sigma, **hints))
                sigma = sigma if is_map else models[-1]
            denoised.append(fastlr.denoise(stack[cut], sigma, **hints, **chosen))
    stack = np.concatenate(denoised, -3) if is_apart else denoised[0]
    return results(nargout, from_stack(stack, image.shape, axis), models and _described(models))


def _channel_axis(shape: tuple[int, ...], given: Struct) -> tuple[int | None, bool]:
    """The axis of the channels, from 0, and whether each is denoised on its own."""
    if "ChannelAxis" not in given:
        third = axes_of(shape)[2:3]
        return (2 if third in ("S", "C") else None), third == "C"
    axis = integer(given.ChannelAxis, "ChannelAxis", 0, max(len(shape), 3))
    if axis in (1, 2):
        raise ValueError("axes 1 and 2 are the image: ChannelAxis must be 3 or more, or 0 for none")
    return (axis - 1 if axis else None), False


def _joint_axis(dimensions: int, channel_axis: int | None, given: Struct) -> int | str | None:
    """The library's `joint_axis`, for the array that `as_stack` gives."""
    value = given.get("JointAxis", "auto")
    if isinstance(value, str) and value == "auto":
        return value
    axis = integer(value, "JointAxis", 0, max(dimensions, 3)) - 1
    frames = [each for each in range(2, dimensions) if each != channel_axis]
    if axis >= 0 and axis not in frames:
        raise ValueError(
            f"JointAxis must be 'auto', 0 or an axis of frames, and axis {axis + 1} is none. "
            "ChannelAxis 0 makes every plane a frame"
        )
    return frames.index(axis) if axis >= 0 else None


def _mask(mask: Any, shape: tuple[int, ...], axis: int | None) -> NDArray[np.bool_] | None:
    if mask is None:
        return None
    bad = padded(mask, len(shape))
    if bad.dtype.kind not in "biuf" or (bad.dtype.kind == "f" and not np.isin(bad, (0, 1)).all()):
        raise TypeError("Mask must be logical, and true on bad pixels")
    return _like_image(bad != 0, "Mask", shape, axis)


def _like_image(
    array: NDArray[Any], name: str, shape: tuple[int, ...], axis: int | None
) -> NDArray[Any]:
    """An array of the image's size, or of one plane's, laid out as its stack is."""
    pairs = zip(array.shape, shape, strict=False)
    if (
        array.ndim > len(shape)
        or array.shape[:2] != shape[:2]
        or any(m not in (1, n) for m, n in pairs)
    ):
        raise ValueError(f"{name} must have the size {shape} or {shape[:2]}, got {array.shape}")
    return as_stack(np.broadcast_to(array, shape), axis)


def _is_map(sigma: Any, shape: tuple[int, ...]) -> bool:
    """A row or column of numbers is one for each channel, unless the image is as thin."""
    sides = np.shape(sigma)[:2]
    return len(sides) == 2 and not is_struct(sigma) and (min(sides) > 1 or sides == shape[:2])


def _sigmas(sigma: Any, count: int) -> list[Any]:
    """The library's `sigma` for each of `count` separate images."""
    if isinstance(sigma, fastlr.NoiseModel) or (np.size(sigma) == 1 and not is_struct(sigma)):
        return [sigma] * count
    if is_struct(sigma):
        text = fields(sigma, "Sigma").get("models")
        if not isinstance(text, str):
            raise ValueError("a struct for Sigma must be the second result of fastlr_denoise")
        each: list[Any] = [fastlr.NoiseModel.from_dict(model) for model in json.loads(text)]
    else:
        each = list(np.ravel(sigma)) if count > 1 else [np.ravel(sigma)]
    if len(each) not in (1, count):
        raise ValueError(f"Sigma is for {len(each)} separate images, and there are {count}")
    return each * (count // len(each))


def _chosen_method(given: Struct) -> tuple[dict[str, Any], Any]:
    from fastlr.methods.choice import choose_with_model, settable_fields, with_fields

    name, model = given.get("Method", "osc"), as_model(given.Model) if "Model" in given else None
    method = choose_with_model(name, given.get("Preset"), model)
    defaults = settable_fields(method)
    changes = {
        field: flag(value, f"Config.{field}") if isinstance(defaults[field], bool) else value
        for field, value in fields(given.get("Config"), "Config", defaults).items()
    }
    method = with_fields(method, changes)
    return {"method": name, "preset": method.preset, "config": method.config}, method


def _run_options(given: Struct) -> dict[str, Any]:
    if str(given.get("Class", "double")) not in CLASSES:
        raise ValueError(f"Class must be 'double', 'single', 'uint8' or such, got {given.Class!r}")
    return {
        "dtype": CLASSES.get(given.get("Class", "")),
        "strength": given.get("Strength", 1.0),
        "grain": given.get("Grain", 0.0),
        "workers": given.get("Workers"),
        "progress": flag(given.get("Progress", False), "Progress"),
    }


def _described(models: list[Any]) -> Struct:
    return Struct(
        sigma=np.hstack([model.sigma for model in models]),
        impulse_density=float(np.mean([model.impulse_density for model in models])),
        description="; ".join(map(str, models)),
        models=json.dumps([model.to_dict() for model in models]),
    )
