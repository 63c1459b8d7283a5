"""The gradient of learned shrinkage, for training: the steps of `shrinkage`, in reverse.

A name that starts with ``d_`` is the derivative of the loss by that quantity. The lead channel
is fitted to its own error alone: no gradient reaches it through the channels that it guides.
"""

from typing import NamedTuple

import numpy as np

from fastlr.kernels.engine.walk import Batch, Walk
from fastlr.kernels.estimators.shrinkage.forward import (
    ONE,
    Shape,
    Shrinkage,
    gate_of,
    hole_share,
    mix,
    own_scratch,
    share_elsewhere,
    shrink_group,
    to_coefficients,
    to_pixels,
)
from fastlr.kernels.estimators.shrinkage.layout import (
    CHANGE,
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
    HOLE_CONDITIONS,
    INVERSE,
    LEAD_CONTEXT,
    LEAD_ENERGY,
    LEAD_GRAM,
    LEAD_SHARE,
    LEVEL,
    LEVEL_WEIGHTS,
    LEVELS,
    MEAN,
    MIXES,
    MOMENT,
    MOMENTS,
    OFFSET,
    PILOT_MIX,
    PRECISION,
    REST,
    SIGNALS,
    WINDOW,
)
from fastlr.kernels.linalg.matrix import multiply, multiply_add
from fastlr.kernels.simd.jit import inline
from fastlr.kernels.simd.vector import (
    LANES,
    Floats,
    Vector,
    aligned,
    at,
    broadcast,
    lane_sum,
    load,
    load_row,
    sqrt,
    store,
    zeros_like,
)
from fastlr.kernels.simd.views import flat

_TWO = np.float32(2)


class Gradient(NamedTuple):
    """The state of the reverse walk."""

    forward: Shrinkage
    d_weights: Floats  # (tile, channel, rows, columns): summed by tile, so in a fixed order
    d_matrices: Floats  # the rest is scratch for each thread
    d_rows: Floats
    patch_weights: Floats


def prepare_gradient(forward: Shrinkage, tiles: int) -> Gradient:
    threads, _, _, lanes = forward.matrices.shape
    return Gradient(
        forward,
        aligned(tiles, *forward.weights.shape),
        aligned(*forward.matrices.shape),
        aligned(*forward.rows.shape),
        aligned(threads, 1, lanes),
    )


@inline
def _reverse_groups(batch: Batch, state: Gradient) -> None:
    """From derivatives by the forward walk's sums to those by its planes and weights.

    The planes are the forward ones, then the derivatives by each sum.
    """
    forward, thread = state.forward, batch.thread
    shape, channels, group = forward.shape, len(forward.weights), batch.groups[0]
    share = hole_share(forward.holes, forward.width, shape, batch.corners[0])
    elsewhere = share_elsewhere(shape, batch.corners[0])
    work, rows = own_scratch(forward.matrices, forward.rows, thread, shape)
    d_work, d_rows = own_scratch(state.d_matrices, state.d_rows, thread, shape)
    patch_weights, d_sums = state.patch_weights[thread], group[shape.signals * channels :]
    for c in range(channels):
        weights, d_weights = forward.weights[c], state.d_weights[batch.tile, c]
        inputs, deviations = group[shape.signals * c :], forward.deviations[c]
        shrink_group(
            inputs, share, elsewhere, c == 0, shape, weights, deviations, work, rows,
            patch_weights[0],
        )  # fmt: skip
        to_pixels(work[CHANGE], d_work[CHANGE], shape)

        flat(d_rows)[:] = 0
        d_doubt = _reverse_aggregation(
            c == 0,
            shape,
            weights,
            d_weights,
            d_sums[c],
            d_sums[channels],
            patch_weights,
            d_work[CHANGE],
        )
        to_coefficients(d_work[CHANGE], d_work[CHANGE], shape)
        _reverse_coefficients(c == 0, shape, deviations, d_doubt, work, rows, d_work, d_rows)
        _reverse_singular_values(c == 0, shape, weights, d_weights, work, rows, d_work, d_rows)
        _reverse_curves(share, shape, weights, d_weights, rows, d_rows)
        for signal in range(shape.signals):
            _reverse_centring(signal, shape, deviations, work, rows, d_work, d_rows)
            to_pixels(d_work[signal], batch.results[0, shape.signals * c + signal], shape)


