import itertools
from dataclasses import replace

import numpy as np
import pytest
from skimage import data

from fastlr import kernels
from fastlr.kernels.engine.grouping import ONE_FRAME, Across
from fastlr.kernels.estimators.shrinkage import layout
from fastlr.kernels.filters.fill import fill_holes
from fastlr.kernels.linalg.cosine import cosine_matrix
from fastlr.methods.osc.model import OscStage
from fastlr.methods.osc.staged import Restoration
from fastlr.methods.scene import Run, Scene
from fastlr.training.gradient import Trace
from fastlr.training.recipes import starting_weights
from tests.slow_shrinkage import overlap_add, shrink_group, stack_group


def random_stage(rng, patch, count=16, stride=4, search=(9, 12), step=0.5, across=ONE_FRAME):
    weights = np.stack([starting_weights(patch, step, across.depth)] * 2)
    used = weights[:, : layout.WINDOW, : across.depth * patch * patch]
    used += rng.normal(0, 0.02, used.shape)
    return OscStage(kernels.Grouping(patch, count, stride, search, (1, 2), across), True, weights)


def noisy_scene(rng, channels=1, holes=0.0):
    clean = (data.astronaut()[100:137, 200:245].transpose(2, 0, 1)[:channels] - 128.0) / 20
    noisy = np.ascontiguousarray(clean + rng.standard_normal(clean.shape), np.float32)
    missing = rng.random((1, *clean.shape)) < holes if holes else None
    mixing = cosine_matrix(channels).astype(np.float32) if channels > 1 else None
    return Scene(noisy[None], missing, mixing=mixing), clean


@pytest.mark.parametrize("patch", [4, 5, 6, 7, 8])
def test_shrinkage_equals_the_same_curve_on_a_true_svd(patch):
    rng = np.random.default_rng(patch)
    weights = random_stage(rng, patch).weights[0]
    estimate, residual = rng.standard_normal((2, 9, 16, patch, patch))
    estimate = estimate * rng.uniform(0.2, 3, (9, 1, 1, 1)) + rng.normal(0, 4, (9, 1, patch, patch))
    patches, confidence = kernels.shrink_patches(estimate, residual, weights)
    for g in range(9):
        change, weight = shrink_group(estimate[g], residual[g], weights)
        np.testing.assert_allclose(patches[g], estimate[g] + change, atol=2e-4)
        np.testing.assert_allclose(confidence[g], weight, rtol=1e-3)


