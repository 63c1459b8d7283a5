"""Fitting the shares in which scales are merged and polished, by least squares."""

from functools import partial
from pathlib import Path

import numpy as np

from fastlr.common.arrays import mixed
from fastlr.kernels.simd.vector import Floats
from fastlr.methods.method import Method
from fastlr.methods.scene import Run
from fastlr.pipeline.scales import Scales, Shares, Step
from fastlr.training.apertures import with_shared_error
from fastlr.training.recorded import Recording, recording
from fastlr.transforms.pyramid import halved

_SHAPES = Shares(np.zeros((2, 10), np.float32), np.zeros((5, 10), np.float32))
_ROUNDS, _SHOTS, _SIDE = 3, 200, 256  # each scale's input depends on the shares of the last round
_LEAST_ERROR = 0.01
_RIDGE = 3e-3


def fit_scales(path: Path, method: Method, run: Run, effort: float = 1.0) -> None:
    rng, shares = np.random.default_rng(0), _SHAPES
    for _ in range(_ROUNDS):
        sums = {name: np.zeros((own.size + 1,) * 2) for name, own in shares._asdict().items()}
        for _ in range(max(round(_SHOTS * effort), 2)):
            shot = recording(rng, _SIDE)
            Scales(shot.group, method, shares, partial(_add, sums, shot)).restore(shot.scene, run)
        shares = Shares(*map(_solved, sums.values(), _SHAPES))
    np.savez(path, **shares._asdict())


def _add(sums: dict[str, np.ndarray], shot: Recording, step: Step) -> None:
    """Add to a step's normal equations, weighted so that each picture's PSNR counts alike."""
    clean, apertures = shot.clean, shot.apertures
    for _ in range(step.cell // 2):
        clean, apertures = halved(clean), None if apertures is None else apertures[::2, ::2]
    clean = mixed(shot.scene.mixing, clean)[: len(step.conditions)]
    error = clean / step.unit - step.estimate[0]
    weight = 1 / ((np.mean(np.square(error)) + _LEAST_ERROR) * error.size * step.cell)
    for c, conditions in enumerate(step.conditions):
        planes = [*(plane[0, c] for plane in step.planes), error[c]]
        counted = [with_shared_error(plane, apertures) for plane in planes]
        products = np.einsum("iyx,jyx->ij", np.array(counted, float), np.array(planes))
        terms = np.zeros((len(planes), len(sums[step.name])))
        terms[:-1, :-1], terms[-1, -1] = np.kron(np.eye(len(step.planes)), conditions), 1
        sums[step.name] += weight * terms.T @ products @ terms


def _solved(sums: np.ndarray, like: Floats) -> Floats:
    system = sums[:-1, :-1] + np.diag(_RIDGE * sums.diagonal()[:-1] + 1e-9)
    return np.linalg.solve(system, sums[:-1, -1]).reshape(like.shape).astype(np.float32)
