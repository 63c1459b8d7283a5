import pytest

from tests.process import run_script
from tests.properties import check


@pytest.mark.filterwarnings("ignore:sigma")
def test_random_calls_give_finite_results():
    for seed in range(1000, 1110):
        check(seed)


def test_no_kernel_reads_or_writes_out_of_bounds(tmp_path):
    script = """
        import numpy as np
        import pytest
        from fastlr.kernels.simd.jit import worker
        from fastlr.kernels.simd.parallel import Parallel
        from fastlr.kernels.simd.vector import load, store
        from tests.properties import check

        @Parallel
        @worker
        def copy(task, thread, job):
            values, source, target = job
            store(values, target, load(values, source))

        for source, target in ((5, 0), (0, 5), (-1, 0)):  # the checks themselves work
            with pytest.raises(IndexError):
                copy(1, (np.zeros(20, "f4"), source, target), 1)
        for seed in range(220):
            check(seed)
        print("done")
    """
    assert run_script(tmp_path, script, NUMBA_BOUNDSCHECK="1") == "done"
