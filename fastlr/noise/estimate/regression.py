"""Gaussian-process regression on a few bins, with the evidence that chooses between models."""

from typing import NamedTuple

import numpy as np

from fastlr.transforms.neighbourhoods import Doubles

# The log Bayes factor that a richer model needs: "very strong" in Kass and Raftery (1995).
STRONG_EVIDENCE = 5.0
ANY_OFFSET = 100.0  # the prior variance of a log variance that nothing constrains
_TOLERANCE = 0.06  # in a log variance; 3% in sigma costs under 0.02 dB


class Posterior(NamedTuple):
    evidence: Doubles  # the log marginal likelihood of each row of values
    weights: Doubles  # a prediction is its covariance with the bins, times these


def posterior(values: Doubles, errors: Doubles, covariance: Doubles) -> Posterior:
    """For each row of `values`, under a prior of mean 0 and this `covariance`."""
    total = covariance + np.diag(errors**2 + _TOLERANCE**2)
    weights = values @ np.linalg.inv(total)
    evidence = -(np.sum(weights * values, axis=-1) + np.linalg.slogdet(total)[1]) / 2
    return Posterior(evidence, np.asarray(weights, np.float64))


def smooth_covariance(first: Doubles, second: Doubles, length: float) -> Doubles:
    """Between two sets of points (point, coordinate), for a smooth function of variance 1."""
    distances = np.square(first[:, None] - second).sum(axis=-1)
    return np.asarray(np.exp(distances / (-2 * length**2)))
