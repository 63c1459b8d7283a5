"""Each preset's PSNR on a photograph that nothing is trained on. Retraining changes the table."""

import pytest

import fastlr
from tests.scenes import colour_photo, decibels, noisy, photo, salted

# Grey at sigma 25, grey at sigma 10 with 30% salt and pepper, and colour at sigma 25.
PINNED = {
    ("osc", "fast"): (26.7, 28.97, 27.61),
    ("osc", "balanced"): (27.06, 30.03, 28.1),
    ("osc", "best"): (27.2, 30.2, 28.19),
    ("osc", "paper"): (26.54, 28.53, 25.86),
    ("bigamp", "fast"): (26.87, 29.8, 27.36),
    ("bigamp", "balanced"): (26.97, 29.92, 27.35),
    ("bigamp", "best"): (27.01, 29.95, 27.39),
    ("bigamp", "paper"): (21.78, 23.0, 20.25),
}


@pytest.mark.parametrize(("method", "preset"), PINNED)
def test_quality_has_not_moved(method, preset):
    grey, colour = photo()[:96, :96], colour_photo()[:64, :64]
    options = {"method": method, "preset": preset}
    scores = (
        decibels(fastlr.denoise(noisy(grey, 25), 25, **options), grey),
        decibels(fastlr.denoise(salted(noisy(grey, 10), 0.3)[0], 10, **options), grey),
        decibels(fastlr.denoise(noisy(colour, 25), 25, channel_axis=-1, **options), colour),
    )
    assert scores == pytest.approx(PINNED[method, preset], abs=0.05)
