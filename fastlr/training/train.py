"""`train_osc`: either form of OSC, fitted to a user's own pictures."""

import math
import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastlr.api.denoising import denoise
from fastlr.api.estimation import estimate_noise
from fastlr.api.joint_axis import JointAxis
from fastlr.api.metrics import psnr
from fastlr.common.arrays import as_frames, real_array
from fastlr.common.progress import progress_bar
from fastlr.kernels.simd.parallel import thread_count
from fastlr.methods import osc_paper_model
from fastlr.methods.choice import choose
from fastlr.methods.osc.model import OscModel, shipped_model
from fastlr.methods.osc_paper_model import OscPaperConfig, OscPaperModel
from fastlr.methods.scene import Run
from fastlr.training.descent import descend
from fastlr.training.examples import Example, Pair, examples_of, mosaics_of
from fastlr.training.mosaic import CROP
from fastlr.training.paper import train_paper
from fastlr.training.user_stacks import Series, series_in, with_stack_stages

_HELD_OUT_ROWS = 32  # at least; otherwise a fifth of each picture
_USUAL_NOISE = 0.04, 0.1, 0.2  # of a picture's range
_RATE = 0.001


def train_osc(
    images: ArrayLike | Iterable[ArrayLike],
    *,
    noisy: ArrayLike | Iterable[ArrayLike] | None = None,
    sigma: float | Sequence[float] | None = None,
    preset: str = "balanced",
    channel_axis: int | None = None,
    joint_axis: JointAxis = "auto",
    steps: int = 400,
    workers: int | None = None,
    progress: bool = False,
    rng: int | np.random.Generator | None = 0,
) -> OscModel | OscPaperModel:
    """Fit OSC to your own pictures by least squares.

    The bottom fifth of each picture is held out, and gives the model's `score`. If the shipped
    model scores higher there, that one is returned, with a warning.

    Parameters
    ----------
    images : array_like, or a list of them
        Clean pictures or stacks, each of at least 112 rows and 80 columns.
    noisy : array_like, or a list of them, optional
        The same pictures with their real noise, in the same units. Without them, Gaussian noise
        is added, and the model also keeps practising on impulses.
    sigma : float or sequence of float, optional
        The noise levels to add, in the pictures' units; by default 4%, 10% and 20% of each
        picture's range. With `noisy`, their one level; by default it is estimated.
    preset : {"fast", "balanced", "best", "paper"}
        The first three refine all stages of the shipped model together. ``"paper"`` solves for
        the published form's polynomials afresh (Algorithm 1 of Deng et al., 2017).
    channel_axis : int, optional
        As in `denoise`.
    joint_axis : "auto", int or None
        As in `denoise`. Where frames are joined, the stages for stacks are refined too, and kept
        if they beat the shipped ones. A model that saw no such stack treats each frame alone.
    steps : int
        Gradient steps, each on four 80×80 crops, and as many on stacks. ``"paper"`` needs none.
    workers : int, optional
        Threads to use; by default, all. The model does not depend on it.
    progress : bool
        Show a progress bar.
    rng : int or numpy.random.Generator, optional
        Seed of the crops and of the added noise.

    Returns
    -------
    OscModel or OscPaperModel
        Use it as ``denoise(image, preset=model.preset, config=model.config)``, and keep it with
        ``model.save(path)`` and `load_model`.
    """
    method, threads, rng = choose("osc", preset), thread_count(workers), np.random.default_rng(rng)
    if isinstance(steps, bool) or not isinstance(steps, int | np.integer) or steps < 1:
        raise ValueError(f"steps must be a positive integer, got {steps!r}")
    joint_axis, images = method.checked_joint_axis(joint_axis), _listed(images)
    noisy = None if noisy is None else _listed(noisy)
    clean = _frames(images, channel_axis, "images")
    if noisy is None:
        if blank := sum(not _span(frame) for frame in clean):
            if blank == len(clean):
                raise ValueError("every picture is constant, so there is nothing to learn from")
            warnings.warn(f"passed over {blank} blank picture(s)", stacklevel=2)
            clean = [frame for frame in clean if _span(frame)]
        pairs = [pair for frame in clean for pair in _with_added_noise(frame, sigma, rng)]
    else:
        pairs = _with_real_noise(clean, _frames(noisy, channel_axis, "noisy"), sigma)
    cuts = [_first_held_out(pair.clean) for pair in pairs]
    held_out = [pair.rows(slice(cut, None)) for pair, cut in zip(pairs, cuts, strict=True)]
    examples = [
        example
        for pair, cut in zip(pairs, cuts, strict=True)
        for example in examples_of(pair.rows(slice(cut)), method)
    ]
    if not examples:
        raise ValueError("the pictures hold no noise to learn from: pass a larger sigma")

    series = _series(images, noisy, sigma, channel_axis, joint_axis, rng)
    model: OscModel | OscPaperModel
    with progress_bar("training", progress) as advance:
        run = Run(threads, advance)
        if isinstance(method.config, OscPaperConfig):
            model = train_paper(_by_level(examples), run)
        else:
            mosaics = mosaics_of(examples, noisy is None, rng)
            run = run.part(0.5 if series else 1)
            model = descend(shipped_model(preset), mosaics, steps, _RATE, run)
            if series:
                model = with_stack_stages(model, series, noisy is None, steps, rng, run)

    score, shipped = (_score(held_out, preset, config, threads) for config in (model.config, None))
    if score < shipped:
        warnings.warn(
            f"the trained model scores {score:.2f} dB on the held-out crops, and the shipped one "
            f"{shipped:.2f} dB, so the shipped one is kept: train on more pictures",
            stacklevel=2,
        )
        if isinstance(model, OscModel):
            model = replace(model, stages=shipped_model(preset).stages)
        else:
            model = osc_paper_model.shipped_model()
    return replace(model, score=max(score, shipped))


