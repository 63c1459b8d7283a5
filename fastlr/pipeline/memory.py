"""The executor for arrays in memory. The other two call it on the windows that they fetch."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlr.common.threads import in_order, tasks_at_once
from fastlr.methods.scene import Run
from fastlr.noise.hints import Hints
from fastlr.noise.model import NoiseModel
from fastlr.pipeline.joining import Joint
from fastlr.pipeline.plan import Box, Region, array_index
from fastlr.pipeline.resolve import resolve
from fastlr.pipeline.window import Block, Layers, Window

Work = Callable[[Block, NoiseModel, Run], NDArray[Any]]  # returns an array of the block's shape


def fill(
    result: NDArray[Any], box: Box, window: Window, noise: NoiseModel, work: Work, run: Run
) -> None:
    """Write to `result`, which holds `box`, what `work` makes of each of the regions in it."""
    plan, origin = window.plan, [part.start for part in box]
    count = plan.count(box)
    at_once = tasks_at_once(count, plan.region_values, run.threads)
    lock, stop = threading.Lock(), threading.Event()

    def advance(share: float) -> None:
        if stop.is_set():
            raise InterruptedError("another region failed, or Ctrl-C was pressed")
        with lock:
            run.advance(share / count)

    def fill_region(region: Region) -> None:
        read = tuple(span.with_halo for span in region)
        index = array_index(read, window.origin)
        done = work(window.block(read), noise, Run(run.threads // at_once, advance))
        inner = array_index(tuple(span.inner for span in region), [0] * len(region))
        own = array_index(tuple(span.own for span in region), origin)
        result[own] = np.reshape(done, window.layers.values[index].shape)[inner]

    try:
        for _ in in_order(fill_region, zip(plan.regions(box)), at_once):
            pass
    finally:
        stop.set()


def fill_whole(
    result: NDArray[Any], layers: Layers, hints: Hints, joint: Joint, margin: int,
    work: Work, run: Run,
) -> None:  # fmt: skip
    """Find the noise and the joint axis of `layers`, and `fill` all of `result`."""
    window = Window.whole(layers)
    noise, comparison = resolve(window.plan, window.block, hints, joint, run)
    window = Window.whole(layers, margin, comparison.axis)
    fill(result, window.plan.whole, window, noise, work, run)
