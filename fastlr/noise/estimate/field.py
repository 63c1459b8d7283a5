"""How the noise depends on the place in the frame, as it does after flat-fielding or in CT."""

import numpy as np

from fastlr.noise.estimate.bins import Bins
from fastlr.noise.estimate.regression import (
    ANY_OFFSET,
    STRONG_EVIDENCE,
    Doubles,
    posterior,
    smooth_covariance,
)
from fastlr.transforms.neighbourhoods import Floats

NODES = 9  # along each side of the frame, its corners included
_LENGTH = 0.4  # of the frame's side, over which the field may turn


def fit_field(bins: Bins, rows: Floats, columns: Floats) -> Doubles | None:
    """The log variance on a grid over the frame, about 0, or None if the bins agree.

    `rows` and `columns` are each patch's, on 0..1.
    """
    places = np.column_stack([bins.mean(axis) for axis in np.broadcast_arrays(rows, columns)])
    log_variance, error = bins.measured()
    log_variance = log_variance - bins.usual
    smooth = smooth_covariance(places, places, _LENGTH)
    even, uneven = (posterior(log_variance, error, ANY_OFFSET + s * smooth) for s in (0, 1))
    if uneven.evidence < even.evidence + STRONG_EVIDENCE:
        return None
    nodes = np.indices((NODES, NODES)).reshape(2, -1).T / (NODES - 1)
    field = smooth_covariance(nodes, places, _LENGTH) @ uneven.weights
    return np.reshape(field - np.mean(smooth @ uneven.weights), (NODES, NODES))
