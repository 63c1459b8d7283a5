"""Random calls of every method, for `test_properties`."""

import contextlib
import dataclasses

import numpy as np

import fastlr

DTYPES = ["u1", "i1", ">u2", "i2", "u4", "i8", "f2", "f4", ">f4", "f8"]


def random_image(rng, largest):
    """Any shape, layout, dtype and scale, with the options that go with it."""
    shape = [int(rng.choice([1, 2, 7, 31, 32, 33, rng.integers(8, largest)])) for _ in range(2)]
    channels = rng.choice([0, 0, 0, 1, 2, 3, 5])
    y, x = np.indices(shape)
    scene = rng.choice([0, 60]) * np.sin(x / 5) * (y % 16 > 7) + np.zeros((channels or 1, 1, 1))
    values = 64 + scene + rng.choice([0, 0.3, 10]) * rng.standard_normal(scene.shape)
    values[rng.random(values.shape) < rng.choice([0, 0.3])] = 0
    dtype, unit = np.dtype(rng.choice(DTYPES)), 1.0
    if dtype.kind == "f" and dtype.itemsize > 2:
        unit = 10.0 ** rng.integers(-30, 29)
        values = values * unit
        values.flat[0] = rng.choice([values.flat[0], 1e30, -1e30, 1e-30])
    else:
        values = values.clip(0, 127)
    image = (values if channels else values[0]).astype(dtype)
    image = [image, np.asfortranarray(image), image.repeat(2, -1)[..., ::-2]][rng.integers(3)]
    image.flags.writeable = False
    return image, {
        "sigma": [None, 0, 10 * unit, 1e-3 * unit][rng.integers(4)],
        "channel_axis": 0 if channels else None,
        "impulses": ["auto", True, False][rng.integers(3)],
        "mask": [None, rng.random(shape) < rng.choice([0.1, 0.9, 1])][rng.integers(2)],
        "workers": int(rng.integers(1, 3)),
    }


# Small and extreme values for every field of every config. A new field must be added here.
FIELDS = {
    "patch": [2, 3, 9, 16], "count": [2, 17, 40], "stride": [1, 2, 5], "search": [7, 17, 129],
    "search_radius": [3, 9, 64], "max_window": [3, 25], "largest_change": [0.0, 100.0],
    "feedback": [0.01, 1.0], "weight": [0.0, 50.0], "penalty": [0.001, 1000.0],
    "iterations": [1, 2], "match_every": [1, 3], "noise_factor": [0.0, 10.0],
    "reweightings": [1, 9], "stages": [1, 2], "max_rank": [1, 5, 64], "rank": [1, 3, 99],
    "rank_threshold": [0.0, 100.0], "passes": [1, 4], "strength": [0.01, 100.0],
    "relaxation": [0.0, 1.0], "max_passes": [1, 7], "damping": [0.001, 1.0],
    "epsilon": [0.0, 1.0], "em_rounds": [0, 2], "model": [None],
    "solver": [fastlr.CompletionConfig(max_passes=20, em_rounds=2)],
}  # fmt: skip
COSTLY = {"iterations", "max_passes", "solver", "count", "stages"}  # always drawn

CHOICES = [
    *(("osc", preset, fastlr.OscConfig) for preset in ("fast", "balanced", "best", "balanced")),
    ("osc", "paper", fastlr.OscPaperConfig),
    ("bigamp", "fast", fastlr.BigampConfig),
    ("bigamp", "paper", fastlr.BigampPaperConfig),
    ("wnnm", "paper", fastlr.WnnmConfig),
    ("nnm", "paper", fastlr.NnmConfig),
    ("admm", "paper", fastlr.AdmmConfig),
    ("mc-bigamp", "paper", fastlr.McBigampConfig),
]


def random_config(rng, config_class):
    """One that is valid. Every search in `FIELDS` holds the largest group there."""
    while True:
        names = [field.name for field in dataclasses.fields(config_class)]
        drawn = {name: FIELDS[name][rng.integers(len(FIELDS[name]))] for name in names}
        kept = {name: drawn[name] for name in names if name in COSTLY or rng.random() < 0.4}
        if kept.get("stride", 1) <= kept.get("patch", 16):
            with contextlib.suppress(ValueError):  # a combination that is refused
                return config_class(**kept)


def check(seed):
    """Finite input gives finite output of its own shape and type."""
    rng = np.random.default_rng(seed)
    method, preset, config_class = CHOICES[seed % len(CHOICES)]
    image, options = random_image(rng, 90 if config_class is fastlr.OscConfig else 40)
    options |= {"method": method, "preset": preset, "config": random_config(rng, config_class)}
    result = fastlr.denoise(image, **options)
    assert (result.shape, result.dtype) == (image.shape, image.dtype), seed
    assert np.isfinite(result).all(), seed
