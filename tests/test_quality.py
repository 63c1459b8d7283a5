"""Each preset's PSNR on a photograph that nothing is trained on. Retraining changes the table."""

import pytest

import fastlr
from tests.scenes import colour_photo, decibels, noisy, photo, salted

# Grey at sigma 25, grey at sigma 10 with 30% salt and pepper, and colour at sigma 25.
PINNED = {
    ("osc", "fast"): (26.73, 28.87, 27.56),
    ("osc", "balanced"): (27.0, 30.02, 27.98),
    ("osc", "best"): (27.12, 30.17, 28.1),
    ("osc", "paper"): (26.54, 28.53, 25.86),
    ("bigamp", "fast"): (26.77, 29.62, 26.05),
    ("bigamp", "balanced"): (26.89, 29.81, 26.18),
    ("bigamp", "best"): (26.93, 29.84, 26.22),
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
