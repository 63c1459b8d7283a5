"""The description of an image's noise, which holds every decision that is not local."""

import functools
import math
from dataclasses import asdict, dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastlr.noise import file

Pairs: TypeAlias = tuple[tuple[float, float], ...]
# Parts of a noise: (variance, correlation length down, the same across), in pixels.
# A negative variance takes away from the others, as sharpening and CT's ramp filter do.
Spectrum: TypeAlias = tuple[tuple[float, float, float], ...]

_SUMMARY = "sigma", "impulse_density"
_IMPULSE_FIELDS = (
    "impulse_values",
    "outlier_density",
    "outlier_wings",
    "outlier_height",
    "spot_sign",
    "spot_width",
)


@dataclass(frozen=True)
class ChannelNoise:
    """The noise of one channel, in the image's units.

    Attributes
    ----------
    sigma : float
        Standard deviation; its root mean square over the image if it depends on the signal.
    centre, span : float
        A typical value, and the range of the values without noise or impulses.
    step : float
        The distance between neighbouring values: one count, or one photon.
    curve : tuple of (level, sigma)
        Empty, or the noise at some levels. The variance is linear between them.
    gain : float
        For Poisson-Gaussian noise, the slope of the variance; else 0. It is negative if the values
        fall as the light rises.
    floor, ceiling : (level, sigma) or None
        Where the noise is clipped, and how much of it there is to clip.
    exact_values : tuple of float
        Values that may be drawn without noise, as borders, text and burnt-out areas are.
    impulse_values : tuple of (value, density)
        Salt, pepper and other impulses of one exact value.
    outlier_density : float
        The share of the pixels that are impulses of any other value.
    outlier_wings : float
        An outlier's neighbours rise by less than this share of its height; 0 keeps all outliers.
    outlier_height : float
        In a picture that has dots of its own, how many sigma an outlier must stand out; else 0.
    spot_sign : int
        1 or -1 if radiation also leaves bright or dark spots of several pixels; else 0.
    spot_width : float
        A spot's pixels have neighbours of less than this share of their height.
    ordinary : (low, high) or None
        Values that are never taken for outliers, or for drawn.
    fill_values : tuple of float
        Values that stand for no data, such as flags and borders. They stay, and do not spread.
    field : tuple of tuple of float
        Empty, or a factor for sigma on an even grid of (row, column) from corner to corner.
    is_developed : bool
        Whether a tone curve has bent the noise, so that the true level is its median, not its mean.
    is_mosaic : bool
        Whether the pixels lie under a 2×2 pattern of colour filters.
    """

    sigma: float
    centre: float = 0.0
    span: float = 0.0
    step: float = 0.0
    curve: Pairs = ()
    gain: float = 0.0
    floor: tuple[float, float] | None = None
    ceiling: tuple[float, float] | None = None
    exact_values: tuple[float, ...] = ()
    impulse_values: Pairs = ()
    outlier_density: float = 0.0
    outlier_wings: float = 0.0
    outlier_height: float = 0.0
    spot_sign: int = 0
    spot_width: float = 0.0
    ordinary: tuple[float, float] | None = None
    fill_values: tuple[float, ...] = ()
    field: tuple[tuple[float, ...], ...] = ()
    is_developed: bool = False
    is_mosaic: bool = False

    def without_noise(self) -> "ChannelNoise":
        return replace(self, sigma=0.0, curve=(), gain=0.0, field=(), floor=None, ceiling=None)

    def scaled(self, factor: float) -> "ChannelNoise":
        """With `factor` times the sigma at every level."""
        curve = tuple((level, sigma * factor) for level, sigma in self.curve)
        return replace(self, sigma=self.sigma * factor, curve=curve, gain=self.gain * factor**2)

    def with_impulses_of(self, other: "ChannelNoise") -> "ChannelNoise":
        return replace(self, **{name: getattr(other, name) for name in _IMPULSE_FIELDS})

    def within_range(self) -> "ChannelNoise":
        """No values that lie within `span` of each other have a sigma above half of it."""
        most = self.span / 2
        curve = self.curve if self.gain else tuple((x, min(s, most)) for x, s in self.curve)
        return replace(self, sigma=min(self.sigma, most), curve=curve)

    def is_ordinary(self, values: NDArray[Any]) -> bool:
        """Whether none of `values` may be taken for an outlier."""
        if not self.ordinary:
            return False
        return self.ordinary[0] <= float(values.min()) <= float(values.max()) <= self.ordinary[1]

    @property
    def offset(self) -> float:
        """The variance is ``gain * level + offset``, unless the curve is a free one."""
        level, sigma = self.curve[0] if self.gain else (0.0, self.sigma)
        return sigma * sigma - self.gain * level

    def sigma_at(self, level: float) -> float:
        """The noise's standard deviation where the signal is `level`."""
        if self.gain:
            knot, sigma = self.curve[0]
            above_zero = (level - knot + sigma / self.gain * sigma) * math.copysign(1, self.gain)
            return math.sqrt(abs(self.gain)) * math.sqrt(max(above_zero, 0))
        return float(np.interp(level, *np.transpose(self.curve))) if self.curve else self.sigma

    @property
    def impulse_density(self) -> float:
        return sum(density for _, density in self.impulse_values) + self.outlier_density


