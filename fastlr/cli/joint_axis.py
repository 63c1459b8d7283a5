"""`--joint-axis`: from an axis's name or number in a file to the pipeline, and back to words."""

from typing import Any

from fastlr.common.errors import ParameterError
from fastlr.pipeline.joining import Joint
from fastlr.pipeline.streaming import Findings, Stream

_WORDS = {"time": "T", "depth": "Z", "slice": "Z"}


def joint_for(stream: Stream, choice: int | str | None) -> Joint:
    """`choice` is "auto", None, an axis's number in the file, or its name."""
    picture, frames = stream.picture, stream.frame_axes
    frame_shape = [picture.shape[axis] for axis in frames]
    if choice is None or choice == "auto":
        return Joint.of(frame_shape, choice)
    if isinstance(choice, int):
        named = [axis for axis in frames if choice in (axis, axis - len(picture.shape))]
    else:
        letter = _WORDS.get(choice.lower(), choice.upper())
        named = [axis for axis in frames if picture.axes[axis] == letter]
    if len(named) != 1:
        raise ParameterError(
            "{joint_axis:{choice}} does not name one of its axes of frames, which are: {known}",
            choice=choice,
            known=", ".join(_name(stream, axis) for axis in frames) or "none",
        )
    return Joint.of(frame_shape, frames.index(named[0]))


def describe_joint(stream: Stream, found: Findings) -> tuple[str, dict[str, Any]]:
    """Which axis was taken, as words to append to a line and as part of a JSON record."""
    if found.axis is None:
        is_stack = any(stream.picture.shape[axis] > 1 for axis in stream.frame_axes)
        return "; each frame alone" * is_stack, {"joint_axis": None}
    axis = stream.frame_axes[found.axis]
    return f"; frames joined along axis {_name(stream, axis)}", {"joint_axis": axis}


def _name(stream: Stream, axis: int) -> str:
    letter = stream.picture.axes[axis]
    return str(axis) if letter == "Q" else f"{axis} ({letter})"
