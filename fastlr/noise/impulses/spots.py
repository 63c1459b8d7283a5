"""Gamma spots and cosmic rays: small patches that are sharper than the picture's optics allow.

All values here are in units of the noise, and spots point upwards. A pixel's width is the
geometric mean of two opposite neighbours over its own height, along the axis where that is less.
A Gaussian has the same width at every pixel, ``0.5 ** (4 / FWHM**2)``.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlr.transforms.neighbourhoods import Floats, Mask, box_sum, framed, median_of_nine

_FOOT, _PEAK = 3.0, 5.0  # the height of a spot's outline, and of a pixel whose shape can be judged
_RIM = 1.0  # beside a spot, a higher pixel more likely holds its skirt than noise alone
_TALL = 10.0  # a patch whose width is known to a tenth
_FLANK = 0.3  # of a patch's peak: the shape of lower pixels depends on the ground
_HALO = 0.2  # of an outlier's height: as much as its wings may have
_WIDEST_STAR = 9  # pixels, that could still pass for a spot
_LARGEST = 40  # in its core, with those that lie close by: a word or a line has more
_WIDER_WINGS = 1.75  # times a single pixel's wings: a width of 0.35, which is 1.6 pixels FWHM
_FEWEST_PIXELS = 5  # of a patch that is no chance meeting of hot pixels, at densities up to 5%
_FEWEST_SPOTS = 16  # their number is then known to a quarter
_STEP = 0.05  # between classes of width: tall stars of one size fall into two
_STEPS_BELOW, _STEPS_ABOVE = 4, 5  # from hot pixels, and up to 2.3 pixels FWHM, as Nyquist asks
_AS_COMMON = 2.5  # a factor between classes, before two standard errors of the count


class Spots(NamedTuple):
    """The patches that stand above the ground."""

    height: Floats  # above the ground beside it
    rise: Floats  # above the median around it
    width: Floats  # infinite where a pixel is too low to tell
    is_small: Mask  # whether a pixel is no part of a word, a line or a large shape
    patches: NDArray[np.int32]  # the number of the small patch whose core holds a pixel, or 0
    peaks: Floats  # of each patch
    sizes: NDArray[np.intp]  # of each patch's outline
    widths: Floats  # a tall patch has its second thinnest pixel's: one may be a hot pixel on a star

    @classmethod
    def of(cls, pixels: Floats) -> "Spots":
        from scipy import ndimage  # slow to import

        # A star raises the median under it, which would make its flanks look thin.
        ground = _ground(pixels)
        rise = pixels - ground
        height = pixels - ndimage.grey_opening(ground, _WIDEST_STAR, axes=(-2, -1))
        around = np.maximum(framed(height, 1, "reflect"), 0) + 1  # noise may hide so much of a wing
        across = around[..., 1:-1, :-2] * around[..., 1:-1, 2:]
        down = around[..., :-2, 1:-1] * around[..., 2:, 1:-1]
        width = np.full(pixels.shape, np.inf, np.float32)
        np.divide(np.sqrt(np.minimum(across, down)), height, out=width, where=height > _PEAK)

        raised = height > _FOOT
        is_wide = raised & (box_sum(framed(raised.view(np.uint8), 1)) > 1)
        touching = np.zeros((3,) * pixels.ndim, bool)
        touching[(1,) * (pixels.ndim - 2)] = True
        outlines, _ = ndimage.label(is_wide, touching)
        is_core = is_wide & (height > _FLANK * _peaks(height, outlines)[outlines])
        clusters, _ = ndimage.label(box_sum(framed(is_wide, 1)), touching)
        is_small = np.bincount(clusters[is_core], minlength=clusters.max() + 1) <= _LARGEST
        is_small = is_small[clusters]

        patches, count = ndimage.label(is_core & is_small, touching)
        inside, peaks = patches > 0, _peaks(height, patches)
        sizes = np.zeros(count + 1, np.intp)
        sizes[patches[inside]] = np.bincount(outlines[is_wide])[outlines[inside]]
        widths = np.where(
            peaks > _TALL,
            _second_least(width[inside], patches[inside], count),
            _faint_widths(rise, patches, count),
        )
        return cls(height, rise, width, is_small, patches, peaks, sizes, widths)

    def thinner_than(self, limit: float) -> Mask:
        """The pixels of the patches that are."""
        return np.asarray((self.widths < limit)[self.patches])

    def limit(self, wings: float) -> float:
        """The width up to which patches are spots, if single outliers have these `wings`.

        Radiation leaves spots of every width, and optics give all stars the same. So the limit
        rises for as long as wider patches are about as common as those just below it.
        """
        usual = usual_limit(wings)
        widths = self.widths[(self.peaks > _TALL) & (self.sizes >= _FEWEST_PIXELS)]
        edges = usual + _STEP * np.arange(-_STEPS_BELOW, _STEPS_ABOVE + 1)
        below, above = np.split(np.histogram(widths, edges)[0], [_STEPS_BELOW])
        least, most = below.mean() / _AS_COMMON, below.mean() * _AS_COMMON
        goes_on = (above > least) & (above < most + 2 * most**0.5)
        steps = np.cumprod(goes_on).sum() if below.sum() >= _FEWEST_SPOTS else 0
        return float(usual + _STEP * steps)


def usual_limit(wings: float) -> float:
    return _WIDER_WINGS * wings


def find_spots(pixels: Floats, wings: float, limit: float, known: Mask) -> Mask:
    """Patches thinner than `limit`, with their rims; thin pixels; and halos of `known` outliers."""
    from scipy import ndimage  # slow to import

    spots = Spots.of(pixels)
    height, found = spots.height, spots.thinner_than(limit)
    tall = found & (height > _TALL)
    for least in (_FOOT, _RIM):
        tall |= box_sum(framed(tall, 1)) & (spots.rise > least)
    is_top = height == ndimage.maximum_filter(height, 3, axes=(-2, -1))
    single = known | (is_top & (spots.width < usual_limit(wings)))
    is_halo = height < _HALO * ndimage.maximum_filter(height * single, 3, axes=(-2, -1))
    return found | tall | (spots.is_small & (single | (is_halo & (height > _FOOT))))


def _peaks(height: Floats, numbers: NDArray[np.int32]) -> Floats:
    peaks, inside = np.zeros(numbers.max() + 1, np.float32), numbers > 0
    np.maximum.at(peaks, numbers[inside], height[inside])
    return peaks


def _second_least(values: Floats, numbers: NDArray[np.int32], count: int) -> Floats:
    """For each number up to `count`; infinite if it has one value or none."""
    sizes = np.bincount(numbers, minlength=count + 1)
    second = np.full(count + 1, np.inf, np.float32)
    second[sizes > 1] = values[np.lexsort((values, numbers))][
        (sizes.cumsum() - sizes)[sizes > 1] + 1
    ]
    return second


def _faint_widths(height: Floats, patches: NDArray[np.int32], count: int) -> Floats:
    """From means, where pixels are too noisy: a star's skirt is its width squared times its top."""
    around = framed(patches, 1)
    beside = np.maximum(around[..., 1:-1, :-2], around[..., 1:-1, 2:])
    beside = np.maximum(beside, np.maximum(around[..., :-2, 1:-1], around[..., 2:, 1:-1]))
    top, skirt = (
        np.bincount(numbers[own], height[own], count + 1)
        / np.maximum(np.bincount(numbers[own], minlength=count + 1), 1)
        for numbers, own in ((patches, patches > 0), (beside, (beside > 0) & (height < _FOOT)))
    )
    shares = np.divide(np.maximum(skirt, 0), top, out=np.full(count + 1, np.inf), where=top > _FOOT)
    return np.sqrt(shares, dtype=np.float32)


def _ground(pixels: Floats) -> Floats:
    """Nearly the median over 7×7 pixels: that of nine 3×3 medians, two pixels apart."""
    medians = framed(median_of_nine(framed(pixels, 1, "reflect")), 2, "reflect")
    ground = np.empty_like(pixels)
    for row, column in np.ndindex(2, 2):
        ground[..., row::2, column::2] = median_of_nine(medians[..., row::2, column::2])
    return ground