@dataclass(frozen=True)
class ChannelGroup:
    """Channels that show one scene and are denoised together, or one channel on its own.

    Attributes
    ----------
    channels : tuple of int
    mixing : tuple of tuple of float
        Orthonormal rows that turn the channels, each in units of its noise, into components.
    spectra : tuple
        Empty for independent white noise, else each component's `Spectrum`.
    """

    channels: tuple[int, ...]
    mixing: tuple[tuple[float, ...], ...] = ((1.0,),)
    spectra: tuple[Spectrum, ...] = ()

    @property
    def is_correlated(self) -> bool:
        return any(down or across for parts in self.spectra for _, down, across in parts)


@dataclass(frozen=True)
class NoiseModel:
    """What `estimate_noise` found. Pass it as `sigma` to treat other images alike.

    `sigma`, `gain` and `offset` are floats, or tuples with one for each channel. ``str(model)``
    describes it in a line.

    Attributes
    ----------
    channels, groups
        The noise of an image, or of most frames of a stack.
    frames : tuple of (int, NoiseModel)
        The frames that have other noise, by their number in C order.
    frame_shape : tuple of int
        The axes of frames that those numbers count. Any other stack gets the shared noise.
    """

    channels: tuple[ChannelNoise, ...]
    groups: tuple[ChannelGroup, ...]
    frames: tuple[tuple[int, "NoiseModel"], ...] = ()
    frame_shape: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        grouped = sorted(channel for group in self.groups for channel in group.channels)
        if grouped != list(range(len(self.channels))):
            raise ValueError("a noise model's groups must hold each of its channels once")
        if any(len(own.channels) != len(self.channels) for _, own in self.frames):
            raise ValueError("each frame's noise model must have the stack's channels")
        if any(channel.sigma < 0 for channel in self.channels):
            raise ValueError(f"a noise model's sigma must be 0 or more, got {self.sigma}")

    def of_frame(self, number: int) -> "NoiseModel":
        """The noise of one frame of the stack."""
        return self._by_frame.get(number, self)

    def for_stack(self, frame_shape: tuple[int, ...]) -> "NoiseModel":
        """The model for a stack with these axes of frames."""
        own, other = ([n for n in shape if n > 1] for shape in (self.frame_shape, frame_shape))
        return self if own == other else replace(self, frames=(), frame_shape=())

    def without_impulses(self) -> "NoiseModel":
        channels = tuple(channel.with_impulses_of(ChannelNoise(0.0)) for channel in self.channels)
        frames = tuple((number, own.without_impulses()) for number, own in self.frames)
        return replace(self, channels=channels, frames=frames)

    @functools.cached_property
    def _by_frame(self) -> dict[int, "NoiseModel"]:
        return dict(self.frames)

    @property
    def sigma(self) -> Any:
        """The noise's standard deviation, in the image's units."""
        return self._each("sigma")

    @property
    def gain(self) -> Any:
        """The slope in ``variance = gain * level + offset``; 0 unless the noise is Poisson's."""
        return self._each("gain")

    @property
    def offset(self) -> Any:
        """The constant in ``variance = gain * level + offset``."""
        return self._each("offset")

    @property
    def impulse_density(self) -> float:
        """The share of the values that are impulses of any kind."""
        return self._mean("impulse_density")

    @property
    def outlier_density(self) -> float:
        """The part of `impulse_density` that has no fixed value, as hot pixels do."""
        return self._mean("outlier_density")

    @property
    def is_clipped(self) -> bool:
        """Whether the noise is cut off at black or white."""
        return any(channel.floor or channel.ceiling for channel in self.channels)

    @property
    def is_correlated(self) -> bool:
        """Whether neighbouring pixels share their noise."""
        return any(group.is_correlated for group in self.groups)

    def __str__(self) -> str:
        kind, size = "Gaussian", f"sigma {self._listed('sigma')}"
        if any(channel.gain > 0 for channel in self.channels):
            kind, size = "Poisson-Gaussian", f"{size} and gain {self._listed('gain')}"
        elif any(channel.curve for channel in self.channels):
            kind = "signal-dependent"
        words = ["clipped"] * self.is_clipped + ["correlated"] * self.is_correlated + [kind]
        shares = {
            "salt and pepper": self.impulse_density - self.outlier_density,
            "outliers": self.outlier_density,
        }
        if any(channel.field for channel in self.channels):
            size += " that varies across the frame"
        if any(channel.is_mosaic for channel in self.channels):
            size += " in a colour mosaic"
        found = [f"{100 * share:.2g}% {name}" for name, share in shares.items() if share > 1e-9]
        line = f"{' '.join(words)} noise of {size}, {' and '.join(found) or 'no impulses'}"
        if not self.frames:
            return line
        sigmas = [channel.sigma for _, own in self.frames for channel in own.channels]
        densest = max(own.impulse_density for _, own in self.frames)
        return (
            f"{line}; {len(self.frames)} of {math.prod(self.frame_shape)} frames have their own, "
            f"of sigma {min(sigmas):.3g} to {max(sigmas):.3g} "
            f"with up to {100 * densest:.2g}% impulses"
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain data for `json.dump`."""
        summary = {name: getattr(self, name) for name in _SUMMARY}
        return {"format": file.FORMAT, "version": file.VERSION, **summary, **asdict(self)}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "NoiseModel":
        """The model that `to_dict` described."""
        try:
            model = _model(file.upgraded(data))
            for name in _SUMMARY:
                if not file.is_stated(data[name], getattr(model, name)):
                    raise ValueError(f"the model's {name} is not that of its channels: edit both")
        except (KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"this is not what NoiseModel.to_dict wrote: {error!r}") from error
        return model

    def _each(self, name: str) -> Any:
        values = tuple(getattr(channel, name) for channel in self.channels)
        return values if len(values) > 1 else values[0]

    def _mean(self, name: str) -> float:
        return float(sum(getattr(channel, name) for channel in self.channels) / len(self.channels))

    def _listed(self, name: str) -> str:
        values = [getattr(channel, name) for channel in self.channels]
        if len(values) > 4:
            return f"{min(values):.3g} to {max(values):.3g}"
        return "/".join(f"{value:.3g}" for value in values)


def _model(data: dict[str, Any]) -> NoiseModel:
    numbers = file.frame_numbers([number for number, _ in data["frames"]])
    return NoiseModel(
        tuple(ChannelNoise(**file.channel_fields(channel)) for channel in data["channels"]),
        tuple(ChannelGroup(**file.group_fields(group)) for group in data["groups"]),
        tuple(zip(numbers, (_model(own) for _, own in data["frames"]), strict=True)),
        file.frame_numbers(data["frame_shape"]),
    )
