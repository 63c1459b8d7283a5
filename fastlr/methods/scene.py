"""What the pipeline hands to a method."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Scene:
    """Part of an image or stack, centred and scaled so that its noise is about 1.

    Attributes
    ----------
    planes : ndarray, shape (frames, channels, height, width)
        Finite, C-contiguous, and at most about 1e6 in size. Impulses still hold their values.
    missing : ndarray of bool, same shape, or None
        Impulses, masked pixels and what was NaN. Methods fill these in.
    sigma : float
        The standard deviation of the noise in `planes`: 1, or less (down to 0) where the image
        is so clean that the scale came from its contrast.
    sigma_255 : float
        The same noise if the image's range were 0..255, for the papers' tables.
    mixing : ndarray, shape (channels, channels), or None
        Orthonormal rows that decorrelate the channels, the strongest component first.
        None means that the channels are unrelated.
    correlation : ndarray, shape (channels, 2 * lag + 1, 2 * lag + 1), or None
        The autocovariance of the noise in each component (after `mixing`). None means white.
    traits : ndarray, shape (channels, traits), or None
        What each component is like as a whole; see `fastlr.methods.traits`.
    is_counted, has_outliers : bool
        Whether the noise is that of photons, and whether outliers are common enough that some
        will have been missed.
    """

    planes: NDArray[np.float32]
    missing: NDArray[np.bool_] | None = None
    sigma: float = 1.0
    sigma_255: float = 25.0
    mixing: NDArray[np.float32] | None = None
    correlation: NDArray[np.float32] | None = None
    traits: NDArray[np.float32] | None = None
    is_counted: bool = False
    has_outliers: bool = False


def _ignore(share: float) -> None:
    """The progress callback of a run that nobody watches."""


@dataclass(frozen=True)
class Run:
    """The threads that a method may use, and where it reports each share of its work (sum 1)."""

    threads: int = 1
    advance: Callable[[float], None] = _ignore

    def part(self, weight: float) -> "Run":
        """The run for a step that is `weight` of this one."""
        return Run(self.threads, lambda share: self.advance(share * weight))
