"""Scripts written for BM3D, in Python and in MATLAB's form."""

import numpy as np
import pytest
from numpy.fft import fft2, ifft2

import fastlr
from benchmarks import plug_and_play
from fastlr import compat, matlab
from fastlr.compat.power import fitted_spectrum
from fastlr.kernels.linalg.cosine import cosine_matrix
from fastlr.noise.spectrum import LAGS, autocovariance
from tests.scenes import colour_photo, noisy, photo, rms

CLEAN, COLOUR = photo()[40:136, 50:130] / 255, colour_photo()[:64, :80] / 255
NOISY, SPECTRA = noisy(CLEAN, 0.1), plug_and_play.spectra(CLEAN.shape)


def test_sigma_is_in_the_units_of_z_and_the_result_is_float():
    result = compat.bm3d(NOISY, 0.1)
    assert rms(result - fastlr.denoise(NOISY, 0.1)) < 1e-4
    assert rms(compat.bm3d(255 * NOISY + 7, 25.5) - (255 * result + 7)) < 0.1
    assert compat.bm3d(np.uint8(255 * CLEAN)[..., None], [5]).dtype == np.float64
    np.testing.assert_allclose(compat.bm3d(NOISY, 0), NOISY, atol=1e-6)


def test_a_flat_power_spectrum_is_white_noise():
    psd = np.full(CLEAN.shape, 0.1**2 * CLEAN.size)
    assert rms(compat.bm3d(NOISY, psd) - compat.bm3d(NOISY, 0.1)) < 1e-4


@pytest.mark.parametrize("kind", SPECTRA)
def test_a_fitted_spectrum_gives_each_cosine_its_variance(kind):
    power = SPECTRA[kind] / SPECTRA[kind].mean()
    lags, cosines = np.subtract.outer(range(8), range(8)), cosine_matrix(8)

    def variances(covariance):
        pairs = covariance[lags[:, :, None, None], lags]
        return np.einsum("ki,kj,lm,ln,ijmn->kl", *[cosines] * 4, pairs, optimize=True)

    fitted = np.roll(autocovariance(fitted_spectrum(power)), LAGS[0], (0, 1))
    np.testing.assert_allclose(variances(fitted), variances(ifft2(power).real), 0.1, 0.01)


@pytest.mark.parametrize("kind", SPECTRA)
def test_a_power_spectrum_does_better_than_its_sigma(kind):
    power = SPECTRA[kind] / SPECTRA[kind].mean()
    z = CLEAN + ifft2(fft2(NOISY - CLEAN) * power**0.5).real
    told = compat.bm3d(z, power * 0.1**2 * CLEAN.size)
    allowed = 1.05 if kind == "diagonal" else 1  # a cosine cannot tell the two diagonals apart
    assert rms(told - CLEAN) < allowed * rms(compat.bm3d(z, 0.1) - CLEAN)


@pytest.mark.parametrize("sigmas", [0.1, [0.05, 0.1, 0.15], [0.1, 0, 0.1]])
@pytest.mark.parametrize("function", [compat.bm3d, compat.bm3d_rgb])
def test_channels_are_denoised_together_each_with_its_noise(function, sigmas):
    sigmas = np.broadcast_to(sigmas, 3)
    z = COLOUR + sigmas * np.random.default_rng(0).normal(size=COLOUR.shape)
    apart = np.dstack([compat.bm3d(z[..., c], sigmas[c]) for c in range(3)])
    result = function(z, sigmas)
    assert rms(result - COLOUR) < rms(apart - COLOUR)
    assert rms(function(z, np.ones(z.shape) * sigmas**2 * z[..., 0].size) - result) < 1e-4


def test_flat_areas_of_an_iterate_are_not_taken_for_drawn():
    z = NOISY.copy()
    z[30:50, 30:50] = 0
    assert np.all(compat.bm3d(z, 0.2)[30, 30:50] != 0)


@pytest.mark.parametrize("period", [2.5, 3, 4])
def test_faint_stripes_die_away_in_a_loop(period):
    rows, columns = np.indices((48, 48))
    stripes = 0.05 * np.sin(2 * np.pi * (0.3 * rows + columns) / period)
    z = stripes + rows / 48
    for _ in range(15):
        z = compat.bm3d(z, 0.06)
    assert np.mean((z - rows / 48) * stripes) < np.mean(stripes**2) / 4


def test_missing_values_stay_and_do_not_spread():
    z = np.where(np.eye(*NOISY.shape), np.nan, NOISY)
    np.testing.assert_array_equal(np.isnan(compat.bm3d(z, 0.1)), np.isnan(z))


def test_the_loops_restore_a_picture():
    clean = 255 * CLEAN[:48, :48]
    for loop in (plug_and_play.deblurring, plug_and_play.inpainting):
        assert rms(loop(clean, compat.bm3d) - clean) < rms(loop(clean, lambda z, _: z) - clean) / 2


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("z", np.zeros(9)),
        ("sigma_psd", -1),
        ("sigma_psd", np.nan),
        ("sigma_psd", [0.1, 0.2]),
        ("sigma_psd", np.ones((8, 8))),
        ("sigma_psd", np.abs(fft2(np.sin(np.indices(CLEAN.shape)[1] * np.pi / 2))) ** 2),
        ("profile", "refilter"),
        ("profile", compat.BM3DProfile()),
        ("stage_arg", compat.BM3DStages.HARD_THRESHOLDING),
        ("stage_arg", CLEAN),
        ("blockmatches", (True, False)),
        ("blockmatches", (np.zeros(5), False)),
    ],
)
def test_what_cannot_be_honoured_is_named(name, value):
    with pytest.raises(ValueError, match=f"^{name} "):
        compat.bm3d(**{"z": NOISY, "sigma_psd": 0.1, name: value})


def test_a_single_channel_loses_its_axis_as_in_the_package():
    assert np.array_equal(compat.bm3d(NOISY[..., None], 0.1, "lc"), compat.bm3d(NOISY, 0.1, "lc"))


def test_the_legacy_call_has_sigma_on_255_and_its_result_on_1(capsys):
    assert matlab.fastlr_bm3d(1, NOISY) == 0
    assert not capsys.readouterr().out
    for y, z in [(CLEAN, 255 * NOISY), (255 * CLEAN, NOISY)]:
        psnr, estimate = matlab.fastlr_bm3d(y, z, 25.5, "lc", 0, nargout=2)
        assert rms(estimate - compat.bm3d(NOISY, 0.1, "lc")) < 1e-4
        assert psnr == pytest.approx(fastlr.psnr(CLEAN, estimate, data_range=1))
    assert not capsys.readouterr().out


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (matlab.fastlr_bm3d, (NOISY, 0.1), "legacy arguments"),
        (matlab.fastlr_bm3d, (1, COLOUR), "z must be grey"),
        (matlab.fastlr_bm3d, (CLEAN[1:], NOISY), "y must be 1"),
        (matlab.fastlr_bm3d, (1, NOISY, 25, "quick"), "profile must"),
        (matlab.fastlr_cbm3d, (1, NOISY, 25), "z must be M×N×3"),
        (matlab.fastlr_cbm3d, (1, COLOUR), "sigma must"),
        (matlab.fastlr_cbm3d, (1, COLOUR, 25, "np", 0, "pca"), "colorspace must"),
    ],
)
def test_a_bad_legacy_argument_is_named(function, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        function(*arguments)
