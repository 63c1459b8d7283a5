"""What happens between two stages of learned shrinkage: step the estimate, renew the residual."""

from typing import Any, NamedTuple

from fastlr.kernels.simd.jit import worker
from fastlr.kernels.simd.parallel import Parallel, band_count, band_rows
from fastlr.kernels.simd.vector import LANES, Floats, aligned, at, broadcast, load, maximum, store


class Iterate(NamedTuple):
    """An image on its way through the stages. All planes are in the engine's layout."""

    noisy: Floats  # by component, with the holes prefilled
    planes: Floats  # each component's estimate, then its residual
    steps: Floats  # the last change to each estimate
    observed: Floats  # 1 or 0, by channel; no planes if all is observed
    mixing: Floats  # from channels to components


def feed_back(iterate: Iterate, totals: Floats, momentum: Floats, threads: int) -> None:
    """Apply the changes that a walk summed in `totals`, which may leave out the last components."""
    scratch = aligned(threads, len(iterate.noisy) + 1, LANES)
    _feed_back(band_count(totals.shape[1]), (iterate, totals, momentum, scratch), threads)


@Parallel
@worker
def _feed_back(band: int, thread: int, job: Any) -> None:
    (noisy, planes, steps, observed, mixing), totals, momentum, scratch = job
    channels, height, pitch = noisy.shape
    changed = len(totals) - 1
    first, stop = band_rows(band, height)
    for y in range(first, stop):
        for x in range(0, pitch, LANES):
            divisor = maximum(load(totals, (changed, y, x)), 1e-30)  # zero in the spare columns
            for c in range(channels):
                estimate = load(planes, (2 * c, y, x))
                if c < changed:
                    step = load(totals, (c, y, x)) / divisor + at(momentum, c) * load(
                        steps, (c, y, x)
                    )
                    estimate += step
                    store(steps, (c, y, x), step)
                    store(planes, (2 * c, y, x), estimate)
                store(planes, (2 * c + 1, y, x), load(noisy, (c, y, x)) - estimate)

            for channel in range(len(observed)):  # holes are in channels, not in components
                residual = broadcast(0)
                for c in range(channels):
                    residual += at(mixing, (c, channel)) * load(planes, (2 * c + 1, y, x))
                store(scratch, (thread, channel, 0), residual * load(observed, (channel, y, x)))
            for c in range(len(observed)):
                residual = broadcast(0)
                for channel in range(channels):
                    residual += at(mixing, (c, channel)) * load(scratch, (thread, channel, 0))
                store(planes, (2 * c + 1, y, x), residual)
