import numpy as np
import pytest
import skimage.data

import fastlr
from fastlr import kernels
from fastlr.methods.model_file import ModelFile, write_model
from fastlr.methods.scene import Run
from fastlr.training.paper import fit_polynomials, train_paper
from tests import slow_spectral as slow

BRICKS = skimage.data.brick().astype(np.float32)


def pair(picture, sigma):
    clean = (picture - picture.mean()) / sigma
    return clean + np.random.default_rng(0).standard_normal(clean.shape, np.float32), clean


@pytest.fixture(scope="module")
def model():
    shares = []
    examples = {sigma: [pair(BRICKS[:160, :160], sigma)] for sigma in (30, 10)}
    model = train_paper(examples, Run(2, shares.append), patch=5, terms=3)
    assert sum(shares) == pytest.approx(1)
    return model


def test_first_pass_is_the_least_squares_fit_to_the_clean_projections(model):
    noisy, clean = (x + np.float32(12.8) for x in pair(BRICKS[:160, :160], 10))
    values, targets = [], []
    for index in slow.pixel_indices(noisy, kernels.Grouping(5, 25, 5, (31, 31))):
        u, s, vt = np.linalg.svd(noisy[index].astype(float))
        values.append(s)
        targets.append(np.diag(u.T @ clean[index] @ vt.T))
    expected = fit_polynomials(np.array(values), np.array(targets), 3)
    typical = np.median(values, axis=0)
    fitted = slow.polynomial(typical, model.coefficients[0, 0], model.limits[0, 0])
    assert np.allclose(fitted, slow.polynomial(typical, *expected), atol=0.02)


def test_fit_recovers_a_polynomial_and_ignores_stragglers():
    values = np.append(np.linspace(1, 2, 1000), [30, 40])[:, None]
    coefficients, limits = fit_polynomials(values, np.minimum(values, 2) ** 3 / 8 - values / 4, 2)
    assert np.allclose(limits, [[1, 2]])
    assert np.allclose(coefficients, [[-0.25, 0.5]], atol=1e-5)


def test_a_saved_model_denoises_an_unseen_part(model, tmp_path):
    model.save(tmp_path / "bricks.npz")
    loaded = fastlr.OscPaperModel.load(tmp_path / "bricks.npz")
    clean = BRICKS[300:364, 300:364]
    noisy = clean + 30 * np.random.default_rng(1).standard_normal(clean.shape)
    results = [fastlr.denoise(noisy, 30, preset="paper", config=m.config) for m in (model, loaded)]
    assert np.array_equal(*results)
    assert np.std(results[0] - clean) < 9
    assert [loaded.nearest(sigma)[0] for sigma in (0, 17, 18, 200)] == [10, 10, 30, 30]


def test_a_model_with_the_wrong_shapes_is_damaged(model, tmp_path):
    arrays = {"coefficients": model.coefficients[:, :, :24], "limits": model.limits[:, :, :24]}
    write_model(tmp_path / "m.npz", ModelFile("osc-paper", {"levels": [1, 2], "score": 0}, arrays))
    with pytest.raises(ValueError, match="damaged"):
        fastlr.OscPaperModel.load(tmp_path / "m.npz")
