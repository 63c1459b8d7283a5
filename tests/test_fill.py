import numpy as np
import pytest
from scipy.ndimage import convolve
from skimage.measure import block_reduce

from fastlr.kernels.filters.fill import fill_holes


def slow_means(total, weight):
    if total.size == 1:
        return total / np.maximum(weight, 0.02)

    def blur(plane, side):
        return convolve(plane, np.outer(*[[side, 1, side]] * 2), mode="nearest")

    coarse = slow_means(block_reduce(total, 2), block_reduce(weight, 2))
    guess = blur(np.kron(coarse, np.ones((2, 2)))[: len(total), : total.shape[1]], 0.5) / 4
    return (blur(total, 0.3) + 0.02 * guess) / (blur(weight, 0.3) + 0.02)


@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (33, 2), (45, 70)])
@pytest.mark.parametrize("density", [0.3, 0.97])
def test_filling_matches_the_slow_version(shape, density):
    rng = np.random.default_rng(0)
    plane, missing = rng.standard_normal(shape, np.float32), rng.random(shape) < density
    expected = np.where(missing, slow_means(plane * ~missing, 1.0 * ~missing), plane)
    np.testing.assert_allclose(fill_holes(plane[None], missing[None], 2)[0], expected, atol=1e-5)


def test_holes_are_filled_from_their_surroundings_alone():
    ramp = np.add.outer(np.arange(41), np.arange(57), dtype=np.float32)[None]
    missing = np.random.default_rng(0).random(ramp.shape) < 0.3
    missing[0, 10:26, 20:36] = True
    filled = fill_holes(np.where(missing, np.float32(1e6), ramp), missing)
    np.testing.assert_array_equal(filled[~missing], ramp[~missing])
    assert np.abs(filled - ramp).max() < 9
    assert np.median(np.abs(filled - ramp)[missing]) < 1
