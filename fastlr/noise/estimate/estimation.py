"""Finding the noise that the tiles of a sample share."""

import numpy as np

from fastlr.noise.estimate.channel import blind, with_sigma
from fastlr.noise.estimate.colour import group_channels, shared_noise
from fastlr.noise.estimate.sample import Sample, Tiles
from fastlr.noise.hints import Hints
from fastlr.noise.model import ChannelGroup, ChannelNoise, NoiseModel
from fastlr.transforms.neighbourhoods import among, interpolated
from fastlr.transforms.stabiliser import Stabiliser

_GLIMPSE = 23_000, 32  # pixels of each channel, and the side of a tile


def estimate(sample: Sample, hints: Hints) -> NoiseModel:
    impulses = "auto" if hints.impulses is None else hints.impulses
    glimpses = sample.thinned(*_GLIMPSE).channels()
    if hints.levels is None:
        pairs = zip(glimpses, sample.channels(), strict=True)
        findings = [blind(glimpse, tiles, impulses) for glimpse, tiles in pairs]
    else:
        findings = [
            with_sigma(*pair, impulses) for pair in zip(glimpses, hints.levels, strict=True)
        ]
    channels = [finding.noise for finding in findings]
    groups = []
    for group in _groups(channels, glimpses):
        noises, group = shared_noise([findings[c] for c in group.channels], group)
        groups.append(group)
        for c, noise in zip(group.channels, noises, strict=True):
            channels[c] = noise
    return NoiseModel(tuple(channels), tuple(groups))


def _groups(channels: list[ChannelNoise], samples: list[Tiles]) -> list[ChannelGroup]:
    if len(channels) == 1:
        return [ChannelGroup((0,))]
    planes = []
    for noise, (values, void) in zip(channels, samples, strict=True):
        stabiliser = Stabiliser(noise)
        missing = void | among(values, dict(noise.impulse_values))
        # A channel without noise stays on its own.
        planes.append(interpolated(stabiliser.forward(values), missing) * (stabiliser.sigma == 1))
    return group_channels(np.stack(planes))