def _listed(images: Any) -> list[Any]:
    return [images] if hasattr(images, "shape") else list(images)


def _first_held_out(picture: NDArray[Any]) -> int:
    """A row, counted from the end."""
    return -max(int(picture.shape[-2]) // 5, _HELD_OUT_ROWS)


def _series(
    images: Any, noisy: Any, sigma: Any, channel_axis: int | None, joint_axis: JointAxis,
    rng: np.random.Generator,
) -> list[tuple[Series, Series]]:  # fmt: skip
    """The part to train on and the part to hold out, of each series of frames that are joined."""
    found = []
    for number, clean in enumerate(map(np.asarray, images)):
        if joint_axis is None or math.prod(as_frames(clean, channel_axis).shape[:-3]) == 1:
            continue
        if noisy is not None:
            found += series_in(np.asarray(noisy[number]), clean, sigma, channel_axis, joint_axis)
        elif _span(clean):
            for level in _levels(clean, sigma):
                spoilt = clean + level * rng.standard_normal(clean.shape, np.float32)
                found += series_in(spoilt, clean, level, channel_axis, joint_axis)
    cuts = (_first_held_out(each.clean) for each in found)
    return [(s.rows(np.s_[:cut]), s.rows(np.s_[cut:])) for s, cut in zip(found, cuts, strict=True)]


def _frames(images: Any, channel_axis: int | None, name: str) -> list[NDArray[Any]]:
    frames: list[NDArray[Any]] = []
    for image in images:
        stack = as_frames(real_array(image, name), channel_axis)
        if stack.shape[-2] < CROP + _HELD_OUT_ROWS or stack.shape[-1] < CROP:
            raise ValueError(
                f"{name} must have at least {CROP + _HELD_OUT_ROWS} rows and {CROP} columns, "
                f"got shape {np.shape(image)}"
            )
        if not np.isfinite(stack).all():
            raise ValueError(f"{name} must be finite: crop away the NaN and infinite pixels")
        frames.extend(stack.reshape(-1, *stack.shape[-3:]))
    if not frames:
        raise ValueError(f"{name} holds no pictures")
    return frames


def _levels(clean: NDArray[Any], sigma: Any) -> list[float]:
    levels = np.multiply(_USUAL_NOISE, _span(clean)) if sigma is None else np.ravel(sigma)
    if not (levels.size and np.all((levels > 0) & np.isfinite(levels))):
        raise ValueError(f"sigma must be positive, got sigma={sigma!r}")
    return list(map(float, levels))


def _with_added_noise(clean: NDArray[Any], sigma: Any, rng: np.random.Generator) -> Iterable[Pair]:
    for level in _levels(clean, sigma):
        noisy = clean + level * rng.standard_normal(clean.shape, np.float32)
        yield Pair(noisy, clean, estimate_noise(noisy, channel_axis=0, sigma=level, impulses=False))


def _with_real_noise(
    clean: list[NDArray[Any]], noisy: list[NDArray[Any]], sigma: Any
) -> list[Pair]:
    if [frame.shape for frame in clean] != [frame.shape for frame in noisy]:
        raise ValueError("noisy must hold as many pictures as images, with the same shapes")
    pairs = [
        Pair(y, x, estimate_noise(y, channel_axis=0, sigma=sigma))
        for y, x in zip(noisy, clean, strict=True)
    ]
    for y, x, _ in pairs:
        if np.median(np.abs(np.subtract(y, x, dtype=float))) > _span(x) > 0:
            raise ValueError(
                f"a noisy picture ({y.dtype}, up to {y.max():g}) is in other units than its clean "
                f"one ({x.dtype}, up to {x.max():g}): put both on one scale"
            )
    return pairs


def _by_level(examples: Sequence[Example]) -> dict[float, list[Any]]:
    """Grey pairs, pooled where their noise levels are within half an octave."""
    pools = defaultdict(list)
    for example in examples:
        pools[round(2 * np.log2(max(example.scene.sigma_255, 1e-3)))].append(example)
    return {
        max(float(np.median([scene.sigma_255 for scene, _ in pool])), 1e-3): [
            (
                np.where(False if scene.missing is None else scene.missing, x, scene.planes)[0, 0],
                x[0],
            )
            for scene, x in pool
        ]
        for pool in pools.values()
    }


def _span(picture: NDArray[Any]) -> float:
    return float(picture.max()) - float(picture.min())


def _score(pairs: Sequence[Pair], preset: str, config: Any, threads: int) -> float:
    """Mean PSNR, with the range of all the clean crops as the peak."""
    peak = max(_span(pair.clean) for pair in pairs) or 1.0
    options = {"preset": preset, "config": config, "workers": threads, "channel_axis": 0}
    results = (denoise(pair.noisy, pair.noise, dtype=np.float64, **options) for pair in pairs)
    scores = [psnr(pair.clean, x, data_range=peak) for pair, x in zip(pairs, results, strict=True)]
    return float(np.mean(scores))
