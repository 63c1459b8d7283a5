"""Learned low-rank shrinkage of a patch group, without an SVD. Steps as in docs/osc.md."""

from typing import NamedTuple

import numpy as np

from fastlr.kernels.engine.grouping import ONE_FRAME, Grouping
from fastlr.kernels.engine.walk import Batch, Walk
from fastlr.kernels.estimators.shrinkage.layout import (
    CHANGE,
    COLUMNS,
    CONDITION,
    CONDITIONS,
    CONSTANTS,
    CURVES,
    DOUBT,
    ELSEWHERE,
    ESTIMATE,
    ESTIMATE_MEAN,
    GATED_MIX,
    GRAM_ESTIMATE,
    GRAM_INPUT,
    GRAM_RESIDUAL,
    HOLE_CONDITIONS,
    INVERSE,
    LEAD_CONTEXT,
    LEAD_ENERGY,
    LEAD_GRAM,
    LEAD_SHARE,
    LEVEL,
    LEVEL_WEIGHTS,
    LEVELS,
    LINEAR_MIX,
    MATRICES,
    MEAN,
    MIXES,
    MOMENT,
    MOMENTS,
    OFFSET,
    PILOT_MIX,
    PRECISION,
    RESIDUAL,
    RESIDUAL_MEAN,
    REST,
    ROWS,
    SIGNALS,
)
from fastlr.kernels.linalg.cosine import cosine_transform
from fastlr.kernels.linalg.matrix import invert, multiply
from fastlr.kernels.simd.jit import inline
from fastlr.kernels.simd.vector import (
    LANES,
    Floats,
    Integers,
    Vector,
    aligned,
    at,
    broadcast,
    lane_numbers,
    lane_sum,
    lane_sums,
    load,
    load_row,
    store,
    where,
    zeros_like,
)
from fastlr.kernels.simd.views import flat, shaped

ONE = np.float32(1)
_LOADING = np.float32(1e-5)  # of the Gram's trace: keeps the inverse sound in float32
_MATRIX_ROWS = COLUMNS + 1  # the odd row keeps the matrices off each other's cache sets
# A bit for each curve that has nothing to act on in the first stage.
_OF_THE_RESIDUAL = sum(1 << m + s for m in MIXES for s in (RESIDUAL, RESIDUAL_MEAN))
_OF_THE_RESIDUAL |= 1 << GRAM_RESIDUAL


class Shape(NamedTuple):
    patch: int
    depth: int
    size: int  # the coefficients of a patch
    is_joint: bool  # whether the stage was trained on stacks
    signals: int  # that are gathered: the estimate, and the residual if there is one yet
    blocks: tuple[int, ...]  # an entry for each 16 patches of a group


