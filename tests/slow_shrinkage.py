"""Learned shrinkage as docs/osc.md states it, in plain NumPy with a true SVD."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import dctn, idctn

from fastlr.kernels.estimators.shrinkage import layout


def shrink_group(estimate, residual, weights, holes=0.0, elsewhere=None):
    """The change to a grey group of (count, [depth,] patch, patch), and each patch's weight."""
    count, size, axes = len(estimate), estimate[0].size, range(1, estimate.ndim)
    weights = weights[:, :size].astype(float)
    e, r = (dctn(x, axes=axes, norm="ortho").reshape(count, -1) for x in (estimate, residual))
    e_mean, r_mean = e.mean(axis=0), r.mean(axis=0)
    e, r = e - e_mean, r - r_mean
    e_mean[0] = 0

    moments = np.array([e.var(axis=0), r.var(axis=0), e_mean**2, r_mean**2])
    level_weights = weights[layout.LEVEL_WEIGHTS : layout.WINDOW].reshape(-1, *moments.shape)
    *levels, hole_error = np.sum(level_weights**2 * moments, axis=(1, 2)) / size
    precision = 1 / (1 + holes * hole_error)
    conditions = [1, *(level / (1 + level) for level in levels)]
    if elsewhere is not None:
        conditions[layout.ELSEWHERE] = elsewhere
    conditions += [holes, 1 - precision, holes**2, holes * (1 - precision)]
    tables = weights[: layout.LEVEL_WEIGHTS].reshape(layout.CONDITIONS, layout.CURVES, -1)
    curves = np.tensordot(conditions, tables, 1)

    z = curves[layout.GRAM_ESTIMATE] * e + curves[layout.GRAM_RESIDUAL] * r
    u, s, vt = np.linalg.svd(z, full_matrices=False)
    gram = s**2 * precision / size
    rest = (u * s / (1 + 1e-5 * gram.sum() + gram)) @ vt

    signals = e, r, rest, e_mean, r_mean
    pilot, linear, gated = (
        sum(curves[first + i] * signal for i, signal in enumerate(signals))
        for first in layout.MIXES
    )
    gate = 1 / (1 + precision * pilot**2)
    change = (linear + gate * gated).reshape(estimate.shape)
    doubt = 1 + np.sum(curves[layout.DOUBT] ** 2 * (1 - gate), axis=1)
    return idctn(change, axes=axes, norm="ortho"), doubt**-2.0


def overlap_add(patches, corners, shape, weights, window):
    total, divisor = np.zeros((2, *shape))
    patch = len(window)
    for group, (rows, columns), group_weights in zip(patches, corners, weights, strict=True):
        for values, y, x, weight in zip(group, rows, columns, group_weights, strict=True):
            total[y : y + patch, x : x + patch] += weight * window * values
            divisor[y : y + patch, x : x + patch] += weight * window
    return np.where(divisor > 0, total, np.nan) / np.where(divisor > 0, divisor, 1)


def stack_group(guide, grouping, corner):
    """The (frame, row, column) of a reference and its matches, for frames under 40×64 positions."""
    across, side = grouping.across, grouping.patch
    patches = sliding_window_view(guide, (across.depth, side, side))
    distances = ((patches - patches[corner]) ** 2).sum(axis=(3, 4, 5))
    distances[:, corner[1], corner[2]] *= 1 - across.discount

    def window(frame, centre, shape):
        limits = zip(centre, shape, distances.shape[1:], strict=True)
        starts = [max(min(c - n // 2, size - n), 0) for c, n, size in limits]
        return [(frame, starts[0] + y, starts[1] + x) for y, x in np.ndindex(shape)]

    found = window(corner[0], corner[1:], grouping.search)
    for sign in (-1, 1):
        best = corner
        for frame in (corner[0] + sign * offset for offset in across.offsets):
            if 0 <= frame < len(distances):
                found += (near := window(frame, best[1:], (8, 16)))
                best = min(near, key=distances.__getitem__)
    return sorted(found, key=distances.__getitem__)[: grouping.count]