@pytest.mark.parametrize(("patch", "count", "holes"), [(8, 16, 0), (5, 16, 0.3), (6, 32, 0.3)])
def test_a_stage_equals_match_shrink_and_overlap_add(patch, count, holes):
    rng = np.random.default_rng(0)
    scene, _ = noisy_scene(rng, holes=holes)
    [planes] = scene.planes
    missing = np.zeros(planes.shape, bool) if scene.missing is None else scene.missing[0]
    restoration, stage = Restoration(scene), random_stage(rng, patch, count)
    restoration.apply(random_stage(rng, 8, step=None), Run())
    before = restoration.estimate()[0].astype(float)
    restoration.apply(stage, Run(2))

    residual = np.where(missing[0], 0, planes[0] - before)
    corners = kernels.match_patches(before, stage.grouping)
    groups = (kernels.gather_patches(x, corners, patch) for x in (before, residual))
    near = np.clip(corners[:, :, 0] + patch // 2 - 8, 0, np.array(before.shape) - 16)
    shares = [missing[0, y : y + 16, x : x + 16].mean() for y, x in near]
    changes, weights = zip(
        *(shrink_group(e, r, stage.weights[0], h) for e, r, h in zip(*groups, shares, strict=True)),
        strict=True,
    )
    window = stage.weights[0, layout.WINDOW, : patch * patch].reshape(patch, patch)
    last_step = before - fill_holes(planes, missing)[0]
    step = overlap_add(changes, corners, before.shape, weights, window)
    step += stage.weights[0, layout.CONSTANTS, layout.MOMENTUM] * last_step
    np.testing.assert_allclose(restoration.estimate()[0], before + step, atol=5e-4)


@pytest.mark.parametrize(
    ("patch", "count", "across"),
    [
        (8, 16, Across(2, 2, 1, (1, 2), 0.2)),
        (5, 32, Across(3, 2, 0, (1, 3))),
        (4, 16, Across(8, 8, 3, (2, 5), 0.3)),
        (7, 16, Across()),
    ],
)
def test_a_stage_across_frames_equals_its_slow_twin(patch, count, across):
    rng = np.random.default_rng(0)
    clean = np.stack([data.camera()[100 + t : 126 + t, 200 + t : 230 + t] for t in range(25)]) / 20
    noisy = (clean - clean.mean() + rng.standard_normal(clean.shape)).astype(np.float32)
    restoration = Restoration(Scene(noisy[:, None]))
    stage = random_stage(rng, patch, count, patch, step=None, across=across)
    restoration.apply(stage, Run(2))

    grouping, (total, divisor) = stage.grouping, np.zeros((2, *noisy.shape))
    sides = across.depth, patch, patch
    window = stage.weights[0, layout.WINDOW, : grouping.size].reshape(sides)
    grid = across.references(25), grouping.references(26, 0), grouping.references(30, 1)
    for corner in itertools.product(*grid):
        corners = stack_group(noisy, grouping, corner)
        boxes = [tuple(map(slice, c, np.add(c, sides))) for c in corners]
        group = np.array([noisy[box] for box in boxes], float)
        elsewhere = np.mean([c[0] != corner[0] for c in corners])
        changes = shrink_group(group, 0 * group, stage.weights[0], elsewhere=elsewhere)
        for box, change, weight in zip(boxes, *changes, strict=True):
            total[box] += weight * window * change
            divisor[box] += weight * window
    error = np.abs(restoration.estimate().reshape(noisy.shape) - noisy - total / divisor)
    assert np.median(error) < 2e-4
    assert error.mean() < 5e-3  # keys keep 12 bits of a distance, so a near tie may go either way


@pytest.mark.parametrize(("channels", "holes", "frames"), [(1, 0.3, 1), (3, 0, 1), (1, 0.2, 3)])
def test_gradient_matches_finite_differences(channels, holes, frames):
    rng = np.random.default_rng(1)
    scene, clean = noisy_scene(rng, channels, holes)
    across = ONE_FRAME
    if frames > 1:
        across, clean = Across(2, 2, offsets=()), np.tile(clean[:, :16], (1, frames, 1))
        noisy = (clean + rng.standard_normal(clean.shape)).reshape(frames, 1, 16, -1)
        scene = Scene(noisy.astype(np.float32), rng.random(noisy.shape) < holes)
    # A 4×4 search takes every candidate, so that the groups do not change with the weights.
    stages = [
        random_stage(rng, p, search=(4, 4), step=s, across=across)
        for p, s in ((8, None), (5, 0.5), (6, 0.5))
    ]
    trace, role = Trace(scene, stages, 1), int(channels > 1)
    gradients = trace.gradient(2 * (trace.estimate - clean))

    def loss(index, change):
        changed = [*stages]
        changed[index] = replace(stages[index], weights=stages[index].weights + change)
        return np.sum((Trace(scene, changed, 1).estimate - clean) ** 2)

    checked = 0
    for index, gradient in enumerate(gradients):
        for row in [*range(layout.CURVES), *range(layout.CURVES, layout.CONSTANTS + 1, 4), -2, -1]:
            change, size = np.zeros_like(gradient), np.linalg.norm(gradient[role, row])
            if size > 0.2:  # smaller slopes drown in float32's rounding
                change[role, row] = 0.005 * gradient[role, row] / size
                slope = (loss(index, change) - loss(index, -change)) / 0.01
                assert slope == pytest.approx(size, rel=0.03), (index, row)
                checked += 1
    assert checked > 50


@pytest.mark.parametrize("seed", range(6))
def test_aggregation_equals_plain_overlap_add(seed):
    rng = np.random.default_rng(seed)
    patch, count, groups = rng.integers(1, 17), rng.integers(1, 40), rng.integers(1, 30)
    shape = tuple(rng.integers(patch, 150, 2))
    corners = np.stack([rng.integers(0, s - patch + 1, (groups, count)) for s in shape], axis=1)
    patches = rng.standard_normal((groups, count, patch, patch))
    options = {
        "weights": rng.random((groups, count)) + 0.1,
        "window": rng.random((patch, patch)) + 0.1,
    }
    one, two = (
        kernels.aggregate_patches(patches, corners, shape, workers=n, **options) for n in (1, 2)
    )
    np.testing.assert_allclose(one, overlap_add(patches, corners, shape, **options), atol=1e-5)
    np.testing.assert_array_equal(one, two)


def test_patches_outside_the_image_are_refused():
    with pytest.raises(ValueError, match="inside the image"):
        kernels.aggregate_patches(np.ones((1, 1, 4, 4)), [[[7], [0]]], (10, 10))
