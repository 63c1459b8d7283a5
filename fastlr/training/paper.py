"""Training OSC as published (Deng et al., 2017, Algorithm 1)."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image

from fastlr.kernels.engine.grouping import Grouping
from fastlr.kernels.engine.search import match_patches
from fastlr.kernels.estimators.curves import polynomial_curve
from fastlr.kernels.linalg.eigen import symmetric_eigen
from fastlr.kernels.simd.vector import Floats
from fastlr.methods.baselines.regularisation import feed_back
from fastlr.methods.osc.paper import mid_grey, one_pass
from fastlr.methods.osc_paper_model import OscPaperConfig, OscPaperModel
from fastlr.methods.scene import Run
from fastlr.simulation.pictures import training_pictures

Pair = tuple[Floats, Floats]  # a noisy 2-D image and its clean version

_PASSES = 2
_SUPPORT = 0.01  # the least share of the samples that the top tenth of a training range holds
_CHUNK = 1024  # groups in memory at once
_SHIPPED_LEVELS = 2, 5, 10, 15, 20, 25, 30, 35, 40, 50, 70, 100
_SHIPPED_SIDE = 256


def train_paper(
    examples: Mapping[float, Sequence[Pair]],
    run: Run,
    *,
    patch: int = 6,
    terms: int = 6,
    feedback: float = OscPaperConfig.feedback,
) -> OscPaperModel:
    """Fit the polynomials of each noise level and pass by least squares.

    Parameters
    ----------
    examples : mapping
        For each noise level on 0..255, (noisy, clean) pairs that are centred and scaled as a
        `Scene` is, so that the noise is 1.
    run : Run
        Threads and progress.
    patch : int
        Side of a patch; a group has patch² of them.
    terms : int
        The polynomials have the powers 1, 3, ..., 2·terms − 1.
    feedback : float
        As in the `OscPaperConfig` that the model will be used with.
    """
    levels = sorted(examples)
    part = run.part(1 / len(levels))
    config = OscPaperConfig(feedback=feedback)
    fits = [
        list(_fit_level(examples[level], level, patch, terms, config, part)) for level in levels
    ]
    coefficients, limits = (
        np.array([[fit[which] for fit in passes] for passes in fits], np.float32)
        for which in (0, 1)
    )
    return OscPaperModel(tuple(map(float, levels)), coefficients, limits)


def train_shipped_paper(run: Run) -> OscPaperModel:
    """The model of ``preset="paper"``, from the bundled pictures."""
    rng = np.random.default_rng(0)
    pictures = [_grey_thumbnail(picture) for picture in training_pictures().values()]
    examples: dict[float, list[Pair]] = {}
    for level in _SHIPPED_LEVELS:
        clean = [((picture - picture.mean()) / level).astype(np.float32) for picture in pictures]
        examples[level] = [(x + rng.standard_normal(x.shape, np.float32), x) for x in clean]
    return train_paper(examples, run)


def _grey_thumbnail(picture: NDArray[np.uint8]) -> Floats:
    image = Image.fromarray(picture).convert("L")
    image.thumbnail((_SHIPPED_SIDE, _SHIPPED_SIDE), Image.Resampling.LANCZOS)
    return np.asarray(image, np.float32)


def _fit_level(
    pairs: Sequence[Pair], level: float, patch: int, terms: int, config: OscPaperConfig, run: Run
) -> Iterator[tuple[Floats, Floats]]:
    """The coefficients and limits of each pass, which is trained on the output of the last."""
    grey = np.float32(mid_grey(level))
    noisy, clean = ([pair[which] + grey for pair in pairs] for which in (0, 1))
    sparse = OscPaperConfig(stride=patch).grouping(patch)  # overlapping references add little
    images, part = noisy, run.part(1 / (len(pairs) * (2 * _PASSES - 1)))
    for remaining in reversed(range(_PASSES)):
        samples = [
            sample
            for image, target in zip(images, clean, strict=True)
            for sample in _singular_values(image, target, sparse, part)
        ]
        values, targets = np.concatenate(samples, axis=1)
        fit = fit_polynomials(values, targets, terms)
        yield fit
        if remaining:
            curve = polynomial_curve(*fit)
            estimates = (one_pass(x, 1, config.grouping(patch), curve, part) for x in images)
            images = [
                feed_back(estimate, y, np.ones_like(y), config.feedback)
                for estimate, y in zip(estimates, noisy, strict=True)
            ]


def _singular_values(
    image: Floats, clean: Floats, grouping: Grouping, run: Run
) -> Iterator[Floats]:
    """Chunks of shape (2, groups, patch²): each sᵢ of a noisy group, and uᵢᵀXvᵢ of its clean X."""
    corners = match_patches(image, grouping, workers=run.threads)
    patches = [sliding_window_view(a, (grouping.patch,) * 2) for a in (image, clean)]
    for first in range(0, len(corners), _CHUNK):
        rows, columns = corners[first : first + _CHUNK].swapaxes(0, 1)
        y, x = (a[rows, columns].reshape(len(rows), grouping.count, -1) for a in patches)
        _, basis = symmetric_eigen(y.swapaxes(1, 2) @ y, workers=run.threads)
        y, x = y @ basis, x @ basis
        values = np.sqrt(np.einsum("gpi,gpi->gi", y, y))
        yield np.array([values, np.einsum("gpi,gpi->gi", y, x) / np.maximum(values, 1e-15)])
        run.advance(len(rows) / len(corners))


def fit_polynomials(values: Floats, targets: Floats, terms: int) -> tuple[Floats, Floats]:
    """The arguments of `polynomial_curve` that best turn each column of `values` into `targets`."""
    limits = np.array([_training_range(column) for column in values.T], np.float32)
    coefficients = np.empty((len(limits), terms), np.float32)
    for i, greatest in enumerate(np.maximum(limits[:, 1], 1e-15)):
        inside = values[:, i] <= greatest
        value = values[inside, i].astype(np.float64)
        powers = value[:, None] * np.vander((value / greatest) ** 2, terms, increasing=True)
        # The cut-off keeps the coefficients small enough for single precision.
        coefficients[i] = np.linalg.lstsq(powers, targets[inside, i], rcond=1e-5)[0]
    return coefficients, limits


def _training_range(values: Floats) -> tuple[float, float]:
    """From the least value to where the values thin out: a polynomial swings between stragglers."""
    values, few = np.sort(values), max(int(_SUPPORT * len(values)), 10)
    dense = values[few:][values[:-few] >= 0.9 * values[few:]]
    return values[0], (dense if dense.size else values)[-1]