reverse_walk = Walk(_reverse_groups)


@inline
def _dot(a: Floats, b: Floats, rows: int, shape: Shape) -> np.float32:
    total = zeros_like(load_row(a, 0, shape.blocks))
    for i in range(rows):
        total += load_row(a, i, shape.blocks) * load_row(b, i, shape.blocks)
    return lane_sum(total)


@inline
def _add(array: Floats, index: tuple[int, ...], vector: Vector) -> None:
    store(array, index, load(array, index) + vector)


@inline
def _reverse_aggregation(
    is_lead: bool, shape: Shape, weights: Floats, d_weights: Floats,
    d_sum: Floats, d_divisor: Floats, patch_weights: Floats, patches: Floats,
) -> Vector:  # fmt: skip
    """Replace `patches` by their derivative, and return that by each patch's doubt."""
    blocks = shape.blocks
    weight = load_row(patch_weights, 0, blocks)
    d_weight = zeros_like(weight)
    for i in range(shape.size):
        d_value, window = load_row(d_sum, i, blocks), at(weights, (WINDOW, i))
        if is_lead:
            d_share = d_value * load_row(patches, i, blocks) + load_row(d_divisor, i, blocks)
            d_weight += window * d_share
            d_weights[WINDOW, i] += lane_sum(weight * d_share)
        store(patches, (i, 0), window * weight * d_value)
    return -2 * weight * sqrt(weight) * d_weight


@inline
def _reverse_coefficients(
    is_lead: bool, shape: Shape, deviations: Floats, d_doubt: Vector,
    work: Floats, rows: Floats, d_work: Floats, d_rows: Floats,
) -> None:  # fmt: skip
    """Reverses the gate and the three mixes, which leaves the derivatives by the signals."""
    blocks, precision = shape.blocks, rows[CONDITION, PRECISION]
    d_precision = zeros_like(d_doubt)
    for f in range(shape.size):
        pilot, doubt = mix(PILOT_MIX, f, work, rows, blocks), at(rows, (DOUBT, f))
        gate = gate_of(pilot, f, is_lead, shape, work, rows)
        d_change = load_row(d_work, (CHANGE, f), blocks) * at(deviations, (0, f))
        d_gate = d_change * mix(GATED_MIX, f, work, rows, blocks) - d_doubt * doubt**2
        d_energy = -d_gate * gate * gate
        if is_lead:
            d_rows[DOUBT, f] = _TWO * doubt * lane_sum(d_doubt * (1 - gate))
        else:
            d_lead = lane_sum(d_energy * load_row(work, (LEAD_ENERGY, f), blocks))
            d_rows[LEAD_CONTEXT, f] = _TWO * at(rows, (LEAD_CONTEXT, f)) * d_lead
        d_precision += d_energy * pilot * pilot

        d_mixes = _TWO * precision * pilot * d_energy, d_change, d_change * gate
        for signal in range(ESTIMATE_MEAN):
            value, d_value = load_row(work, (signal, f), blocks), zeros_like(gate)
            for i in range(len(MIXES)):
                d_rows[i * SIGNALS + signal, f] = lane_sum(d_mixes[i] * value)
                d_value += at(rows, (i * SIGNALS + signal, f)) * d_mixes[i]
            store(d_work, (signal, f, 0), d_value)
        for i in range(len(MIXES)):
            d_rows[OFFSET + i, f] = lane_sum(d_mixes[i])
    d_rows[CONDITION, PRECISION] = lane_sum(d_precision)


