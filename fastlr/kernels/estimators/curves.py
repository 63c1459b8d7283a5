"""Shrinkage curves: what becomes of each singular value, measured in units of the noise."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastlr.kernels.simd.jit import worker
from fastlr.kernels.simd.vector import Floats, Vector, broadcast, maximum, sqrt, where

_TINY = 1e-15


class Curve(NamedTuple):
    """Made by `soft_curve`, `weighted_curve` or `polynomial_curve`."""

    floor: float  # singular values below it become 0
    threshold: float
    noise_power: float
    reweightings: int
    coefficients: Floats  # (singular values, terms); empty unless the curve is polynomial
    limits: Floats  # (singular values, 2)


def soft_curve(threshold: float) -> Curve:
    """Singular value thresholding, which minimises the nuclear norm: s → max(s − threshold, 0).

    Parameters
    ----------
    threshold : float
        In standard deviations of the noise.
    """
    if not 0 <= threshold < math.inf:
        raise ValueError(f"threshold must be finite and not negative, got {threshold!r}")
    empty = np.zeros((0, 2), np.float32)
    return Curve(float(threshold), float(threshold), 0.0, 0, empty, empty)


def weighted_curve(patches: int, weight: float = 2 * math.sqrt(2), reweightings: int = 3) -> Curve:
    """WNNM's curve: s → max(s − weight·√patches / t, 0), where t estimates the clean value.

    Parameters
    ----------
    patches : int
        Columns of the matrices. The first estimate is t = √max(s² − patches, 0).
    weight : float
        The constant c of Gu et al. (2014).
    reweightings : int
        How often the threshold is applied, each result being the next t; from 1 to 100.
    """
    if not (patches >= 1 and 0 <= weight < math.inf and reweightings in range(1, 101)):
        raise ValueError(
            "patches must be at least 1, weight finite and not negative, and reweightings from 1 "
            f"to 100; got {patches!r}, {weight!r} and {reweightings!r}"
        )
    threshold = weight * math.sqrt(patches)
    floor = math.sqrt(patches / 2 + math.hypot(patches / 2, threshold)) if weight else 0.0
    return soft_curve(threshold)._replace(
        floor=floor, noise_power=float(patches), reweightings=int(reweightings)
    )


def polynomial_curve(coefficients: ArrayLike, limits: ArrayLike) -> Curve:
    """OSC's curves: an odd polynomial for each singular value, the greatest first.

    Parameters
    ----------
    coefficients : array_like, shape (singular values, terms)
        Value i becomes ``s * sum(coefficients[i, j] * (s / limits[i, 1]) ** (2 * j) for j ...)``.
    limits : array_like, shape (singular values, 2)
        The least and greatest s for each polynomial. Outside them, s is left as it is.
    """
    coefficients, limits = (np.array(a, np.float32, order="C") for a in (coefficients, limits))
    if coefficients.ndim != 2 or not coefficients.size or limits.shape != (len(coefficients), 2):
        raise ValueError(
            "coefficients and limits must have shapes (singular values, terms) and "
            f"(singular values, 2), got {coefficients.shape} and {limits.shape}"
        )
    if not (np.isfinite(coefficients).all() and np.isfinite(limits).all() and limits.min() >= 0):
        raise ValueError("coefficients and limits must be finite, and limits not negative")
    return Curve(0.0, 0.0, 0.0, 0, coefficients, limits)


@worker
def gain(curve: Curve, index: int, value: Vector) -> Vector:
    """The factor by which singular value number `index` is multiplied."""
    if len(curve.coefficients):
        least, greatest = curve.limits[index, 0], curve.limits[index, 1]
        scaled, total = value / (greatest + _TINY), broadcast(0)
        for term in range(curve.coefficients.shape[1] - 1, -1, -1):
            total = total * scaled * scaled + curve.coefficients[index, term]
        return where((value >= least) & (value <= greatest), total, 1)
    if curve.reweightings:
        shrunk = sqrt(maximum(value * value - curve.noise_power, 0))
        for _ in range(curve.reweightings):
            shrunk = maximum(value - curve.threshold / (shrunk + _TINY), 0)
    else:
        shrunk = maximum(value - curve.threshold, 0)
    return shrunk / (value + _TINY)
