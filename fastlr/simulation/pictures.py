"""The pictures that the shipped models are trained on."""

import numpy as np
import skimage.data
from numpy.typing import NDArray

# Those of scikit-image's bundled pictures that anyone may use commercially, with the terms that
# its documentation gives for each.
TERMS = {
    "astronaut": "public domain (NASA)",
    "brick": "CC0 (CC0Textures)",
    "camera": "CC0 (Lav Varshney)",
    "cell": "CC0",
    "chelsea": "CC0 (Stefan van der Walt)",
    "clock": "public domain (Stefan van der Walt)",
    "coffee": "CC0 (Rachel Michetti)",
    "coins": "no known copyright restrictions (Brooklyn Museum)",
    "grass": "CC0",
    "gravel": "CC0 (CC0Textures)",
    "hubble_deep_field": "public domain (NASA)",
    "immunohistochemistry": "no known copyright restrictions",
    "retina": "CC0",
    "rocket": "public domain (SpaceX)",
    "text": "public domain",
}


def training_pictures() -> dict[str, NDArray[np.uint8]]:
    """Each picture by name, as (height, width) or (height, width, 3). Nothing is downloaded."""
    return {name: getattr(skimage.data, name)() for name in TERMS}
