"""The .m functions in GNU Octave. One session serves several tests."""

import inspect
import os
import shutil
import subprocess
import venv
from pathlib import Path

import numpy as np
import pytest
import scipy.io

import fastlr
from fastlr import matlab
from tests.octave import matlab_path, needs_octave, run_octave, wait_until
from tests.test_matlab import CLEAN, MIXED, NOISY, quick_par
from tests.test_matlab_completion import OBSERVED, Z

pytestmark = needs_octave

PACKAGE = Path(fastlr.__file__).parent
AWKWARD = "it's é 日本 $(touch x) `touch x` %PATH% [a] ;&" + ('"\\*' if os.name == "posix" else "")
FRAMES = np.dstack([MIXED, MIXED[::-1]]).astype(np.uint16) * 257
ODD = np.random.default_rng(0).integers(0, 100, (35, 259, 3)).astype(float)
CROWDED = matlab.imnoise(MIXED, "salt & pepper", 0.7, rng=1)

SESSION = """
load('in.mat');
out.filtered = adpmedian(frames, 7);

Par = ParSet(20);
out.Par = Par;
Par.Iter = 3; Par.SearchWin = 8; Par.patnum = 40;
out.wnnm = WNNM_DeNoising(single(noisy), clean, Par);

model = osc_train({clean, clean'}, 20, 'PatchSize', 4, 'Order', 1);
out.osc = osc_denoise(noisy, 20, model, 'Feedback', 0.2);

[out.denoised, out.noise] = fastlr_denoise(mixed, 'Model', getenv('MODEL'), 'Mask', clean > 200);
fastlr_denoise(noisy / 255, 20);
out.warning = lastwarn();

for name = {'int8', 'uint16', 'int32', 'uint64', 'single', 'double'}
    out.(name{1}) = adpmedian(cast(odd, name{1}), 3);
end
out.logical = adpmedian(odd > 50, 3);
mkdir('below'); copyfile('fast.npz', 'below/own.npz'); cd('below');
out.relative = fastlr_denoise(noisy, 20, 'Model', 'own.npz', 'Progress', true);
cd('..');
out.has_bm3d = exist('BM3D');

out.lrmc = lrmc_bigamp(mixed, 10, 'M', 5, 'Nk', 30);

problem = BiGAMPProblem();
[problem.M, problem.L] = size(Z);
[problem.rowLocations, problem.columnLocations] = find(observed);
opt = BiGAMPOpt('nit', 300, 'error_function', @(estimate) norm(estimate - Z, 'fro'));
[out.learned, opt, ~, out.history] = EMBiGAMP_MC(sparse(Z .* observed), problem, opt);
object = Problem();  % GAMPmatlab's own are objects
for [value, name] = problem, object.(name) = value; end
object.N = 3;
[out.lite, ~, out.lite_history] = BiGAMP_Lite(Z(observed), 1, 1, 1e-8, object, opt);

absent = [getenv('MODEL') '%s\\n'];
try, fastlr_denoise(noisy, 'Model', absent); catch e, out.absent = uint8(e.message); end
try, csnr(clean, clean, 0); catch e, out.identifier = e.identifier; end
try, adpmedian(complex(clean), 3); catch e, out.complex = uint8(e.message); end
out.variable = getenv('FASTLR_CALL_FOLDER');
save('-v6', 'out.mat', '-struct', 'out');
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("octave")


@pytest.fixture(scope="module")
def out(folder):
    (folder / AWKWARD).mkdir()
    model = shutil.copy(PACKAGE / "models" / "fast.npz", folder / f"{AWKWARD}.npz")
    shutil.copy(model, folder / "fast.npz")
    (folder / "numpy.py").write_text("raise SystemExit('imported from the current folder')")
    inputs = {"clean": CLEAN, "noisy": NOISY, "mixed": MIXED, "frames": FRAMES}
    scipy.io.savemat(folder / "in.mat", inputs | {"odd": ODD, "Z": Z, "observed": OBSERVED})
    (folder / "Problem.m").write_text(
        "classdef Problem\nproperties\nM\nL\nN\nrowLocations\ncolumnLocations\nend\nend\n"
    )
    variables = {"TMPDIR": str(folder / AWKWARD), "MODEL": str(model)}
    printed = run_octave(SESSION, folder, matlab_path(), **variables)
    return scipy.io.loadmat(folder / "out.mat", mat_dtype=True) | {"printed": printed}


@pytest.mark.parametrize("name", ["int8", "uint16", "int32", "uint64", "single", "double"])
def test_a_large_array_crosses_in_every_class(out, name):
    np.testing.assert_array_equal(out[name], matlab.adpmedian(ODD.astype(name), 3), strict=True)


def test_a_logical_array_crosses(out):
    np.testing.assert_array_equal(out["logical"], matlab.adpmedian(ODD > 50, 3), strict=True)


def test_a_call_has_the_current_folder_and_its_output_is_shown(out):
    np.testing.assert_array_equal(out["relative"], fastlr.denoise(NOISY, 20, preset="fast"))
    assert "denoising 100%" in out["printed"]


def test_bm3d_is_on_the_path_only_when_asked_for(out, tmp_path):
    assert not out["has_bm3d"].item()
    scipy.io.savemat(tmp_path / "in.mat", {"clean": CLEAN, "noisy": NOISY})
    script = """
    load('in.mat');
    disp(get_first_help_sentence('BM3D')); disp(get_first_help_sentence('CBM3D'));
    [score, grey] = BM3D(clean, noisy, 20);
    [~, colour] = CBM3D(1, repmat(noisy, 1, 1, 3), 20, 'lc', 0, 'yCbCr');
    save('-v6', 'out.mat', 'score', 'grey', 'colour');
    """
    printed = run_octave(script, tmp_path, matlab_path(options=["--bm3d"]))
    results = scipy.io.loadmat(tmp_path / "out.mat")
    assert printed.startswith("BM3D Not BM3D: this runs fastlr") and "Not CBM3D" in printed
    assert f"fastlr (not BM3D), sigma 20: PSNR {results['score'].item():.2f} dB" in printed
    np.testing.assert_array_equal(results["grey"], fastlr.compat.bm3d(NOISY / 255, 20 / 255))
    colour = fastlr.compat.bm3d_rgb(np.dstack([NOISY / 255] * 3), 20 / 255, "lc", "YCbCr")
    np.testing.assert_array_equal(results["colour"], colour)


def test_a_stack_keeps_its_class_and_orientation(out):
    np.testing.assert_array_equal(out["filtered"], matlab.adpmedian(FRAMES, 7), strict=True)


def test_par_holds_doubles_and_its_edits_take_effect(out):
    par = dict(zip(out["Par"].dtype.names, out["Par"].item(), strict=True))
    assert par == matlab.ParSet(20)
    assert {value.dtype.name for value in par.values()} == {"float64"}
    expected = matlab.WNNM_DeNoising(np.float32(NOISY), None, quick_par())
    np.testing.assert_array_equal(out["wnnm"], expected, strict=True)


def test_a_model_crosses_both_ways(out):
    model = matlab.osc_train([CLEAN, CLEAN.T], 20, PatchSize=4, Order=1)
    np.testing.assert_allclose(out["osc"], matlab.osc_denoise(NOISY, 20, model, Feedback=0.2))


def test_options_and_a_second_result_cross(out):
    expected = fastlr.denoise(MIXED, preset="fast", mask=CLEAN > 200)
    np.testing.assert_array_equal(out["denoised"], expected, strict=True)
    assert out["noise"]["impulse_density"].item().item() == pytest.approx(0.3, abs=0.05)


def test_lrmc_bigamp_is_the_python_function(out):
    np.testing.assert_array_equal(out["lrmc"], matlab.lrmc_bigamp(MIXED, 10, M=5, Nk=30))


@pytest.mark.parametrize(("name", "history"), [("learned", "history"), ("lite", "lite_history")])
def test_a_matrix_is_completed_and_scored_by_the_users_function(out, name, history):
    error = np.linalg.norm(out[name]["Ahat"].item() @ out[name]["xhat"].item() - Z)
    assert error < 1e-4 * np.linalg.norm(Z)
    assert out[history]["errZ"].item().item() == pytest.approx(error)


def test_errors_and_warnings_become_matlabs(out):
    assert out["identifier"].item() == "fastlr:TypeError"
    assert b"complex values" in out["complex"].tobytes()
    assert "25/255" in out["warning"].item()


def test_text_stays_text_and_nothing_stays_behind(out, folder):
    message = out["absent"].tobytes().decode()
    assert "é 日本 $(touch x)" in message
    assert r".npz%s\\n" in message
    assert not (folder / "x").exists()
    wait_until(lambda: not list((folder / AWKWARD).iterdir()))
    assert not out["variable"].size


def test_every_m_file_calls_the_python_function_of_its_name():
    for path in (PACKAGE / "matlab" / "m").glob("*.m"):
        assert inspect.isfunction(getattr(matlab, path.stem))
        assert f"('{path.stem}', " in path.read_text()


def test_an_inactive_environment_is_found_from_the_folder_alone(tmp_path):
    prefix = tmp_path / AWKWARD
    venv.create(prefix, symlinks=os.name == "posix")
    python = prefix / ("bin/python" if os.name == "posix" else "Scripts/python.exe")
    ask = "import sys, sysconfig; sys.stdout.buffer.write(sysconfig.get_path('purelib').encode())"
    packages = Path(subprocess.check_output([python, "-c", ask]).decode())
    (packages / "dependencies.pth").write_text(str(Path(np.__file__).parents[1]))
    ignored = shutil.ignore_patterns("python.txt", "__pycache__")
    shutil.copytree(PACKAGE, packages / "fastlr", ignore=ignored)
    script = "fprintf('%.2f', csnr(zeros(4), 20 * ones(4), 1, 1))"
    functions = packages / "fastlr" / "matlab" / "m"
    assert matlab_path(python, prefix) == str(functions)
    assert not (functions / "private" / "python.txt").exists()
    assert run_octave(script, tmp_path, str(functions)) == "22.11"


def test_a_missing_python_is_an_error_that_says_what_to_do(tmp_path):
    script = "try, ParSet(20); catch e, disp(e.message); end"
    output = run_octave(script, tmp_path, matlab_path(), FASTLR_PYTHON=str(tmp_path / "absent"))
    assert "absent was interrupted or failed" in output
    assert "fastlr matlab-path" in output


def test_the_python_functions_agree_with_octaves_image_package(tmp_path):
    rng = np.random.default_rng(0)
    ramp = np.r_[np.arange(-3, 515) / 510, rng.random(200)][None]
    images = {
        "a": ramp,
        "b": np.float32(ramp),
        "c": np.arange(256, dtype=np.uint8)[None],
        "d": np.arange(65536, dtype=np.uint16)[None],
        "e": np.arange(-32768, 32768, dtype=np.int16)[None],
    }
    scipy.io.savemat(tmp_path / "in.mat", {"images": images, "g": CROWDED})
    script = """
    if isempty(pkg('list', 'image')), disp('no package'); return; end
    pkg load image
    load('in.mat');
    for [x, name] = images
        out.(name) = {im2double(x), im2uint8(x), uint8(x * 255), psnr(x, fliplr(x), 7), ...
            psnr(x, fliplr(x)), imnoise(x, 'gaussian', 0.03, 0)};
    end
    for side = [7 5 3]  % the smallest window that qualifies has the last word
        ranked = @(k) ordfilt2(g, k, true(side), zeros(side), 'symmetric');
        [low, middle, high] = deal(ranked(1), ranked((side^2 + 1) / 2), ranked(side^2));
        if side == 7, out.filtered = middle; end
        value = merge(low < g & g < high, g, middle);
        out.filtered = merge(low < middle & middle < high, value, out.filtered);
    end
    rand('state', 0); randn('state', 0); grey = repmat(uint8(128), 512);
    out.noise = {imnoise(grey, 'gaussian'), imnoise(grey, 'salt & pepper')};
    save('-v6', 'out.mat', '-struct', 'out');
    """
    if "no package" in run_octave(script, tmp_path):
        pytest.skip("Octave's image package is not installed")
    out = scipy.io.loadmat(tmp_path / "out.mat", mat_dtype=True)
    np.testing.assert_array_equal(matlab.adpmedian(CROWDED, 7), out["filtered"])
    for name, x in images.items():
        double, byte, cast, ratio, usual_ratio, shifted = out[name][0]
        np.testing.assert_allclose(matlab.im2double(x), double, rtol=1e-14)
        np.testing.assert_array_equal(matlab.im2uint8(x), byte, strict=True)
        np.testing.assert_array_equal(matlab.uint8(x * np.float32(255)), cast, strict=True)
        assert matlab.psnr(x, x[:, ::-1], 7) == pytest.approx(ratio.item(), abs=1e-4)
        if x.dtype.kind != "i":  # Octave's peak for int16 is half of MATLAB's
            assert matlab.psnr(x, x[:, ::-1]) == pytest.approx(usual_ratio.item(), abs=1e-4)
        if x.dtype.kind != "f":  # Octave does not clip floats here, and MATLAB does
            np.testing.assert_array_equal(matlab.imnoise(x, "gaussian", 0.03, 0), shifted)
    for kind, theirs in zip(["gaussian", "salt & pepper"], out["noise"][0], strict=True):
        ours = matlab.imnoise(np.full((512, 512), 128, np.uint8), kind, rng=0)
        assert (ours.mean(), ours.std()) == pytest.approx((theirs.mean(), theirs.std()), abs=0.5)
