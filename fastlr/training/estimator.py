"""Fitting the noise estimator's two networks to the simulator, and to nothing else."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from fastlr.kernels.simd.vector import Floats
from fastlr.noise.estimate import network
from fastlr.noise.estimate.bins import Bins, by_level, by_place
from fastlr.noise.estimate.estimation import grouped
from fastlr.noise.estimate.histogram import survey
from fastlr.noise.estimate.observation import Observation
from fastlr.noise.estimate.patches import Patches, band_energies, pyramid
from fastlr.noise.estimate.sample import Sample
from fastlr.noise.estimate.spectrum import ESTIMATED, WHITE_WITHIN, Scale
from fastlr.noise.hints import Hints
from fastlr.simulation.chance import Random, pick
from fastlr.simulation.shots import Shot, random_shot
from fastlr.training.perceptron import averaged, fit_network
from fastlr.transforms.neighbourhoods import scaled

Example = tuple[Floats, Floats]  # rows of features, and of targets

_UNEVEN_SHARE = 0.3  # of the shots, whose noise is made to vary by place
SHOTS = {"bins": 9000, "spectrum": 48_000}
_FITS = {
    "bins": 1,
    "spectrum": 3,
}  # one fit alone varies by chance on what is rare in the simulator
_SIDES = {32: 2, 48: 3, 64: 10, 96: 20, 128: 30, 176: 20, 256: 15}
_HOLED_SHARE = 0.1
_FLATTER_SHARE = 0.7  # of the patches, in which noise counts: JPEG also adds error to texture
_FAINTEST = 0.01  # of the usual energy: less noise than this in a band is as good as none
_SURPRISE = 0.02  # in a log variance: the least error that the first network may claim
_ODDS_WEIGHT = 3.0
_HUBER = 0.05  # in a log energy: errors count in proportion from here on, so the median is fitted


def fit_estimator(folder: Path, effort: float = 1.0) -> None:
    """Write both networks to `folder`. The second is fitted through the first."""
    fits = (
        ("bins", bin_examples, (64, 32, 2), likelihood_slope),
        ("spectrum", spectrum_examples, (256, 96, len(ESTIMATED) + 2), spectrum_slope),
    )
    shipped, network.FOLDER = network.FOLDER, folder
    try:
        for name, examples, widths, loss in fits:
            shots = max(round(SHOTS[name] * effort), 10)
            features, targets = simulated(examples, range(shots))
            fit = partial(
                fit_network, features, targets, widths, loss, max(round(36_000 * effort), 10)
            )
            averaged(list(map(fit, range(_FITS[name])))).save(folder / f"noise-{name}.npz")
            network.network.cache_clear()
    finally:
        network.FOLDER = shipped
        network.network.cache_clear()


def simulated(examples: Callable[[Random], Iterator[Example]], seeds: range) -> Example:
    pairs = [pair for seed in seeds for pair in examples(np.random.default_rng(seed))]
    features, targets = (
        np.concatenate(part, dtype=np.float32) for part in zip(*pairs, strict=True)
    )
    return features, targets


def _shot_and_sample(rng: Random) -> tuple[Shot, Sample]:
    shot = random_shot(rng, pick(rng, _SIDES))
    if rng.random() < 0.5:  # line noise runs either way
        shot = Shot(*(planes.swapaxes(1, 2) for planes in shot))
    values = np.ascontiguousarray(shot.noisy[:, None])
    void = rng.random(values.shape, np.float32) < (rng.random() < _HOLED_SHARE) * rng.uniform(
        0, 0.85
    )
    return shot, Sample(values, void, None, np.zeros((1, 3), np.intp), values.shape[2:])


def _true_noise(noise: Floats, seen: Observation) -> list[Patches]:
    pixels = scaled(noise[None], 0, seen.noise.span)
    return pyramid(pixels, np.zeros(pixels.shape, bool))


def bin_examples(rng: Random) -> Iterator[Example]:
    """The true log variance in bins by level and by place, less the mean of all the bins'."""
    shot, sample = _shot_and_sample(rng)
    channel = int(rng.integers(len(shot.noisy)))
    tiles = sample.channels()[channel]
    surveyed = survey(*tiles, False)
    seen = Observation.of(surveyed, tiles, tiles.void) if surveyed.span else None
    if not seen:
        return
    finest = seen.scales[0]
    energy = np.square(_true_noise(shot.noise[channel], seen)[0].coefficients[..., 1:]).mean(
        axis=-1
    )
    energy += 0.02 * energy.mean() + 1e-20

    def example(bins: Bins, relative: Floats) -> Example:
        truth = np.log(bins.mean(relative))
        truth += rng.normal(0, _SURPRISE, truth.shape)
        return bins.features, (truth - truth.mean())[:, None]

    # A wrong expectation makes even noise uneven, so that the network learns to trust the patches.
    wave = np.sin(rng.uniform(0, 7) + rng.uniform(1, 6) * finest.level)
    wrong = wave * np.float32(rng.uniform(0, 1) * (rng.random() < 0.5) * shot.noise.any())
    levels = by_level(seen, wrong)
    yield example(levels, energy / np.exp(wrong))
    expected = np.interp(finest.level, levels.mean(finest.level), levels.mean(energy)).astype("f4")
    expected = np.log(expected) - np.log(expected).mean()
    rows, columns = (
        (axis / len(shot.noisy[0])).astype("f4") for axis in finest.centres(sample.places)
    )
    tilt = rng.normal(0, 1, 3) * (rng.random() < _UNEVEN_SHARE) * shot.noise.any()
    radius = np.square(rows - 0.5) + np.square(columns - 0.5)
    expected += tilt[0] * rows + tilt[1] * columns + 4 * tilt[2] * radius
    expected -= expected.mean()
    if places := by_place(seen, rows, columns, expected):
        yield example(places, energy / np.exp(expected))


