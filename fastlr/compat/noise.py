"""The noise model for `sigma_psd`: additive, Gaussian, and with nothing guessed from the image.

An iterate of a solver is no photograph, so what looks clipped or drawn in it is passed over.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastlr.api.estimation import estimate_noise
from fastlr.common.arrays import real_array
from fastlr.common.errors import ParameterError
from fastlr.compat.power import fitted_spectrum
from fastlr.noise.model import ChannelGroup, ChannelNoise, NoiseModel


def stated_noise(
    image: NDArray[Any], sigma_psd: ArrayLike, colours: NDArray[Any] | None
) -> NoiseModel:
    """`image` is (row, column, channel). `colours` has brightness in its first row, or is None."""
    sigmas, powers = _levels_and_powers(image.shape, sigma_psd)
    found = estimate_noise(image, channel_axis=-1, sigma=sigmas, impulses=False)
    has_colours = colours is not None and sigmas.all()
    groups = (_colour_group(colours, sigmas),) if has_colours else found.groups
    channels = (
        ChannelNoise(sigma, centre=channel.centre, span=channel.span)
        for sigma, channel in zip(sigmas.tolist(), found.channels, strict=True)
    )
    return NoiseModel(tuple(channels), tuple(_with_spectra(group, powers) for group in groups))


def _levels_and_powers(
    shape: tuple[int, ...], sigma_psd: ArrayLike
) -> tuple[NDArray[np.float64], NDArray[np.float64] | None]:
    """Each channel's sigma, and unless the noise is white, its power spectrum with a mean of 1."""
    stated = real_array(sigma_psd, "sigma_psd").astype(np.float64)
    rows, columns, count = shape
    if not np.all((stated >= 0) & (stated < np.inf)):
        raise ParameterError.about("sigma_psd", "must be finite, and 0 or more")
    if stated.shape in ((rows, columns), (rows, columns, 1), shape) and rows * columns > 1:
        powers = np.broadcast_to(np.atleast_3d(stated), shape)
        means = powers.mean(axis=(0, 1))
        is_white = np.allclose(powers, means, atol=0)
        relative = np.divide(powers, means, out=np.ones(shape), where=means > 0)
        return np.sqrt(means / (rows * columns)), None if is_white else relative
    if stated.size not in (1, count):
        raise ParameterError.about(
            "sigma_psd",
            f"must be a standard deviation, one for each of {count} channels, or a power spectrum "
            f"of the image's shape {(rows, columns)}; got shape {stated.shape}",
        )
    return np.broadcast_to(stated.ravel(), count), None


def _colour_group(colours: Any, sigmas: NDArray[np.float64]) -> ChannelGroup:
    """The components for channels in units of their noise: differences stay free of grey."""
    rows = np.vstack([colours[:1] / sigmas, colours[1:] * sigmas])
    return ChannelGroup((0, 1, 2), tuple(map(tuple, np.linalg.qr(rows.T)[0].T.tolist())))


def _with_spectra(group: ChannelGroup, powers: NDArray[np.float64] | None) -> ChannelGroup:
    if powers is None:
        return replace(group, spectra=())
    own = powers[..., list(group.channels)]
    components = (np.einsum("yxc,c->yx", own, np.square(row)) for row in group.mixing)
    return replace(group, spectra=tuple(map(fitted_spectrum, components)))
