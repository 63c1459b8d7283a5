"""The noise's strength by frequency, measured in the flattest patches."""

import functools
import itertools

import numpy as np
from numpy.typing import NDArray

from fastlr.noise.estimate.patches import COSINES, IS_ODD, LOW, RADIUS, SIDE, around, band_mean
from fastlr.noise.model import Spectrum
from fastlr.noise.spectrum import LAGS, falloff
from fastlr.transforms.neighbourhoods import Floats, Mask

Doubles = NDArray[np.float64]

_LENGTHS = (0.0, 0.5, 0.65, 0.85, 1.1, 1.4, 1.8, 2.3)
_STEADY = 1.17  # the `rise` that pure noise may show
_GAUSSIANITY = 0.84, 0.91  # from texture to noise
_FEWEST = 12  # patches that can show a spectrum
_BLOTCH_LENGTHS = (2.3, 3.2, 4.5)
_MIDDLE, _HIGH = (RADIUS > 2.1) & (RADIUS < 5), RADIUS > 6.5


class FlatPatches:
    """The energy at each frequency, in patches whose noise has one level throughout.

    Noise is as strong in the flattest patches as in the next flattest, levels off at low
    frequencies, and is Gaussian. Texture seldom does all that.
    """

    def __init__(self, coefficients: Floats, usable: Mask, gap: int) -> None:
        means, gaussianity = _by_flatness(np.square(coefficients), usable, gap)
        self.flattest, self.flat, self.busy = means
        self.gaussian_trust = np.interp(gaussianity, _GAUSSIANITY, (0, 1))  # 0 for texture
        self.count = np.count_nonzero(usable) / gap**2  # of patches that share no pixel

    def white(self) -> Spectrum:
        """White noise: the highest frequencies, less the share of the texture that reaches them."""
        quiet = (self.flattest + self.flat) / 2
        # A mosaic or a grating fills a few frequencies only.
        high, middle = (
            np.minimum(quiet[b], 2 * np.median(quiet[b])).mean() for b in (_HIGH, _MIDDLE)
        )
        gained_high, gained_middle = ((self.busy - quiet)[b].mean() for b in (_HIGH, _MIDDLE))
        reach = np.clip(gained_high / max(gained_middle, 0.1 * high), 0, 0.35)
        variance = np.clip((high - reach * middle) / (1 - reach), 0.5 * high, high)
        return ((float(min(variance, 1.05 * self.flattest[_HIGH].mean())), 0.0, 0.0),)

    def cautious(self, least_excess: float) -> Spectrum:
        """Correlated noise as far as it cannot be texture, if it is `least_excess` times white."""
        white = self.white()
        high = self.flattest[_HIGH].mean()
        if self.grain < least_excess * high or self.count < _FEWEST:
            return white
        spectrum, floor, bump, tail = _fit(self.flattest, tail_is_noise=False)
        total = (floor + bump) * min(_STEADY / self.rise, 1) ** 3
        total *= self.gaussian_trust
        if bump < 0.3 * tail or total < max(least_excess * high, 1.01 * floor):
            return white
        trust = (total - floor) / bump
        return tuple((v * (trust if any(shape) else 1), *shape) for v, *shape in spectrum)  # type: ignore[misc]

    def bold(self, boldness: float, tail_is_noise: bool, longest: float = np.inf) -> Spectrum:
        """Correlated noise where other evidence says that there is some.

        At `boldness` 1 it is all that the flatter quarter holds; at 0, less than the flattest do.
        """
        trust = min(_STEADY / self.rise, 1) ** (2 - 2 * boldness)
        energy = self.flattest * (self.flat / self.flattest) ** (boldness / 2)
        return _fit(energy * trust, tail_is_noise, longest)[0]

    @property
    def rise(self) -> float:
        """The next flattest patches' energy over that of the flattest, at middle frequencies."""
        return float(np.mean(self.flat[_MIDDLE] / self.flattest[_MIDDLE]))

    @property
    def steepness(self) -> float:
        """The flattest patches' energy at low frequencies over that at high ones."""
        return float(self.flattest[LOW].mean() / self.flattest[_HIGH].mean())

    @property
    def grain(self) -> float:
        """The flattest patches' energy at middle frequencies."""
        return float(self.flattest[_MIDDLE].mean())

    @property
    def detail(self) -> float:
        """An ordinary patch's energy over that of the flattest, at low frequencies."""
        return float(np.mean(self.busy[LOW] / self.flattest[LOW]))