def spectrum_examples(rng: Random) -> Iterator[Example]:
    """The noise's true log energy by component and band, whether it is white, and if it exists."""
    shot, sample = _shot_and_sample(rng)
    for group, _, variation in grouped(sample, Hints(impulses=False)):
        if variation:
            features, usual, flat, *_ = variation.description(group)
            pairs = zip(group.channels, variation.seen, strict=True)
            noise = variation.scales(group, [_true_noise(shot.noise[c], seen) for c, seen in pairs])
            own = variation.scales(group, [seen.scales for seen in variation.seen])
            energies = list(map(_in_flatter_patches, noise, own))
            truth = np.stack([energies[scale][:, band] for scale, band in ESTIMATED], axis=1)
            truth = np.log(truth / np.exp(usual)[:, None] + _FAINTEST)
            is_white, is_noisy = np.ptp(truth, axis=1) < WHITE_WITHIN, shot.noise.any()
            yield features, np.column_stack([truth - flat, is_white, np.full(len(truth), is_noisy)])


def _in_flatter_patches(noise: Scale, noisy: Scale) -> Floats:
    """(component, band): the noise's mean energy where the subject has least detail."""
    usable = noise.usable if noise.usable.any() else ~noise.usable
    detail = np.square(noisy.components[0, ..., 1:] - noise.components[0, ..., 1:]).sum(axis=-1)
    is_flatter = usable & (detail <= np.quantile(detail[usable], _FLATTER_SHARE))
    return band_energies(noise.components[:, is_flatter]).mean(axis=1)


def likelihood_slope(outputs: Floats, targets: Floats) -> Floats:
    """For a mean and a log standard error under Student's t with 8 degrees of freedom."""
    error = np.exp(outputs[:, 1].clip(-5, 3))
    deviation = (outputs[:, 0] - targets[:, 0]) / error
    weight = 9 / (8 + deviation**2)
    return np.column_stack(
        [weight * deviation / np.sqrt(error), (1 - weight * deviation**2) * np.sqrt(error)]
    )


def spectrum_slope(outputs: Floats, targets: Floats) -> Floats:
    """Energies and whiteness count where there is noise, and the odds of that everywhere."""
    energies = ((outputs[:, :-2] - targets[:, :-2]) / _HUBER).clip(-1, 1)
    odds = _ODDS_WEIGHT * (1 / (1 + np.exp(-outputs[:, -2:].clip(-30, 30))) - targets[:, -2:])
    slope = np.hstack([energies, odds])
    slope[:, :-1] *= targets[:, -1:]
    return slope
