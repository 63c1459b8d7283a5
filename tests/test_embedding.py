"""fastlr inside other programs: threads, pools, signals and global state."""

import os
import signal

import pytest

from tests.process import finish, run_script, start_script

SCENES = """
    import numpy as np
    import fastlr

    def clean(seed, workers=None):
        scene = np.add.outer(np.arange(150.0), np.arange(170.0) // 20 * 9)
        noisy = scene + np.random.default_rng(seed).normal(0, 10, scene.shape)
        noisy[:40, :40] = 100  # tied patch distances
        return fastlr.denoise(noisy.astype("f4"), 10, workers=workers).tobytes()
"""

THREADS_AND_POOLS = """
    import multiprocessing
    from concurrent.futures import ThreadPoolExecutor
    import numba

    if __name__ == "__main__":
        try:
            numba.get_num_threads()
        except ValueError:
            print("unavailable")
            raise SystemExit
        expected = [clean(seed, 1) for seed in range(4)]
        assert all(clean(0, workers) == expected[0] for workers in (1, 2, 4) * 3)
        with ThreadPoolExecutor(4) as threads:
            assert list(threads.map(clean, [*range(4)] * 3)) == expected * 3
        for start in {"fork", "spawn"} & {*multiprocessing.get_all_start_methods()}:
            with multiprocessing.get_context(start).Pool(2) as pool:
                assert pool.map_async(clean, range(4)).get(timeout=300) == expected
        assert clean(1) == expected[1]
        print(numba.threading_layer())
"""


@pytest.mark.parametrize("layer", ["workqueue", "omp", "tbb"])
def test_threads_and_pools_give_the_same_bits(tmp_path, layer):
    environment = {"NUMBA_THREADING_LAYER": layer, "NUMBA_NUM_THREADS": "4"}
    output = run_script(tmp_path, SCENES + THREADS_AND_POOLS, **environment)
    if output == "unavailable":
        pytest.skip(f"Numba's {layer} layer is not installed")
    assert output == layer


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_may_import_fastlr_after_its_parent_ran_numba_threads(tmp_path):
    script = """
        import multiprocessing
        import numba, numpy as np

        def clean(_):
            import fastlr
            return fastlr.denoise(np.random.default_rng(0).normal(size=(150, 150)), 1).std()

        numba.njit(parallel=True)(lambda x: (x * x).sum())(np.ones(999))
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(pool.map_async(clean, [0]).get(timeout=300)[0])
    """
    assert float(run_script(tmp_path, script)) < 0.3


def test_importing_and_calling_change_no_global_state(tmp_path):
    script = """
        import logging, multiprocessing, os, random, signal, warnings
        import numba, numpy as np, scipy.linalg

        def state():
            return (
                dict(os.environ), numba.get_num_threads(), random.getstate(),
                np.random.get_state()[1].tobytes(), np.geterr(), logging.root.level,
                list(logging.root.handlers), list(warnings.filters),
                signal.getsignal(signal.SIGINT), multiprocessing.get_start_method(allow_none=True),
                (np.float32(1e-38) / np.float32(16)).tobytes(),  # zero if subnormals are flushed
            )

        numba.set_num_threads(3)
        before = state()
        import fastlr
        noisy = fastlr.add_noise(np.full((150, 150), 100, np.uint8), 10, 0.1, rng=0)
        fastlr.denoise(noisy, workers=2)
        fastlr.complete_matrix(np.outer(range(30), range(30)), noisy[:30, :30] > 95, rank=1)
        print([i for i, (a, b) in enumerate(zip(before, state())) if a != b])
    """
    assert run_script(tmp_path, script, NUMBA_NUM_THREADS="4") == "[]"


def test_other_threads_run_while_a_kernel_does(tmp_path):
    script = """
        import sys, threading
        import numpy as np
        from fastlr import kernels
        from fastlr.kernels.simd import parallel

        image, grouping = np.zeros((200, 200)), kernels.Grouping(16, 16, 2, (99, 99))
        kernels.match_patches(image[:32, :32], grouping, workers=1)
        sys.setswitchinterval(1000)  # only an explicit release lets this thread look
        worker = threading.Thread(target=lambda: kernels.match_patches(image, grouping, workers=1))
        worker.start()
        seen = False
        while worker.is_alive() and not seen:
            frame = sys._current_frames().get(worker.ident)
            seen = frame is not None and frame.f_code is parallel.Parallel.__call__.__code__
            worker.join(0.001)
        print(seen)
    """
    assert run_script(tmp_path, script) == "True"


CHOICES = [
    *({"preset": preset} for preset in ("balanced", "paper")),
    *({"method": "bigamp", "preset": preset} for preset in ("balanced", "paper")),
    *({"method": method} for method in ("wnnm", "nnm", "admm", "mc-bigamp")),
]


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_ctrl_c_stops_each_method_at_its_next_step_and_the_next_call_works(tmp_path):
    script = f"""
        import signal, time
        import numpy as np
        import fastlr

        signal.signal(signal.SIGINT, signal.default_int_handler)
        noisy = np.random.default_rng(0).normal(128, 20, (1000, 1000))
        for choice in {CHOICES}:
            before, shares = fastlr.denoise(noisy[:32, :32], 20, **choice), []

            def report(share):
                shares.append(share)
                if len(shares) == 1:
                    print("running", flush=True)

            try:
                fastlr.denoise(np.tile(noisy, (3, 3)), 20, progress=report, **choice)
            except KeyboardInterrupt:
                assert sum(shares) < 0.2, choice
            else:
                raise AssertionError(choice)
            assert np.array_equal(fastlr.denoise(noisy[:32, :32], 20, **choice), before)
        print("done")
    """
    process = start_script(tmp_path, script)
    for _ in CHOICES:
        if process.stdout.readline() == "running\n":
            process.send_signal(signal.SIGINT)
    assert finish(process)[0] == "done"