def _fit(
    energy: Doubles, tail_is_noise: bool, longest: float = np.inf
) -> tuple[Spectrum, float, float, float]:
    """The noise in the best of `_candidates`, and each part's energy at middle frequencies."""
    shapes, energies = _candidates(tail_is_noise, longest)
    # Where there is next to no noise, overstating it costs nothing.
    slack = energy[_MIDDLE].mean()
    weighted, target = energies / (energy[1:] + slack), energy[1:] / (energy[1:] + slack)
    octaves = weighted / RADIUS[1:]  # each counts alike
    system = octaves @ weighted.swapaxes(1, 2)
    system += np.eye(3) * (1e-9 * system + 1e-30)
    variances = np.maximum(np.linalg.solve(system, (octaves @ target)[..., None]), 0)
    errors = np.log((variances * weighted).sum(axis=1) + 1 - target + 1e-9) ** 2
    best = int((errors @ (1 / RADIUS[1:])).argmin())
    kept = zip(variances[best, : 2 + tail_is_noise, 0].tolist(), shapes[best], strict=False)
    spectrum = tuple((variance, *shape) for variance, shape in kept if variance > 0)
    floor, bump, tail = (variances[best] * energies[best])[:, _MIDDLE[1:]].mean(axis=1).tolist()
    return spectrum or ((float(energy[_HIGH].mean()), 0.0, 0.0),), floor, bump, tail


def _by_flatness(energy: Floats, usable: Mask, gap: int) -> tuple[Doubles, float]:
    """Mean energies in the flattest twelfth of the patches, the next sixth and the next half.

    With them comes the squared mean size over the mean square in the first two, which is scaled
    to be 1 for Gaussian coefficients and is less for texture and edges.
    Half of the frequencies judge flatness for the other half, so that choosing causes no bias.
    """
    activity = np.log(band_mean(energy, LOW) + 1e-20)
    activity = np.where(usable, activity, np.median(activity[usable]))
    context, energy = around(activity, gap)[usable], energy[usable]
    first = min(max(len(energy) // 12, 6 * gap**2, 24), (len(energy) + 1) // 2)
    means, gaussianity = np.empty((3, SIDE * SIDE)), 0.0
    for half in (IS_ODD, ~IS_ODD):
        own = np.log(band_mean(energy, LOW & ~half) + 1e-20)
        order = np.argsort(context + 0.5 * own, kind="stable")
        parts = np.split(order, [first, 3 * first, 9 * first])[:3]
        for mean, chosen in zip(means, parts, strict=True):
            mean[half] = energy[chosen if len(chosen) else order].mean(axis=0)[half]
        quiet = energy[order[: 3 * first]][:, half & _MIDDLE] + 1e-20
        gaussianity += np.pi / 4 * float(np.sqrt(quiet / quiet.mean(axis=0)).mean()) ** 2
    return means + 1e-6 * means[0, 1:].mean() + 1e-20, gaussianity


@functools.cache
def _candidates(
    tail_is_noise: bool, longest: float
) -> tuple[list[tuple[tuple[float, float], ...]], Doubles]:
    """Triples of white noise, a bump and a tail, with their energies at the 63 frequencies.

    The tail is wide blotches in a colour difference, and the picture's own texture elsewhere.
    """
    to_energy = np.array([np.correlate(cosine, cosine, "full") for cosine in COSINES])

    def energy(covariance: Doubles) -> Doubles:
        return np.asarray(to_energy @ covariance @ to_energy.T).ravel()[1:]

    def gaussian(shape: tuple[float, float]) -> Doubles:
        return energy(np.outer(*map(falloff, shape)))

    nothing = (0.0, 0.0), np.zeros(SIDE * SIDE - 1)
    pairs = itertools.product(enumerate(n for n in _LENGTHS if n <= longest), repeat=2)
    shapes = [(down, across) for (i, down), (j, across) in pairs if i + j > 0 and abs(i - j) <= 4]
    bumps = [nothing, *((shape, gaussian(shape)) for shape in shapes)]
    if tail_is_noise:
        tails = [((length, length), gaussian((length, length))) for length in _BLOTCH_LENGTHS]
    else:
        distance = np.hypot(*np.meshgrid(LAGS, LAGS))
        tails = [(nothing[0], energy(-np.hypot(distance, blur))) for blur in (0, 0.7, 1.5, 4)]
    triples = list(itertools.product([(nothing[0], nothing[1] + 1)], bumps, [nothing, *tails]))
    return (
        [tuple(shape for shape, _ in triple) for triple in triples],
        np.array([[part for _, part in triple] for triple in triples]),
    )
