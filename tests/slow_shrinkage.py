"""Learned shrinkage as docs/osc.md states it, in plain NumPy with a true SVD."""

import numpy as np
from scipy.fft import dctn, idctn

from fastlr.kernels.estimators.shrinkage import layout


def shrink_group(estimate, residual, weights, holes=0.0):
    """The change to one grey group of shape (count, patch, patch), and each patch's weight."""
    count, patch, _ = estimate.shape
    weights = weights[:, : patch * patch].astype(float)
    e, r = (dctn(x, axes=(1, 2), norm="ortho").reshape(count, -1) for x in (estimate, residual))
    e_mean, r_mean = e.mean(axis=0), r.mean(axis=0)
    e, r = e - e_mean, r - r_mean
    e_mean[0] = 0

    moments = np.array([e.var(axis=0), r.var(axis=0), e_mean**2, r_mean**2])
    level_weights = weights[layout.LEVEL_WEIGHTS : layout.WINDOW].reshape(-1, *moments.shape)
    *levels, hole_error = np.sum(level_weights**2 * moments, axis=(1, 2)) / patch**2
    precision = 1 / (1 + holes * hole_error)
    conditions = [1, *(level / (1 + level) for level in levels)]
    conditions += [holes, 1 - precision, holes**2, holes * (1 - precision)]
    tables = weights[: layout.LEVEL_WEIGHTS].reshape(layout.CONDITIONS, layout.CURVES, -1)
    curves = np.tensordot(conditions, tables, 1)

    z = curves[layout.GRAM_ESTIMATE] * e + curves[layout.GRAM_RESIDUAL] * r
    u, s, vt = np.linalg.svd(z, full_matrices=False)
    gram = s**2 * precision / patch**2
    rest = (u * s / (1 + 1e-5 * gram.sum() + gram)) @ vt

    signals = e, r, rest, e_mean, r_mean
    pilot, linear, gated = (
        sum(curves[first + i] * signal for i, signal in enumerate(signals))
        for first in layout.MIXES
    )
    gate = 1 / (1 + precision * pilot**2)
    change = (linear + gate * gated).reshape(estimate.shape)
    doubt = 1 + np.sum(curves[layout.DOUBT] ** 2 * (1 - gate), axis=1)
    return idctn(change, axes=(1, 2), norm="ortho"), doubt**-2.0


def overlap_add(patches, corners, shape, weights, window):
    total, divisor = np.zeros((2, *shape))
    patch = len(window)
    for group, (rows, columns), group_weights in zip(patches, corners, weights, strict=True):
        for values, y, x, weight in zip(group, rows, columns, group_weights, strict=True):
            total[y : y + patch, x : x + patch] += weight * window * values
            divisor[y : y + patch, x : x + patch] += weight * window
    return np.where(divisor > 0, total, np.nan) / np.where(divisor > 0, divisor, 1)
