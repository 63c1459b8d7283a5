"""Which channels show the same scene, and the components that decorrelate them."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fastlr.noise.estimate.measurement import Finding
from fastlr.noise.estimate.patches import Patches
from fastlr.noise.estimate.spectrum import FlatPatches
from fastlr.noise.model import ChannelGroup, ChannelNoise, Spectrum
from fastlr.noise.spectrum import total_variance
from fastlr.transforms.neighbourhoods import Floats
from fastlr.transforms.stabiliser import Stabiliser

_RELATED = 0.55  # correlation of detail: about 0.9 in photographs, and 0 between stains
_SHARED_GRAIN = 0.4  # correlation at the finest scale
_STEEP = 5.0  # see `FlatPatches.steepness`
_DETAIL = 5.0, 12.0  # from a picture that is mostly noise to one that hardly shows any
_RISE = 1.3, 1.8  # see `FlatPatches.rise`: from noise to texture
_CAMERA_STEEPNESS = 12.0, 35.0  # from a sharp picture to demosaiced noise
_SMOOTHED = 8.0, 20.0  # the steepness of plain demosaicing, and of smoothed noise
_PATCHES = 40, 80  # from an icon to a picture that is large enough to judge
_CAMERA_GRAIN = 1.1  # the longest correlation that demosaicing leaves in brightness, in pixels
_GREYEST = 40  # the most noise in brightness for each unit of noise in colour
_SMALLEST_SIDE = 8


def group_channels(pixels: Floats) -> list[ChannelGroup]:
    """Group a sample (channel, tile, row, column) that is in units of the noise and filled in."""
    count = len(pixels)
    if count == 1 or min(pixels.shape[-2:]) < _SMALLEST_SIDE:
        return [ChannelGroup((channel,)) for channel in range(count)]
    covariance, noise = _detail_covariance(pixels)
    # A channel whose detail is lost in the noise counts as unrelated.
    signal = np.maximum(covariance.diagonal() - noise, 0.04 * covariance.diagonal()) + 1e-12
    linked = (np.abs(covariance) > _RELATED * np.sqrt(np.outer(signal, signal))) | np.eye(
        count, dtype=bool
    )
    # Demosaicing also ties channels together, down to the grain of their noise.
    grain = _covariance(np.diff(np.diff(pixels, axis=-1), axis=-2).clip(-4, 4))
    linked |= grain > _SHARED_GRAIN * np.sqrt(np.outer(grain.diagonal(), grain.diagonal()))
    for _ in range(count.bit_length()):
        linked = linked @ linked
    groups = []
    for channels in sorted({tuple(np.flatnonzero(row).tolist()) for row in linked}):
        rows = np.linalg.eigh(covariance[np.ix_(channels, channels)])[1].T[::-1]
        rows *= np.sign(rows[np.arange(len(rows)), np.abs(rows).argmax(axis=1)])[:, None]
        groups.append(ChannelGroup(channels, tuple(map(tuple, rows.tolist()))))
    return groups


def _detail_covariance(pixels: Floats) -> tuple[NDArray[np.float64], float]:
    """The covariance of differences between nearby 2×2 cells, and white noise's part in it."""
    rows = pixels[..., :-1:2, :] + pixels[..., 1::2, :]
    cells = rows[..., :-1:2] + rows[..., 1::2]
    differences = cells[..., 2:, :] - cells[..., :-2, :], cells[..., 2:] - cells[..., :-2]
    return (_covariance(differences[0]) + _covariance(differences[1])) / 2, 8.0


def _covariance(planes: Floats) -> NDArray[np.float64]:
    values = planes.reshape(len(planes), -1).astype(np.float64)
    return np.asarray(np.einsum("in,jn->ij", values, values) / values.shape[1])


def shared_noise(
    members: list[Finding], group: ChannelGroup
) -> tuple[list[ChannelNoise], ChannelGroup]:
    """Measure a group's noise again in each component, since its channels may share theirs."""
    noises = [member.noise for member in members]
    if len(members) == 1:
        spectrum = members[0].spectrum
        return noises, group if _is_white(spectrum) else replace(group, spectra=(spectrum,))
    patches = [member.patches for member in members if member.patches]
    if len(patches) < len(members) or np.count_nonzero(_usable(patches)) < 4:
        return noises, group

    brightness, *colours = _components(patches, noises, group)
    if min(component.steepness for component in (brightness, *colours)) > _STEEP:
        # Only processing leaves blotches of colour, and it treats the channels alike.
        noises, group = _pooled(noises, group)
        spectra, unevenness = _processed(*_components(patches, noises, group))
        group = replace(group, unevenness=unevenness)
    else:
        spectra = [colour.cautious(1.5) for colour in colours]
        variances = [total_variance(parts) for parts in spectra]
        if all(map(_is_white, spectra)) and min(variances) > 0.5:
            # The channels' noise is independent, and their differences show it with least texture.
            return [_louder(noise, min(float(np.mean(variances)), 1)) for noise in noises], group
        spectra.insert(0, brightness.cautious(1.5))
    mean = float(np.mean([total_variance(parts) for parts in spectra]))
    relative = tuple(_times(parts, 1 / mean) for parts in spectra)
    return [_louder(noise, mean) for noise in noises], replace(group, spectra=relative)


