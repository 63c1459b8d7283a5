"""Finding the noise that the tiles of a sample share. docs/noise.md describes the steps."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fastlr.common.arrays import mixed
from fastlr.noise.estimate.channel import Finding, examine
from fastlr.noise.estimate.clipping import with_clipping, within_pile
from fastlr.noise.estimate.colour import has_palette, principal_components, related_channels
from fastlr.noise.estimate.gaps import within_gaps
from fastlr.noise.estimate.lattice import TILES, energies_between_peaks
from fastlr.noise.estimate.measurement import Variation
from fastlr.noise.estimate.mosaic import is_mosaic
from fastlr.noise.estimate.outliers import with_outliers, with_own_dots
from fastlr.noise.estimate.patches import FLAT_WITHIN, MIDDLE, TOP
from fastlr.noise.estimate.sample import Sample, Tiles
from fastlr.noise.estimate.sensor import with_sensor_noise
from fastlr.noise.estimate.spectrum import as_spectrum, spectra_of
from fastlr.noise.estimate.tone import is_developed
from fastlr.noise.hints import Hints
from fastlr.noise.impulses.outliers import DENSE
from fastlr.noise.impulses.salt import find_salt
from fastlr.noise.model import ChannelGroup, ChannelNoise, NoiseModel, Spectrum
from fastlr.noise.spectrum import total_variance
from fastlr.transforms.field import checked_map
from fastlr.transforms.neighbourhoods import Floats, among, interpolated
from fastlr.transforms.stabiliser import Stabiliser

_GLIMPSE = 23_000, 32  # pixels of each channel, and the side of a tile: enough for exact values
_NOISIER = 1.3  # times a map's usual sigma: such pixels could pass for outliers
_EQUAL_WITHIN = 0.2  # in the variance of white components: 10% in sigma, which is forgiven
_LEAST_VARIANCE = 1 / 8  # of a step squared: rounding alone adds 1/12, which nothing can remove


def estimate(sample: Sample, hints: Hints) -> NoiseModel:
    is_blind = hints.levels is None and sample.sigmas is None
    if len(sample.values) == 1 and (
        hints.is_raw or (is_blind and is_mosaic(sample.thinned(*_GLIMPSE)))
    ):
        return NoiseModel((_in_mosaic(sample, hints, is_blind),), (ChannelGroup((0,)),))
    return _estimate(sample, hints)


def _in_mosaic(sample: Sample, hints: Hints, is_blind: bool) -> ChannelNoise:
    """Each colour is measured on its own, since their pattern would pass for noise."""
    planes = sample.by_parity()
    [noise] = _estimate(planes, hints).channels
    [whole], [tiles] = (
        [t.without(noise.fill_values) for t in s.channels()] for s in (sample, planes)
    )
    if is_blind and (hints.is_raw or noise.gain > 0 or not noise.curve):
        noise = with_sensor_noise(
            noise, whole.without(tuple(dict(noise.impulse_values))), sample.places
        )
        noise = within_gaps(noise, planes.thinned(*_GLIMPSE).channels()[0])
    noise = replace(noise, is_mosaic=True, outlier_density=0.0)
    if hints.impulses is False:
        return noise
    return with_outliers(noise, tiles, find_salt(*tiles, noise), hints.impulses)[0]


def _estimate(sample: Sample, hints: Hints) -> NoiseModel:
    channels: dict[int, ChannelNoise] = {}
    groups = []
    for group, findings, variation in grouped(sample, hints):
        noises = [finding.noise for finding in findings]
        if variation:
            group, noises = _measured(group, variation, findings, hints)
        glimpses = [finding.glimpse for finding in findings]
        if variation and (limited := list(map(within_pile, noises, glimpses))) != noises:
            group, noises = replace(group, spectra=()), limited
        limited = [
            within_gaps(noise, finding.glimpse, not group.spectra) if finding.is_measured else noise
            for noise, finding in zip(noises, findings, strict=True)
        ]
        if limited != noises:
            group, noises = replace(group, spectra=()), limited
        groups.append(group)
        if variation and not hints.impulses:
            noises = list(map(with_own_dots, noises, (seen.tiles for seen in variation.seen)))
        noises = list(map(with_clipping, noises, glimpses))
        if is_developed(group, noises, glimpses):
            noises = [replace(noise, is_developed=True) for noise in noises]
        channels.update(zip(group.channels, noises, strict=True))
    return NoiseModel(tuple(channels[c] for c in sorted(channels)), tuple(groups))


def grouped(
    sample: Sample, hints: Hints
) -> Iterator[tuple[ChannelGroup, list[Finding], Variation | None]]:
    """Each group of related channels, with how its noise varies unless that is known already."""
    glimpses = sample.thinned(*_GLIMPSE).channels()
    levels: Sequence[float | None] = hints.levels or [None] * len(glimpses)
    if sample.sigmas is not None:
        levels, glimpses = _from_map(sample.thinned(*_GLIMPSE))
    is_indexed = has_palette(glimpses)
    findings = [
        examine(*arguments, hints.impulses, is_indexed)
        for arguments in zip(glimpses, sample.channels(), levels, strict=True)
    ]
    related: list[tuple[int, ...]] = [(0,)]
    if len(findings) > 1:
        related = related_channels(_in_noise_units([f.noise for f in findings], glimpses))
    for channels in related:
        members = [findings[c] for c in channels]
        noises, variation = [member.noise for member in members], None
        seen = [member.seen for member in members if member.seen]
        if len(seen) == len(members):
            variation = Variation.of(sample, seen, [each.bins for each in members if each.bins])
            noises = variation.channels(1)
        group = ChannelGroup(channels)
        if len(channels) > 1:
            pixels = _in_noise_units(noises, [glimpses[c] for c in channels])
            group = principal_components(channels, pixels)
        yield group, members, variation


def _measured(
    group: ChannelGroup, variation: Variation, findings: Sequence[Finding], hints: Hints
) -> tuple[ChannelGroup, list[ChannelNoise]]:
    description = variation.description(group)
    spectra = spectra_of(description)
    if spectra and np.ptp(description.flat[0, MIDDLE : TOP + 1]) > FLAT_WITHIN:
        spectra = _under_lattice(group, variation, spectra)
    mean = float(np.mean(list(map(total_variance, spectra)))) if spectra else 0.0
    noises = variation.channels(mean) if mean > 0 else []
    if not spectra or all(noise.sigma < _LEAST_VARIANCE**0.5 * noise.step for noise in noises):
        return group, [_noiseless(finding.noise, hints) for finding in findings]
    relative = tuple(tuple((v / mean, *lengths) for v, *lengths in parts) for parts in spectra)
    is_white = all(len(parts) == 1 and abs(parts[0][0] - 1) < _EQUAL_WITHIN for parts in relative)
    noises = [
        noise.with_impulses_of(finding.noise).within_range()
        for noise, finding in zip(noises, findings, strict=True)
    ]
    return group if is_white else replace(group, spectra=relative), noises  # type: ignore[arg-type]


def _under_lattice(
    group: ChannelGroup, variation: Variation, found: list[Spectrum]
) -> list[Spectrum]:
    """A periodic pattern passes for correlated noise, unless its spectrum is seen in detail."""
    tiles = variation.sample.thinned(*TILES).channels()
    pixels = _in_noise_units(variation.channels(1), [tiles[c] for c in group.channels])
    logs = energies_between_peaks(mixed(np.array(group.mixing, np.float32), pixels))
    if logs is None:
        return found
    is_white = np.ptp(logs[:, : TOP + 1], axis=1) < FLAT_WITHIN
    between = list(map(as_spectrum, logs, is_white))
    # What lies between the peaks may also be the picture, as it is between lines of text.
    is_less = total_variance(between[0]) < total_variance(found[0])
    return between if is_less or is_white.all() else found


def _from_map(sample: Sample) -> tuple[list[float], list[Tiles]]:
    """Each channel's root mean square sigma, and its tiles without their noisier pixels."""
    assert sample.sigmas is not None
    levels, glimpses = [], []
    for sigmas, (values, void) in zip(sample.sigmas, sample.channels(), strict=True):
        known = checked_map(sigmas, void).astype(float)
        largest = float(known.max()) or 1.0
        levels.append(
            largest * float(np.sqrt(np.square(known / largest).sum() / max((~void).sum(), 1)))
        )
        glimpses.append(Tiles(values, void | (known > _NOISIER * levels[-1])))
    return levels, glimpses


def _noiseless(noise: ChannelNoise, hints: Hints) -> ChannelNoise:
    """In a picture without noise, a few dots are meant."""
    if not hints.impulses and noise.outlier_density < DENSE:
        noise = replace(noise, outlier_density=0.0, outlier_wings=0.0)
    return noise.without_noise()


def _in_noise_units(channels: Sequence[ChannelNoise], samples: Sequence[Tiles]) -> Floats:
    planes = []
    for noise, (values, void) in zip(channels, samples, strict=True):
        stabiliser = Stabiliser(noise)
        missing = void | among(values, [*dict(noise.impulse_values), *noise.fill_values])
        # A channel without noise stays on its own.
        planes.append(interpolated(stabiliser.forward(values), missing) * (stabiliser.sigma == 1))
    return np.stack(planes)
