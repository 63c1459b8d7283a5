"""What a picture's axes are: from the names in its file, or from the user."""

from collections.abc import Sequence
from dataclasses import replace

from fastlr.common.errors import ParameterError
from fastlr.io.picture import Picture, describe_shape, unlabelled_axes

_SHORTEST_ROW = 16  # in an unlabelled stack, a shorter last axis may be channels
_NAMES = {
    "X": "x lon longitude",
    "Y": "y lat latitude",
    "Z": "z",
    "T": "t time",
    "C": "c ch channel channels band bands",
    "S": "s rgb",
}
_LETTERS = {name: letter for letter, names in _NAMES.items() for name in names.split()}


def axes_named(names: Sequence[object], dimensions: int) -> str:
    """The letters for a file's names. Where none is Y or X, the last two unknown axes are."""
    axes = "".join(_LETTERS.get(str(name).lower(), "Q") for name in names)
    if "Y" not in axes and "X" not in axes:
        axes = axes[::-1].replace("Q", "X", 1).replace("Q", "Y", 1)[::-1]
    return axes if are_sound(axes, dimensions) else unlabelled_axes(dimensions)


def are_sound(axes: str, dimensions: int) -> bool:
    has_frame = axes.count("Y") == axes.count("X") == 1
    return len(axes) == dimensions and has_frame and max(map(axes.count, "SC")) <= 1


def check_axes(axes: str, shape: tuple[int, ...]) -> None:
    if not (axes.isascii() and axes.isalpha() and axes.isupper() and are_sound(axes, len(shape))):
        raise ParameterError(
            "{axes} needs a capital letter for each axis of {shape}, with one Y and one X, and at "
            "most one C and one S; got {given!r}",
            shape=describe_shape(shape),
            given=axes,
        )


def with_axes(picture: Picture, axes: str) -> Picture:
    """The picture with the letters that the user gives."""
    check_axes(axes, picture.shape)
    own = picture.axes
    if not _is_unlabelled(picture) and any(axes.index(name) != own.index(name) for name in "YX"):
        raise ParameterError("its axes are {own}, and {axes} cannot move Y or X", own=own)
    if "S" in own and axes.find("S") != own.index("S"):
        picture = replace(picture, colour="grey", alpha=(), premultiplied=False)
    renamed = dict(zip(own, axes, strict=True))
    spacing = {renamed[name]: step for name, step in picture.tags.spacing.items()}
    names = picture.tags.channel_names if own.find("C") == axes.find("C") else ()
    tags = replace(picture.tags, spacing=spacing, channel_names=names)
    return replace(picture.relabelled(axes), tags=tags)


def with_channels(picture: Picture, channel_axis: int | None) -> Picture:
    """The picture with S at `channel_axis`. Without one, ambiguous axes are refused."""
    shape, axes = picture.shape, picture.axes
    if channel_axis is None:
        if picture.alpha_may_be_frame:
            raise ParameterError(
                "its four planes may be frames or RGBA, which tifffile saves alike: pass "
                "{axes:{frames}} for frames, or {axes:{own}} for RGBA",
                frames=axes.replace("S", "Q"),
                own=axes,
            )
        if _is_unlabelled(picture) and shape[-1] < _SHORTEST_ROW:
            raise ParameterError(
                "the last axis of its shape, {shape}, may be channels: pass {channel_axis:-1} if "
                "so, and {axes:{own}} if not",
                shape=describe_shape(shape),
                own=axes,
            )
        return picture
    if len(shape) > 2 and -len(shape) <= channel_axis < len(shape):
        axis = channel_axis % len(shape)
        if _is_unlabelled(picture):
            rest = unlabelled_axes(len(shape) - 1)
            return picture.relabelled(rest[:axis] + "S" + rest[axis:])
        if axes[axis] == "S":
            return picture
        if axes[axis] not in "YX" and "S" not in axes:
            return picture.relabelled(axes[:axis] + "S" + axes[axis + 1 :])
    raise ParameterError(
        "{channel_axis:{axis}} does not fit its shape, {shape} ({own})",
        axis=channel_axis,
        shape=describe_shape(shape),
        own=axes,
    )


def _is_unlabelled(picture: Picture) -> bool:
    return len(picture.shape) > 2 and picture.axes == unlabelled_axes(len(picture.shape))
