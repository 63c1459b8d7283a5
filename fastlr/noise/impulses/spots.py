"""Gamma spots and cosmic rays: small patches that are sharper than the picture's optics allow.

All values here are in units of the noise, and spots point upwards.
"""

import numpy as np

from fastlr.transforms.neighbourhoods import Floats, Mask, box_sum, framed, median_of_nine

_FOOT, _PEAK = 3.0, 5.0  # the height of a spot's outline, and of a pixel whose shape can be judged
_FLANK = 0.3  # of a patch's peak: the shape of lower pixels depends on the ground
_HALO = 0.2  # of an outlier's height: as much as its wings may have
_WIDEST_STAR = 9  # pixels, that could still pass for a spot
_LARGEST = 40  # pixels, with the patches that lie close by: a word or a line has more
# A Gaussian has the same ratio of its neighbours' geometric mean to a pixel everywhere, 0.5 at a
# width of two pixels. The limit is this many times that for the wings of a single pixel: 0.35.
_WIDER_WINGS = 1.75


def find_spots(pixels: Floats, wings: float, known: Mask | None = None) -> Mask:
    """Patches with two pixels too thin for the optics, and the halos of `known` outliers.

    One thin pixel may be a hot one on a star.
    """
    from scipy import ndimage  # slow to import

    # A star raises the median under it, which would make its flanks look thin.
    height = pixels - ndimage.grey_opening(_ground(pixels), _WIDEST_STAR, axes=(-2, -1))
    around = np.maximum(framed(height, 1, "reflect"), 0) + 1  # noise may hide so much of a wing
    across = around[..., 1:-1, :-2] * around[..., 1:-1, 2:]
    down = around[..., :-2, 1:-1] * around[..., 2:, 1:-1]
    is_thin = (height > _PEAK) & (
        np.minimum(across, down) < np.square(_WIDER_WINGS * wings * height)
    )

    raised = height > _FOOT
    is_wide = raised & (box_sum(framed(raised.view(np.uint8), 1)) > 1)
    touching = np.zeros((3,) * pixels.ndim, bool)
    touching[(1,) * (pixels.ndim - 2)] = True
    patches, count = ndimage.label(is_wide, touching)
    peaks = np.zeros(count + 1, np.float32)
    np.maximum.at(peaks, patches[is_wide], height[is_wide])
    numbers, heights = patches[is_thin], height[is_thin]
    is_spot = np.bincount(numbers[heights > _FLANK * peaks[numbers]], minlength=count + 1) >= 2
    is_spot[0] = False
    clusters, _ = ndimage.label(box_sum(framed(is_wide, 1)), touching)
    is_small = np.bincount(clusters[is_wide], minlength=clusters.max() + 1) <= _LARGEST
    found = is_spot[patches]
    if known is not None:
        found |= raised & (
            height < _HALO * ndimage.maximum_filter(height * known, 3, axes=(-2, -1))
        )
    return np.asarray(found & is_small[clusters])


def _ground(pixels: Floats) -> Floats:
    """Nearly the median over 7×7 pixels: that of nine 3×3 medians, two pixels apart."""
    medians = framed(median_of_nine(framed(pixels, 1, "reflect")), 2, "reflect")
    ground = np.empty_like(pixels)
    for row, column in np.ndindex(2, 2):
        ground[..., row::2, column::2] = median_of_nine(medians[..., row::2, column::2])
    return ground