def _processed(brightness: FlatPatches, *colours: FlatPatches) -> tuple[list[Spectrum], float]:
    """The spectra of noise that is correlated in every component, and its unevenness."""
    # Compression leaves some areas without any colour noise, which says nothing of the others.
    in_colour = min(float(np.mean([colour.detail for colour in colours])), 8)
    detail = (brightness.detail * in_colour) ** 0.5
    trust = _trust(brightness)
    boldness = float(np.interp(detail, _DETAIL, (1, 0))) * trust
    spectra = [_doubted(c, c.bold(boldness, tail_is_noise=True), trust) for c in colours]
    is_camera = brightness.grain > 2 * colours[0].grain  # the colours were smoothed
    own = brightness.bold(boldness, False, _CAMERA_GRAIN if is_camera else np.inf)
    # Noise in brightness is never many times that in colour: more is fine texture.
    excess = total_variance(own) / (_GREYEST * total_variance(spectra[0]))
    own = _doubted(brightness, own, trust / max(excess, 1) ** 2)
    # Steep noise has been through the camera's own denoiser, which spares the areas near detail.
    is_smoothed = float(np.interp(brightness.steepness, _SMOOTHED, (0, 1)))
    return [own, *spectra], boldness * is_camera * is_smoothed


def _trust(brightness: FlatPatches) -> float:
    """From 0 to 1: how surely the flattest patches hold a camera's noise, and not the picture."""
    is_uneven = np.interp(brightness.rise, _RISE, (0, 1))
    is_sharp = np.interp(brightness.steepness, _CAMERA_STEEPNESS, (1, 0))
    is_enough = np.interp(brightness.count, _PATCHES, (0, 1))
    return float((1 - is_uneven * is_sharp) * brightness.gaussian_trust * is_enough)


def _doubted(component: FlatPatches, spectrum: Spectrum, trust: float) -> Spectrum:
    if trust == 1:
        return spectrum
    return max(_times(spectrum, trust), component.cautious(1.5), key=total_variance)


def _is_white(spectrum: Spectrum) -> bool:
    return not any(down or across for _, down, across in spectrum)


def _times(spectrum: Spectrum, factor: float) -> Spectrum:
    return tuple((variance * factor, down, across) for variance, down, across in spectrum)


def _usable(patches: list[Patches]) -> NDArray[np.bool_]:
    return np.asarray(np.logical_and.reduce([each.usable for each in patches]))


def _components(
    patches: list[Patches], noises: list[ChannelNoise], group: ChannelGroup
) -> list[FlatPatches]:
    channels = []
    for each, noise in zip(patches, noises, strict=True):
        stabiliser = Stabiliser(noise, is_plain=True)
        scale = noise.span / stabiliser.unit
        deviation = np.sqrt(stabiliser.variance(each.level * scale) + 1e-3) / scale
        channels.append(each.coefficients / deviation.astype(np.float32)[..., None])
    components = np.einsum("ij,j...->i...", np.array(group.mixing, np.float32), np.stack(channels))
    flats = [FlatPatches(component, _usable(patches), patches[0].gap) for component in components]
    for colour in flats[1:]:  # compression makes colour noise sparse, so brightness vouches for it
        colour.gaussian_trust = max(colour.gaussian_trust, flats[0].gaussian_trust)
    return flats


def _pooled(
    noises: list[ChannelNoise], group: ChannelGroup
) -> tuple[list[ChannelNoise], ChannelGroup]:
    """One noise level for all the channels, and the mixing for these new units."""
    sigmas = np.array([noise.sigma for noise in noises])
    sigma = float(np.exp(np.log(sigmas).mean()))
    # A camera's grain is grey, so brightness is the plain sum: that keeps it out of the colours.
    rows = np.array(group.mixing) * sigmas / sigma
    rows[0] = 1
    rows = np.linalg.qr(rows.T)[0].T
    knots = [level for noise in noises for level, _ in noise.curve]
    levels = np.unique(np.quantile(knots, np.linspace(0, 1, 12))).tolist() if knots else []
    curve = tuple((x, float(np.mean([noise.sigma_at(x) for noise in noises]))) for x in levels)
    pooled = [replace(noise, sigma=sigma, curve=curve, gain=0.0) for noise in noises]
    return pooled, replace(group, mixing=tuple(map(tuple, rows.tolist())))


def _louder(noise: ChannelNoise, variance: float) -> ChannelNoise:
    factor = variance**0.5
    curve = tuple((level, sigma * factor) for level, sigma in noise.curve)
    return replace(noise, sigma=noise.sigma * factor, curve=curve, gain=noise.gain * variance)
