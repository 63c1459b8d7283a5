"""The evidence that one exact value is an impulse, and how often."""

import numpy as np

from fastlr.transforms.neighbourhoods import Floats, Mask, box_sum, framed, quantile, square_sum

STANDARD_ERRORS = 3.0  # chance exceeds a count by so many once in 700 times
_NEIGHBOURS = 8
_NEARBY = 9  # pixels along the side of the square around a suspect: a letter and the gap after it
_FAR = 2 / 3  # of the pixels have neighbours nearer to the value, and are left out
_EVERY, _TIES = 5, 0.999  # pixels that are ranked for that, and an allowance for their rounding
_ON_THE_WAY = 1 / 3  # of the distance from the value to a pixel's neighbours
# Noise with a sigma of up to that distance clips at most 1.7 values for each on the way. To that
# come two standard errors, and the 3 that a count of 0 allows at 95% confidence.
_PER_TAIL, _TAIL_ERRORS, _FEWEST = 2, 2, 3
# A commoner value is the background, unless the user says that there are impulses.
_DENSEST, _DENSEST_IF_TOLD = 0.6, 0.95
_LEAST_ALONE = 1 / 3  # of the density: edges and chance never lower it so far


def impulse_density(
    distance: Floats,
    is_value: Mask,
    good: Mask,
    void: Mask,
    reach: float | None,
    impulses: bool | None,
) -> float:
    """How often a value turns up where its neighbours are farthest from it; 0 if that is natural.

    There, noise that reaches the value also leaves a tail of values on the way to it, and shapes
    that are drawn in it come in runs.
    """
    good = good & ~is_value
    count, total, same = (
        box_sum(framed(values, 1)) - values
        for values in (good.view(np.uint8), distance * good, is_value.view(np.uint8))
    )
    context = total / np.maximum(count, 1)
    judged = (count > 0) & ~void
    if not judged.any():
        return 0.0
    far = judged & (context >= _TIES * quantile(context[judged][::_EVERY], _FAR))

    def share() -> float:
        return int(np.count_nonzero(far & is_value)) / (int(np.count_nonzero(far)) or 1)

    # Counting only beside few of its own kind leaves out shapes, and does not bias the rest.
    far &= same <= int(_NEIGHBOURS * share())
    # Punctuation stands beside letters of its own ink, so it is no evidence either.
    by_chance = _NEARBY**2 * share()
    nearby = square_sum(is_value, _NEARBY) - is_value
    far &= nearby <= by_chance + STANDARD_ERRORS * by_chance**0.5 + 1

    hits, size, density = np.count_nonzero(far & is_value), np.count_nonzero(far), share()
    is_on_the_way = False if reach is None else distance < np.maximum(_ON_THE_WAY * context, reach)
    tail = int(np.count_nonzero(far & good & is_on_the_way))
    natural = tail if impulses else _PER_TAIL * tail + _TAIL_ERRORS * tail**0.5 + _FEWEST
    if hits <= natural or density > (_DENSEST_IF_TOLD if impulses else _DENSEST):
        return 0.0
    # An impulse needs no other beside it. The background between small objects does.
    is_apart = judged & (same == 0)
    expected, alone = density * np.count_nonzero(is_apart), np.count_nonzero(is_apart & is_value)
    if alone + STANDARD_ERRORS * expected**0.5 < _LEAST_ALONE * expected:
        return 0.0
    overall = np.count_nonzero(is_value) / np.count_nonzero(~void)
    is_alike = overall < density + STANDARD_ERRORS * (density / size) ** 0.5
    return float(overall if is_alike else density)
