"""A lazy DataArray with named axes."""

import collections

import dask.array as da
import numpy as np
import pytest
import xarray

import fastlr
from tests.scenes import noisy, photo

SERIES = noisy(np.stack([[photo()[:48, :64]] * 2] * 4), 15).astype(np.float32)
NAMES = {"channel_axis": "stain", "joint_axis": "time", "preset": "fast"}


@pytest.fixture
def reads():
    return collections.Counter()


@pytest.fixture
def image(reads):
    def read(block_id=None):
        reads[block_id] += 1
        return SERIES[block_id[0]][None]

    values = da.map_blocks(read, chunks=((1,) * 4, 2, 48, 64), meta=SERIES[:0])
    coordinates = {"time": np.arange(4) / 2, "stain": ["a", "b"], "dose": ("time", [1, 2, 4, 8])}
    return xarray.DataArray(values, coordinates, ("time", "stain", "y", "x"), "cells", {"u": "e"})


def test_nothing_is_read_until_it_is_computed_and_then_once(image, reads):
    result = fastlr.denoise(image, **NAMES)
    assert not reads
    assert result.chunks == image.chunks
    expected = fastlr.denoise(SERIES, channel_axis=1, joint_axis=0, preset="fast")
    xarray.testing.assert_identical(result.compute(), image.copy(data=expected))
    assert list(reads.values()) == [1] * 4


def test_the_noise_is_estimated_from_one_reading(image, reads):
    found = fastlr.estimate_noise(image, channel_axis="stain", joint_axis="time")
    assert found == fastlr.estimate_noise(SERIES, channel_axis=1, joint_axis=0)
    assert list(reads.values()) == [1] * 4
