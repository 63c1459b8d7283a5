"""From a user's `joint_axis` to the axes of frames that the pipeline may join."""

from typing import Any, TypeAlias

import numpy as np

from fastlr.api.labelled import axis_number
from fastlr.common.errors import ParameterError, ParameterTypeError
from fastlr.pipeline.joining import Joint

JointAxis: TypeAlias = int | str | None


def checked_joint(image: Any, joint_axis: JointAxis, channel_axis: int | None) -> Joint:
    """`image` is as the user gave it, and its shape and `channel_axis` are known to be sound."""
    shape = np.shape(image)
    channels = None if channel_axis is None else channel_axis % len(shape)
    frames = [axis for axis in range(len(shape)) if axis != channels][:-2]
    frame_shape = [shape[axis] for axis in frames]
    if joint_axis is None or (isinstance(joint_axis, str) and joint_axis == "auto"):
        return Joint.of(frame_shape, joint_axis)
    axis = axis_number(image, "joint_axis", joint_axis) if hasattr(image, "dims") else joint_axis
    if isinstance(axis, bool) or not isinstance(axis, int | np.integer):
        raise ParameterTypeError.about(
            "joint_axis", f"must be 'auto', the number of an axis or None, got {joint_axis!r}"
        )
    if not -len(shape) <= axis < len(shape) or axis % len(shape) not in frames:
        raise ParameterError(
            "{joint_axis:{axis!r}} is not an axis of frames: shape {shape} has {known}",
            axis=joint_axis, shape=shape, known=" and ".join(map(str, frames)) or "none",
        )  # fmt: skip
    return Joint.of(frame_shape, frames.index(int(axis) % len(shape)))
