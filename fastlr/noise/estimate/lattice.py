"""The noise under a fine periodic pattern, such as a crystal's lattice or a grating.

Such a pattern fills every patch, but only a few frequencies. The rest show the noise.
"""

import numpy as np

from fastlr.noise.estimate.patches import BANDS, CELLS, SIDE
from fastlr.noise.estimate.spectrum import ESTIMATED
from fastlr.transforms.neighbourhoods import Doubles, Floats

TILES = 20_000, 64  # pixels in all, and the side of a tile
_SMALLEST_SIDE = 48  # at which the coarsest band lies outside the window's own peak
_LOBE = 2  # frequencies to each side, over which a Hann window spreads a peak
_PEAK = 10  # times all frequencies around that: noise does so less than once in a million
_PERIODIC = 1 / 8  # of the energy; a peak's top holds a quarter or so of its own


def energies_between_peaks(components: Floats) -> Doubles | None:
    """The log energy in each of the `ESTIMATED` bands, or None if peaks hold little of it.

    `components` is (component, tile, row, column).
    """
    shape = components.shape[2:]
    if min(shape) < _SMALLEST_SIDE:
        return None
    window = np.outer(*map(np.hanning, shape)).astype(np.float32)
    detail = (components - components.mean(axis=(2, 3), keepdims=True)) * window
    down, across = (np.abs(np.fft.fftfreq(side)) * 2 * SIDE for side in shape)  # as cosines count

    def power(planes: Floats) -> Floats:
        return np.asarray(np.square(np.abs(np.fft.fft2(planes))) / np.square(window).sum())

    lead, is_fine = power(detail[0]), np.hypot(down[:, None], across) > 1
    if not _peak_energy(lead, is_fine) > _PERIODIC * lead[:, is_fine].sum():
        return None
    powers, logs = power(detail), []
    for scale, band in ESTIMATED:
        rows, columns = (np.rint(axis * CELLS[scale]).astype(int) for axis in (down, across))
        weights = np.pad(BANDS[:, band].reshape(SIDE, SIDE), (0, SIDE * CELLS[-1]))
        own = powers[:, :, weights[np.ix_(rows, columns)] > 0]
        logs.append(np.log(np.median(own, axis=(1, 2)) / np.log(2) + 1e-30))  # of an exponential
    return np.stack(logs, axis=1, dtype=float)


def _peak_energy(power: Floats, is_fine: np.ndarray) -> float:
    from scipy.ndimage import maximum_filter1d  # slow to import

    reach, around = _LOBE + 1, np.zeros_like(power)
    for along, other in ((1, 2), (2, 1)):
        side = maximum_filter1d(power, 2 * reach + 1, along, mode="wrap")
        for shift in (reach, -reach):
            np.maximum(around, np.roll(side, shift, other), out=around)
    return float(power.sum(where=is_fine & (power > _PEAK * around)))
