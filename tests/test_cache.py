"""The cache of compiled kernels, on a copy of the package."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.process import ROOT, finish, run_script, start_script

# Calls a small kernel through the real driver, and tells whether anything was compiled.
CALL = """
    import numpy as np
    from numba.core import event
    from fastlr import kernels

    with event.install_recorder("numba:compile") as compiled:
        image = kernels.aggregate_patches(np.full((1, 2, 4, 4), 3), [[[0, 70], [0, 0]]], (80, 4))
    print(image[0, 0], bool(compiled.buffer))
"""


def install(folder):
    shutil.copytree(
        ROOT / "fastlr", folder / "fastlr", ignore=shutil.ignore_patterns("__pycache__")
    )
    return {"root": folder, "NUMBA_CACHE_DIR": None}


def test_processes_share_an_empty_cache_and_an_upgrade_replaces_it(tmp_path):
    options = install(tmp_path)
    folders = [Path(tempfile.mkdtemp(dir=tmp_path)) for _ in range(3)]
    racing = [start_script(folder, CALL, **options) for folder in folders]
    assert [finish(process)[0].split()[0] for process in racing] == ["3.0"] * 3
    assert run_script(tmp_path, CALL, **options) == "3.0 False"

    callee = (
        tmp_path / "fastlr" / "kernels" / "engine" / "aggregation.py"
    )  # not the cached function's file
    source, term = callee.read_text(encoding="utf-8"), "load8(target, lane * lines * span + i)"
    callee.write_text(source.replace(term, f"2 * {term}"), encoding="utf-8")
    assert run_script(tmp_path, CALL, **options) == "6.0 True"


def test_a_second_process_denoises_without_compiling(tmp_path):
    script = """
        import numpy as np
        from numba.core import event
        import fastlr

        with event.install_recorder("numba:compile") as compiled:
            fastlr.denoise(np.random.default_rng(0).normal(size=(32, 32)))
        print(len(compiled.buffer))
    """
    run_script(tmp_path, script)
    assert run_script(tmp_path, script) == "0"


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX paths")
def test_denoising_works_where_no_cache_can_be_written(tmp_path):
    options = install(tmp_path)
    caches = {path.with_name("__pycache__") for path in tmp_path.glob("fastlr/kernels/**/*.py")}
    # Files in the way of the folders stop root too, unlike permissions.
    for blocked in (*caches, tmp_path / "home"):
        blocked.touch()
    script = """
        import numpy as np
        import fastlr

        print(fastlr.denoise(np.random.default_rng(0).normal(size=(32, 32)), 1).std())
    """
    home = {"HOME": str(tmp_path / "home"), "XDG_CACHE_HOME": None}
    output, warnings = finish(start_script(tmp_path, script, **options, **home))
    assert float(output) < 0.3
    assert not warnings
    assert not list(tmp_path.rglob("*.nbi"))


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX limits")
def test_a_full_cache_folder_does_not_stop_a_kernel(tmp_path):
    quota = """
    import resource
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))"""
    assert run_script(tmp_path, quota + CALL, NUMBA_CACHE_DIR=str(tmp_path / "cache")) == "3.0 True"


def test_disabled_jit_is_named_as_the_cause(tmp_path):
    script = """
        import fastlr

        try:
            fastlr.denoise([[1.0]])
        except RuntimeError as error:
            print(error)
    """
    assert "unset NUMBA_DISABLE_JIT" in run_script(tmp_path, script, NUMBA_DISABLE_JIT="1")
