"""The noise that each frame has alone, and the noise that it shares with the next.

Both are measured in the fine cosine frequencies of 8×8 blocks. The coarse frequencies, whose noise
is independent of those, pick the blocks in which the scene adds least.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from fastlr.noise.model import Spectrum
from fastlr.noise.spectrum import LAGS, falloff
from fastlr.transforms.neighbourhoods import Floats, Mask

_SIDE = 8
_FREQUENCY = np.add.outer(np.arange(_SIDE), np.arange(_SIDE)).ravel()
_NOISE_IN_BAND = 0.3  # the fine frequencies are the highest that hold this share of the noise
_QUIET, _QUIETEST = 0.2, 0.04  # shares of the blocks that are measured
_LOUD = 0.7  # share of the blocks, and of the pairs, that differ less than a loud one
_FEWEST_BLOCKS = 20  # that are measured: a standard error of 7% in a variance
_REPEAT = 0.25  # of the change between other frames
_DOUBT = 3.0  # standard errors
_MOST_PIXELS = 256 * 256  # of a frame


class Split(NamedTuple):
    """Variances, in units of the noise that the model expects."""

    own: float  # with what moves
    common: float  # with fine texture that does not
    pattern: float  # the part of `common` that is everywhere, unlike texture
    error: float  # the standard error of `own`
    has_repeats: bool  # whether some pairs differ far less than others
    coarse: float  # `own` at the coarse frequencies of all blocks
    most: float  # `own` in the louder blocks of the louder pairs, which bounds it everywhere

    @property
    def shared(self) -> float:
        """The share of the expected noise that differences lack and that frames have in common."""
        # If texture hides what they share, a quiet place may only be one with less noise.
        own = self.own if self.pattern < 1 else max(self.own, self.most)
        fine = max(min(1 - own, self.pattern), 0.0)
        # A pattern that is smoother than each frame's own noise shows at coarse frequencies alone.
        return max(fine, min(self.own + fine, 1) - self.coarse - _DOUBT * self.error)


def pair_blocks(pair: Floats, ignored: Mask) -> Floats:
    """The coefficients of two planes, as (2, blocks, 64), but for drawn or blank blocks."""
    step = -(-pair[0].size // _MOST_PIXELS)
    blocks, is_whole = _blocks(pair, step), ~_blocks(ignored, step).any(axis=(0, 2, 3))
    is_whole &= (blocks != blocks[..., :1, :1]).any(axis=(2, 3)).all(axis=0)
    coefficients = scipy.fft.dctn(blocks[:, is_whole], axes=(2, 3), norm="ortho")
    return np.asarray(coefficients).reshape(2, -1, _SIDE**2)


def split_noise(pairs: Sequence[Floats], spectrum: Spectrum) -> Split | None:
    """Measure what `pair_blocks` gave for planes in units of their noise, if it is enough."""
    total = sum(pair.shape[1] for pair in pairs)
    count = min(max(int(_QUIET * total), _FEWEST_BLOCKS), total)
    if count < _FEWEST_BLOCKS // 4:
        return None
    a, b = np.concatenate(pairs, axis=1)
    expected = _variances(spectrum or ((1.0, 0.0, 0.0),))
    above = np.array([expected[least <= _FREQUENCY].sum() for least in range(2 * _SIDE)])
    is_fine = max(np.flatnonzero(above >= _NOISE_IN_BAND * above[0])[-1], 2) <= _FREQUENCY
    is_coarse = ~is_fine & (_FREQUENCY > 0)

    def ranked(change: Floats, products: Floats) -> Floats:
        order = np.argsort(np.square(change[:, is_coarse]).sum(axis=1), kind="stable")[:count]
        return np.asarray(products[:, is_fine].mean(axis=1)[order] / expected[is_fine].mean())

    changes = np.square(a - b) / 2
    own, common = ranked(a - b, changes), ranked(a + b, a * b)
    by_pair = np.split(changes[:, is_fine].mean(axis=1), np.cumsum([p.shape[1] for p in pairs]))
    floors, tops = np.transpose([np.quantile(e, [_QUIET, _LOUD]) for e in by_pair if len(e)])
    quietest = common[: max(int(count * _QUIETEST / _QUIET), _FEWEST_BLOCKS)]
    fall = common.mean() - quietest.mean()
    is_textured = fall > 2 * quietest.std() / len(quietest) ** 0.5  # then it falls as far again
    pattern = max(quietest.mean() - fall if is_textured else common.mean(), 0)
    return Split(
        float(own.mean()), float(common.mean()), float(pattern),
        float(own.std() / count**0.5), bool(min(floors) < _REPEAT * max(floors)),
        float(changes[:, is_coarse].mean() / expected[is_coarse].mean()),
        float(np.quantile(tops, _LOUD, method="higher") / expected[is_fine].mean()),
    )  # fmt: skip


def _blocks(pair: Floats | Mask, step: int) -> Floats:
    """Every `step`-th row of blocks, as (2, blocks, 8, 8)."""
    down, across = (side // _SIDE for side in pair.shape[1:])
    grid = pair[:, : down * _SIDE, : across * _SIDE].reshape(2, down, _SIDE, across, _SIDE)
    return grid[:, ::step].swapaxes(2, 3).reshape(2, -1, _SIDE, _SIDE)  # type: ignore[return-value]


def _variances(spectrum: Spectrum) -> Floats:
    """The noise in each coefficient of a block."""

    def along(length: float) -> Floats:
        return np.diag(
            scipy.fft.dctn(scipy.linalg.toeplitz(falloff(length)[LAGS >= 0]), norm="ortho")
        )

    parts = [v * np.outer(along(down), along(across)) for v, down, across in spectrum]
    return np.asarray(np.sum(parts, axis=0).ravel())
