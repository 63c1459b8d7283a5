"""`denoise` on dask arrays."""

import os
import signal
import time

import dask
import dask.array as da
import numpy as np
import pytest
import skimage.data
import zarr
from distributed import Client, LocalCluster

import fastlr
from fastlr.pipeline import resolve
from fastlr.pipeline.restoration import Treatment
from tests.command import colour_scene, noisy, ramp

CLEAN = skimage.data.camera()
NOISY = fastlr.add_noise(CLEAN, 20, 0.1, rng=0)


def denoise(image, *arguments, **options):
    return fastlr.denoise(image, *arguments, preset="fast", **options)


def test_nothing_is_computed_until_asked():
    def refuse(*arguments, **options):
        raise AssertionError("computed")

    image = da.zeros((100, 50_000, 5000), chunks=(10, 5000, 5000), dtype=np.uint16)
    with dask.config.set(scheduler=refuse):
        result = denoise(image, mask=da.zeros(image.shape[1:], dtype=bool), dtype=np.float32)
    assert (result.chunks, result.dtype) == (image.chunks, np.float32)


@pytest.mark.parametrize("chunks", [-1, 256, 37, (250, -1), ((3, 0, 260, 249), (500, 12))], ids=str)
def test_any_chunking_matches_memory(chunks):
    expected = denoise(NOISY)
    result = denoise(da.from_array(NOISY, chunks=chunks)).compute()
    assert result.dtype == expected.dtype
    assert fastlr.psnr(CLEAN, result) == pytest.approx(fastlr.psnr(CLEAN, expected), abs=0.02)
    seam = np.s_[248:264]
    assert fastlr.psnr(CLEAN[seam], result[seam]) > fastlr.psnr(CLEAN[seam], expected[seam]) - 0.15


@pytest.mark.parametrize("channel_axis", [0, 1, -1])
@pytest.mark.parametrize("is_full_mask", [False, True])
def test_channels_frames_and_masks(channel_axis, is_full_mask):
    image = np.moveaxis(noisy(np.stack([colour_scene(48, 64)] * 2)), -1, channel_axis)
    rng = np.random.default_rng(1)
    mask = rng.random(image.shape if is_full_mask else (48, 64)) < 0.05
    options = {"channel_axis": channel_axis, "mask": mask}
    result = denoise(da.from_array(image, chunks=[max(n // 3, 1) for n in image.shape]), **options)
    np.testing.assert_array_equal(result.compute(), denoise(image, **options))


# Joined, it also needs its region with the halo, and the pairs that are compared.
@pytest.mark.parametrize(("joint_axis", "most"), [(None, 33), ("auto", 32 + 64 + 8 + 24)])
def test_a_frame_needs_only_its_own_chunks_and_the_sample(joint_axis, most):
    frame, read = noisy(ramp(128, 128)), set()

    def load(block_id=None):
        read.add(block_id[0])
        return noisy(ramp(128, 128), seed=block_id[0])[None]

    stack = da.map_blocks(load, chunks=((1,) * 500, 128, 128), meta=frame[None])
    result = denoise(stack, joint_axis=joint_axis)[250].compute(scheduler="sync")
    assert np.std(result - ramp(128, 128)) < 3
    assert 250 in read
    assert len(read) <= most


def test_noise_is_estimated_once_and_tasks_use_one_thread(monkeypatch):
    estimates, threads, real = [], [], resolve.estimate

    def estimate(*arguments):
        estimates.append(real(*arguments))
        return estimates[-1]

    def restore(treatment, block, noise, run):
        threads.append(run.threads)
        return block.layers.values

    monkeypatch.setattr(resolve, "estimate", estimate)
    monkeypatch.setattr(Treatment, "__call__", restore)
    for shape in [(6, 512, 512), (3, 1, 1024, 1200)]:
        image = noisy(np.broadcast_to(ramp(*shape[-2:]), shape))
        result = denoise(da.from_array(image, chunks=300))
        estimates.clear()
        np.testing.assert_array_equal(result.compute(scheduler="sync"), image)
        assert [noise.sigma for noise in estimates] == [pytest.approx(10, rel=0.15)]
    assert set(threads) == {1}


@pytest.mark.parametrize(
    ("shape", "options", "cause"),
    [
        ((64, 64, 3), {}, "channel_axis"),
        ((64, 64), {"sigma": -1}, "sigma"),
        ((64, 64), {"mask": np.zeros((3, 3), bool)}, "mask"),
    ],
)
def test_bad_arguments_fail_at_the_call(shape, options, cause):
    with pytest.raises(ValueError, match=cause):
        denoise(da.zeros(shape), **options)


def test_zarr_to_zarr_on_a_cluster_that_loses_a_worker(tmp_path):
    image = np.stack([np.roll(NOISY, shift, 1) for shift in range(12)])
    zarr.create_array(tmp_path / "in.zarr", data=image, chunks=(1, 256, 512))
    result = denoise(da.from_zarr(tmp_path / "in.zarr"))
    expected = result.compute()
    store = zarr.create_array(
        tmp_path / "out.zarr", shape=image.shape, chunks=(1, 256, 512), dtype=image.dtype
    )
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=2, local_directory=tmp_path, **options) as cluster,
        Client(cluster) as client,
    ):
        victim = next(iter(client.run(os.getpid).values()))
        job = client.compute(da.store(result, store, lock=False, compute=False))
        while not (written := store.nchunks_initialized):
            assert job.status == "pending"
            time.sleep(0.005)
        os.kill(victim, getattr(signal, "SIGKILL", signal.SIGTERM))
        assert written < store.nchunks
        job.result(timeout=300)
    np.testing.assert_array_equal(store[...], expected)
