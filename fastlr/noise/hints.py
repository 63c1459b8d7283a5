"""What a user knows of the noise, checked once."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastlr.common.errors import ParameterError, ParameterTypeError
from fastlr.noise.model import NoiseModel


@dataclass(frozen=True)
class Hints:
    """The arguments `sigma` and `impulses`. A map of sigma travels with the pixels instead.

    Attributes
    ----------
    levels
        Each channel's standard deviation, if the user gave it.
    impulses
        Whether there are any, or None to find out.
    model
        All of the noise, which leaves nothing to estimate.
    is_raw
        Whether the image is known to be a sensor's own colour mosaic.
    """

    levels: tuple[float, ...] | None = None
    impulses: bool | None = None
    model: NoiseModel | None = None
    is_raw: bool = False

    @classmethod
    def of(cls, sigma: Any, impulses: Any, channels: int) -> "Hints":
        if isinstance(impulses, bool | np.bool_):
            hints = cls(impulses=bool(impulses))
        elif isinstance(impulses, str) and impulses == "auto":
            hints = cls()
        else:
            raise ParameterError.about(
                "impulses", f"must be 'auto', True or False, got {impulses!r}"
            )
        if sigma is None:
            return hints
        if not isinstance(sigma, NoiseModel):
            return replace(hints, levels=_levels(sigma, channels))
        if len(sigma.channels) != channels:
            raise ParameterError(
                "the noise model has {theirs} channels and the image has {ours}: "
                "check {channel_axis}",
                theirs=len(sigma.channels), ours=channels,
            )  # fmt: skip
        return replace(hints, model=sigma.without_impulses() if hints.impulses is False else sigma)


def _levels(sigma: Any, channels: int) -> tuple[float, ...]:
    levels = np.asarray(sigma)
    if levels.dtype.kind not in "iuf":
        raise ParameterTypeError.about(
            "sigma",
            f"must be a number, one for each channel, a map, a NoiseModel or None, got {sigma!r}",
        )
    if levels.shape not in ((), (1,), (channels,)):
        raise ParameterError.about(
            "sigma",
            f"must be one number or one for each of {channels} channels, got shape {levels.shape}",
        )
    if not np.all((levels >= 0) & (levels < np.inf)):
        raise ParameterError.about(
            "sigma",
            f"must be a finite standard deviation, 0 or more, or None to estimate it; "
            f"got {sigma!r}",
        )
    return tuple(float(level) for level in np.broadcast_to(levels, channels))
