"""Between a grid and the one of half its height and width.

A task takes a channel's rows in order, so what it writes past the end of one is put right later.
"""

from typing import Any

from fastlr.kernels.network.grid import EVEN, ODD, STEP, Grid, inside
from fastlr.kernels.simd.jit import inline, worker
from fastlr.kernels.simd.parallel import Parallel
from fastlr.kernels.simd.vector import (
    LANES,
    Floats,
    Vector,
    aligned,
    broadcast,
    load,
    load32,
    maximum,
    minimum,
    round_up,
    store,
    unzipped,
    zipped,
)

INPUTS = 8  # channels that `describe` writes
# Two soft limits, each as (height, where it is half reached), make detail about logarithmic.
_FAINT, _STRONG = (1.5, 0.7), (3.0, 8.0)
_LARGEST = 4.0  # of a scaled value


def halve(fine: Floats, grid: Grid, out: Floats, threads: int = 1) -> Floats:
    """Write the means of 2×2 pixels to the last channels of `out`, and return it."""
    coarse = grid.halved()
    _halve(2 * fine.shape[1], (fine, grid, out, coarse, inside(coarse)), threads)
    return out


def add_doubled(fine: Floats, grid: Grid, coarse: Floats, threads: int = 1) -> Floats:
    """New features: `fine`, with each pixel of `coarse` added to 2×2 of its own."""
    out = grid.features(fine.shape[1])
    _add_doubled(2 * out.shape[1], (fine, grid, inside(grid), coarse, grid.halved(), out), threads)
    return out


def describe(
    planes: Floats, grid: Grid, means: Floats, scales: Floats, out: Floats, threads: int = 1
) -> None:
    """Spread each 2×2 pixels of two channels over four channels each, of the first in `out`.

    Both are multiplied by their `scales`. The first is then clipped. The second loses its
    local mean and is compressed, and its even half also loses its sign. `means` are the halved
    planes.
    """
    coarse = grid.halved()
    _describe(INPUTS, (planes, grid, means, coarse, inside(coarse), scales, out), threads)


def assemble(outputs: Floats, inputs: Floats, grid: Grid, threads: int = 1) -> Floats:
    """A plane of twice the size: the odd outputs, plus the odd inputs times the even outputs."""
    plane = aligned(2 * grid.height, round_up(2 * grid.width, STEP), zeroed=False)
    _assemble(grid.height, (outputs, inputs, grid, plane), threads)
    return plane[:, : 2 * grid.width]


@Parallel
@worker
def _halve(task: int, thread: int, job: Any) -> None:
    fine, grid, out, coarse, mask = job
    channel, parity = divmod(task, 2)
    source, target = fine[parity, channel], out[parity, out.shape[1] - fine.shape[1] + channel]
    for y in range(coarse.height):
        for x in range(0, coarse.pitch, LANES):
            upper, place = (
                grid.start + 2 * (y * grid.pitch + x),
                coarse.start + y * coarse.pitch + x,
            )
            left, right = unzipped(load32(source, upper) + load32(source, upper + grid.pitch))
            store(target, place, (left + right) * 0.25 * load(mask, place))


@Parallel
@worker
def _add_doubled(task: int, thread: int, job: Any) -> None:
    fine, grid, mask, coarse, half, out = job
    channel, parity = divmod(task, 2)
    for y in range(grid.height):
        for x in range(0, grid.pitch, STEP):
            line = load(coarse, (parity, channel, half.start + y // 2 * half.pitch + x // 2))
            index = parity, channel, grid.start + y * grid.pitch + x
            store(out, index, (load32(fine, index) + zipped(line, line)) * load32(mask, index[2]))


@Parallel
@worker
def _describe(task: int, thread: int, job: Any) -> None:
    planes, grid, means, coarse, mask, scales, out = job
    parity, channel, row = task // 4, task // 2 % 2, task % 2
    source, own_means, scale = (
        planes[parity, channel],
        means[parity, channel],
        scales[parity, channel],
    )
    for y in range(coarse.height):
        for x in range(0, coarse.pitch, LANES):
            place = coarse.start + y * coarse.pitch + x
            pair = unzipped(load32(source, grid.start + (2 * y + row) * grid.pitch + 2 * x))
            mean = _local_mean(own_means, mask, place, coarse.pitch) if channel else broadcast(0)
            for column in range(2):
                value = (pair[column] - mean) * scale
                if channel:
                    size = abs(value)
                    gain = _FAINT[0] / (_FAINT[1] + size) + _STRONG[0] / (_STRONG[1] + size)
                    value = gain * (size if parity == EVEN else value)
                value = minimum(maximum(value, -_LARGEST), _LARGEST)
                store(
                    out, (parity, 4 * channel + 2 * row + column, place), value * load(mask, place)
                )


@inline
def _local_mean(plane: Floats, mask: Floats, place: int, pitch: int) -> Vector:
    """Of those of the 3×3 pixels that lie inside."""
    total = count = broadcast(0)
    for i in range(place - pitch, place + 2 * pitch, pitch):
        total += load(plane, i - 1) + load(plane, i) + load(plane, i + 1)
        count += load(mask, i - 1) + load(mask, i) + load(mask, i + 1)
    return total / maximum(count, 1)


@Parallel
@worker
def _assemble(y: int, thread: int, job: Any) -> None:
    outputs, inputs, grid, plane = job
    for row in range(2):
        for x in range(0, grid.width, LANES):
            place = grid.start + y * grid.pitch + x
            left = right = broadcast(0)
            for channel in range(2 * row, INPUTS, 4):
                left += _term(outputs, inputs, channel, place)
                right += _term(outputs, inputs, channel + 1, place)
            store(plane, (2 * y + row, 2 * x), zipped(left, right))


@inline
def _term(outputs: Floats, inputs: Floats, channel: int, place: int) -> Vector:
    index = ODD, channel, place
    return load(outputs, index) + load(outputs, (EVEN, channel, place)) * load(inputs, index)
