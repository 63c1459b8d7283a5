"""The tiles that the noise is measured in."""

import numpy as np

from fastlr.pipeline.sampler import SAMPLE_PIXELS, boxes_to_sample, merged, piece_of
from fastlr.pipeline.window import Layers, Window


def test_the_sample_is_bounded_and_spread():
    frame = np.random.default_rng(0).random((2000, 2000), np.float32)
    window = Window.whole(Layers(np.broadcast_to(frame, (1000, 1, 2000, 2000))))
    boxes = boxes_to_sample(window.plan)
    sample = merged([piece_of(window.block(box), len(boxes)) for box in boxes])
    assert SAMPLE_PIXELS - sample.values[0, 0].size < sample.values.size <= SAMPLE_PIXELS
    assert np.diff(sample.places[:, 0], prepend=0, append=999).max() <= 2 * 1000 / len(boxes)
