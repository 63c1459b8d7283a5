"""Noticing that the noise which a user gave is in other units than the image."""

import numpy as np

from fastlr.common.errors import ParameterError, warn
from fastlr.noise.estimate.frames import Signature
from fastlr.noise.estimate.histogram import survey
from fastlr.noise.estimate.sample import Sample
from fastlr.noise.model import NoiseModel

_FEWEST = 64  # pixels that show an image's range
_PIXELS, _TILE_SIDE = 10_000, 32
_OTHER_UNITS = 10.0  # the nearest scales in use, 8, 12 and 16 bits, lie 16 times apart


def check_model(model: NoiseModel, sample: Sample) -> None:
    """Refuse a model whose range, noise and step between values are all unlike the image's."""
    sample = sample.thinned(_PIXELS, _TILE_SIDE)
    if sample.values[0].size < _FEWEST:
        return
    louder = np.exp(Signature.of(sample, model).level[:, 0])
    for noise, tiles, ratio in zip(model.channels, sample.channels(), louder, strict=True):
        own = survey(*tiles, False)
        if (
            not (noise.sigma and noise.span and own.span)
            or noise.step / 2 < own.step < 2 * noise.step
        ):
            continue
        ratios = own.span / noise.span, ratio
        if min(ratios) > _OTHER_UNITS or max(ratios) < 1 / _OTHER_UNITS:
            raise ParameterError(
                "the noise model in {sigma} is in other units than the image: it is for values "
                "that span {theirs:.3g}, and these span {ours:.3g}. Estimate it on this scale",
                theirs=noise.span, ours=own.span,
            )  # fmt: skip


def check_levels(model: NoiseModel, sample: Sample) -> None:
    """Warn of a given sigma that exceeds all of the image."""
    sigma, span = min(c.sigma for c in model.channels), max(c.span for c in model.channels)
    if sigma > span > 0 and sample.values[0].size >= _FEWEST:
        warn(
            f"sigma={sigma:g} exceeds the whole range of the image's values, {span:.3g}. sigma is "
            "in the image's own units: for an image on 0..1, pass 25/255 rather than 25"
        )