def shape_of(grouping: Grouping, signals: int) -> Shape:
    sides = int(grouping.patch), int(grouping.across.depth), grouping.size
    return Shape(*sides, grouping.across != ONE_FRAME, signals, (0,) * (grouping.count // LANES))


class Shrinkage(NamedTuple):
    """The estimator's state."""

    shape: Shape
    weights: Floats  # (channel, rows, columns)
    deviations: Floats  # (channel, 2, coefficient): of the noise, and its reciprocal
    holes: Floats  # (frame, row, column): the share of the channels that is missing, or no rows
    width: int
    matrices: Floats  # scratch for each thread
    rows: Floats


def prepare(
    shape: Shape, weights: Floats, deviations: Floats, holes: Floats, width: int, threads: int
) -> Shrinkage:
    matrices = aligned(threads, MATRICES, _MATRIX_ROWS, LANES * len(shape.blocks))
    both = aligned(len(weights), 2, weights.shape[2])
    both[:, :, : shape.size] = np.stack([deviations, 1 / deviations], axis=1)
    return Shrinkage(shape, weights, both, holes, width, matrices, aligned(threads, ROWS, COLUMNS))


@inline
def shrink_groups(batch: Batch, state: Shrinkage) -> None:
    """The planes are each channel's signals in turn, and the results each channel's change."""
    shape = state.shape
    share = hole_share(state.holes, state.width, shape, batch.corners[0])
    elsewhere = share_elsewhere(shape, batch.corners[0])
    work, rows = own_scratch(state.matrices, state.rows, batch.thread, shape)
    for c in range(len(state.weights)):
        group, weights = batch.groups[0, shape.signals * c :], state.weights[c]
        shrink_group(
            group, share, elsewhere, c == 0, shape, weights, state.deviations[c], work, rows,
            batch.weights[0],
        )  # fmt: skip
        to_pixels(work[CHANGE], batch.results[0, c], shape)  # 6.


shrink_walk = Walk(shrink_groups)


@inline
def to_coefficients(patches: Floats, out: Floats, shape: Shape) -> None:
    # A constant for the direction would compile the transform twice.
    cosine_transform(patches, out, shape.patch, shape.depth, shape.patch < 0)


@inline
def to_pixels(coefficients: Floats, out: Floats, shape: Shape) -> None:
    cosine_transform(coefficients, out, shape.patch, shape.depth, shape.patch > 0)


@inline
def own_scratch(matrices: Floats, rows: Floats, thread: int, shape: Shape) -> tuple[Floats, Floats]:
    lanes = LANES * len(shape.blocks)
    work = shaped(matrices[thread], (MATRICES, _MATRIX_ROWS, lanes))
    return work, shaped(rows[thread], (ROWS, COLUMNS))


@inline
def hole_share(holes: Floats, width: int, shape: Shape, corners: Integers) -> np.float32:
    """The share of pixels missing in the 16×16 around the reference, in each of its frames."""
    height, inset = holes.shape[1], shape.patch // 2 - LANES // 2
    top = max(min(at(corners, (0, 0)) + inset, height - LANES), 0)
    left = max(min(at(corners, (1, 0)) + inset, width - LANES), 0)
    total = broadcast(0)
    for layer in range(shape.depth):
        for row in range(top, min(top + LANES, height)):
            total += load(holes, (at(corners, (2, 0)) + layer, row, left))
    return lane_sum(total) / np.float32(shape.depth * LANES * LANES)


@inline
def share_elsewhere(shape: Shape, corners: Integers) -> np.float32:
    """The share of a group that starts in other frames than its reference."""
    count = 0
    for lane in range(corners.shape[1] if shape.is_joint else 0):
        count += at(corners, (2, lane)) != at(corners, (2, 0))
    return np.float32(count / corners.shape[1])


@inline
def shrink_group(
    group: Floats, share: np.float32, elsewhere: np.float32, is_lead: bool, shape: Shape,
    weights: Floats, deviations: Floats, work: Floats, rows: Floats, patch_weights: Floats,
) -> None:  # fmt: skip
    """Leave one channel's change in ``work[CHANGE]``. The lead goes first and guides the rest."""
    for signal in range(shape.signals):
        to_coefficients(group[signal], work[signal], shape)  # 1.
        _centre(signal, shape, deviations, work, rows)
    _choose_curves(share, elsewhere, shape, weights, rows)
    _shrink_singular_values(is_lead, shape, weights, work, rows)
    _shrink_coefficients(is_lead, shape, deviations, work, rows, patch_weights)


@inline
def _row_means(matrix: Floats, squared: bool, shape: Shape, out: Floats) -> None:
    """The mean, or mean square, of each coefficient over the patches."""
    for f in range(0, shape.size, 8):
        rows = (
            _term(matrix, f, squared, shape), _term(matrix, f + 1, squared, shape),
            _term(matrix, f + 2, squared, shape), _term(matrix, f + 3, squared, shape),
            _term(matrix, f + 4, squared, shape), _term(matrix, f + 5, squared, shape),
            _term(matrix, f + 6, squared, shape), _term(matrix, f + 7, squared, shape),
        )  # fmt: skip
        store(out, f, lane_sums(rows) * (ONE / np.float32(LANES * len(shape.blocks))))


@inline
def _term(matrix: Floats, f: int, squared: bool, shape: Shape) -> Vector:
    row = load_row(matrix, f, shape.blocks)
    return row * row if squared else row


@inline
def _centre(signal: int, shape: Shape, deviations: Floats, work: Floats, rows: Floats) -> None:
    """2. Whiten the noise, split off the mean patch, and measure the variance about it."""
    values, means = work[signal], rows[MEAN + signal]
    _row_means(values, False, shape, means)
    for f in range(shape.size):
        centred = load_row(values, f, shape.blocks) - at(means, f)
        store(values, (f, 0), centred * at(deviations, (1, f)))
    for f in range(0, deviations.shape[1], LANES):
        store(means, f, load(means, f) * load(deviations, (1, f)))
    _row_means(values, True, shape, rows[MOMENT + signal])
    rows[MEAN + ESTIMATE, 0] = 0  # brightness must not matter


@inline
def _choose_curves(
    share: np.float32, elsewhere: np.float32, shape: Shape, weights: Floats, rows: Floats
) -> None:
    """3. Blend the tables by the group's levels and its share of holes."""
    columns = weights.shape[1]
    for f in range(0, columns, LANES):
        for signal in range(2):
            mean = load(rows, (MEAN + signal, f))
            store(rows, (MOMENT + 2 + signal, f), mean * mean)
    for i in range(LEVELS + 1):
        total = broadcast(0)
        for f in range(0, columns, LANES):
            for moment in range(MOMENTS):
                weight = load(weights, (LEVEL_WEIGHTS + i * MOMENTS + moment, f))
                total += weight * weight * load(rows, (MOMENT + moment, f))
        level = rows[LEVEL, i] = lane_sum(total) / np.float32(shape.size)
        rows[CONDITION, 1 + i] = level / (ONE + level)
    if shape.is_joint:
        rows[CONDITION, ELSEWHERE] = elsewhere
    precision = ONE / (ONE + share * rows[LEVEL, LEVELS])
    for i, condition in enumerate(
        (share, ONE - precision, share * share, share * (ONE - precision), precision)
    ):
        rows[CONDITION, HOLE_CONDITIONS + i] = condition

    tables, size = flat(weights), CURVES * columns
    a, b, c = at(rows, (CONDITION, 1)), at(rows, (CONDITION, 2)), at(rows, (CONDITION, 3))
    d, e, g = at(rows, (CONDITION, 4)), at(rows, (CONDITION, 5)), at(rows, (CONDITION, 6))
    for i in range(CURVES):
        if shape.signals == 1 and _OF_THE_RESIDUAL >> i & 1:
            continue
        for f in range(0, columns, LANES):
            x = i * columns + f
            curve = load(tables, x) + a * load(tables, x + size) + b * load(tables, x + 2 * size)
            curve = curve + c * load(tables, x + 3 * size) + d * load(tables, x + 4 * size)
            curve = curve + e * load(tables, x + 5 * size) + g * load(tables, x + 6 * size)
            if share > 0:
                for table in range(HOLE_CONDITIONS, CONDITIONS):
                    curve += rows[CONDITION, table] * load(tables, x + table * size)
            store(rows, (i, f), curve)
    for f in range(0, columns, LANES):
        for first in MIXES:  # what the mean patches add to each mix
            offset = load(rows, (first + ESTIMATE_MEAN, f)) * load(rows, (MEAN + ESTIMATE, f))
            offset += load(rows, (first + RESIDUAL_MEAN, f)) * load(rows, (MEAN + RESIDUAL, f))
            store(rows, (OFFSET + first // SIGNALS, f), offset)


@inline
def _shrink_singular_values(
    is_lead: bool, shape: Shape, weights: Floats, work: Floats, rows: Floats
) -> None:
    """4. With B = (I + ZᵀZ/τ)⁻¹, Z·B is what s → s³/(s² + τ) takes from Z's singular values."""
    blocks, count = shape.blocks, shape.size
    size, z, b = LANES * len(blocks), work[GRAM_INPUT], work[INVERSE]
    for f in range(count):
        value = at(rows, (GRAM_ESTIMATE, f)) * load_row(work, (ESTIMATE, f), blocks)
        value += at(rows, (GRAM_RESIDUAL, f)) * load_row(work, (RESIDUAL, f), blocks)
        store(z, (f, 0), value)
    multiply(z.T, z, b, size, count)

    scale, trace = rows[CONDITION, PRECISION] / np.float32(count), np.float32(0)
    for i in range(size):
        row = load_row(b, i, blocks) * scale
        if is_lead:
            store(work, (LEAD_GRAM, i, 0), row)
        else:
            row += weights[CONSTANTS, LEAD_SHARE] ** 2 * load_row(work, (LEAD_GRAM, i), blocks)
        store(b, (i, 0), row)
        trace += at(b, (i, i))
    for i in range(size):
        row = load_row(b, i, blocks)
        store(b, (i, 0), row + where(lane_numbers(row) == i, ONE + _LOADING * trace, 0))
    invert(b, blocks)
    multiply(z, b, work[REST], count, size)


@inline
def mix(first: int, f: int, work: Floats, rows: Floats, blocks: tuple[int, ...]) -> Vector:
    """Coefficient `f` of the mix of signals whose curves start at `first`."""
    return (
        at(rows, (OFFSET + first // SIGNALS, f))
        + at(rows, (first + ESTIMATE, f)) * load_row(work, (ESTIMATE, f), blocks)
        + at(rows, (first + RESIDUAL, f)) * load_row(work, (RESIDUAL, f), blocks)
        + at(rows, (first + REST, f)) * load_row(work, (REST, f), blocks)
    )


@inline
def gate_of(
    pilot: Vector, f: int, is_lead: bool, shape: Shape, work: Floats, rows: Floats
) -> Vector:
    """Near 1 where the pilot says that a coefficient is noise, and near 0 where it is signal."""
    energy = pilot * pilot * rows[CONDITION, PRECISION]
    if is_lead:
        store(work, (LEAD_ENERGY, f, 0), energy)
    else:
        energy += at(rows, (LEAD_CONTEXT, f)) ** 2 * load_row(work, (LEAD_ENERGY, f), shape.blocks)
    return 1 / (1 + energy)


@inline
def _shrink_coefficients(
    is_lead: bool,
    shape: Shape,
    deviations: Floats,
    work: Floats,
    rows: Floats,
    patch_weights: Floats,
) -> None:
    """5. The change to each coefficient, and a weight for each patch that favours plain ones."""
    blocks = shape.blocks
    doubt = zeros_like(load_row(work, (ESTIMATE, 0), blocks)) + 1
    for f in range(shape.size):
        linear, gated = (
            mix(LINEAR_MIX, f, work, rows, blocks),
            mix(GATED_MIX, f, work, rows, blocks),
        )
        gate = gate_of(mix(PILOT_MIX, f, work, rows, blocks), f, is_lead, shape, work, rows)
        doubt += at(rows, (DOUBT, f)) ** 2 * (1 - gate)
        store(work, (CHANGE, f, 0), (linear + gate * gated) * at(deviations, (0, f)))
    if is_lead:
        store(patch_weights, 0, 1 / (doubt * doubt))