@inline
def _reverse_singular_values(
    is_lead: bool, shape: Shape, weights: Floats, d_weights: Floats,
    work: Floats, rows: Floats, d_work: Floats, d_rows: Floats,
) -> None:  # fmt: skip
    blocks, count, size = shape.blocks, shape.size, work.shape[2]
    d_input, falling, pull = d_work[GRAM_INPUT], d_work[INVERSE], d_work[CHANGE]
    multiply(d_work[REST], work[INVERSE], d_input, count, size)
    # `falling` is minus the derivative by the symmetric B⁻¹, plus its transpose.
    multiply(work[REST].T, d_input, falling, size, count)
    multiply_add(d_input.T, work[REST], falling, size, count)
    if not is_lead:
        d_share = _dot(falling, work[LEAD_GRAM], size, shape)
        d_weights[CONSTANTS, LEAD_SHARE] -= weights[CONSTANTS, LEAD_SHARE] * d_share
    multiply(work[GRAM_INPUT], falling, pull, count, size)
    d_rows[CONDITION, PRECISION] -= _dot(pull, work[GRAM_INPUT], count, shape) / np.float32(
        2 * count
    )

    scale = rows[CONDITION, PRECISION] / np.float32(count)
    for f in range(count):
        d_z = load_row(d_input, f, blocks) - scale * load_row(pull, f, blocks)
        for signal in range(2):
            d_rows[GRAM_ESTIMATE + signal, f] = lane_sum(d_z * load_row(work, (signal, f), blocks))
            d_signal = at(rows, (GRAM_ESTIMATE + signal, f)) * d_z
            store(d_work, (signal, f, 0), load_row(d_work, (signal, f), blocks) + d_signal)


@inline
def _reverse_curves(
    share: np.float32,
    shape: Shape,
    weights: Floats,
    d_weights: Floats,
    rows: Floats,
    d_rows: Floats,
) -> None:
    columns, precision = weights.shape[1], rows[CONDITION, PRECISION]
    for f in range(0, columns, LANES):
        for first in MIXES:
            d_offset = load(d_rows, (OFFSET + first // SIGNALS, f))
            for signal in range(2):
                curve = first + ESTIMATE_MEAN + signal
                store(d_rows, (curve, f), d_offset * load(rows, (MEAN + signal, f)))
                _add(d_rows, (MEAN + signal, f), d_offset * load(rows, (curve, f)))

    for table in range(CONDITIONS if share > 0 else HOLE_CONDITIONS):
        condition, d_condition = rows[CONDITION, table] if table else ONE, broadcast(0)
        for i in range(CURVES):
            for f in range(0, columns, LANES):
                index, d_curve = (table * CURVES + i, f), load(d_rows, (i, f))
                _add(d_weights, index, condition * d_curve)
                d_condition += d_curve * load(weights, index)
        d_rows[CONDITION, table] = lane_sum(d_condition)

    d_conditions = d_rows[CONDITION]
    if shape.is_joint:
        d_conditions[ELSEWHERE] = 0
    d_precision = d_conditions[PRECISION] - d_conditions[HOLE_CONDITIONS + 1]
    d_precision -= share * d_conditions[HOLE_CONDITIONS + 3]
    for i in range(LEVELS + 1):
        if i < LEVELS:
            d_level = d_conditions[1 + i] / (ONE + rows[LEVEL, i]) ** 2
        else:
            d_level = -share * precision**2 * d_precision
        for moment in range(MOMENTS):
            for f in range(0, columns, LANES):
                index = LEVEL_WEIGHTS + i * MOMENTS + moment, f
                weight = load(weights, index)
                d_weighted = d_level / np.float32(shape.size) * weight
                _add(d_weights, index, 2 * d_weighted * load(rows, (MOMENT + moment, f)))
                _add(d_rows, (MOMENT + moment, f), d_weighted * weight)


@inline
def _reverse_centring(
    signal: int,
    shape: Shape,
    deviations: Floats,
    work: Floats,
    rows: Floats,
    d_work: Floats,
    d_rows: Floats,
) -> None:
    blocks, per_lane = shape.blocks, ONE / np.float32(work.shape[2])
    d_rows[MEAN + ESTIMATE, 0] = 0
    for f in range(shape.size):
        d_mean = at(d_rows, (MEAN + signal, f))
        d_mean += _TWO * at(rows, (MEAN + signal, f)) * at(d_rows, (MOMENT + 2 + signal, f))
        d_value = load_row(d_work, (signal, f), blocks)
        d_value += (
            _TWO * per_lane * at(d_rows, (MOMENT + signal, f)) * load_row(work, (signal, f), blocks)
        )
        d_value += per_lane * (d_mean - lane_sum(d_value))
        store(d_work, (signal, f, 0), d_value * at(deviations, (1, f)))
