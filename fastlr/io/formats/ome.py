"""OME-XML: everything is kept, except where it says which file holds which plane."""

import uuid
from typing import Any
from xml.dom import minidom

import numpy as np

_FLOAT_TYPES = {"float32": "float", "float64": "double"}


def ome_for_single_file(xml: str, image_number: int, planes: int, dtype: np.dtype[Any]) -> bytes:
    """The header of a new file that holds the planes of one image, in order."""
    document = minidom.parseString(xml)
    root: Any = document.documentElement
    images = _children(root, "Image")
    own = [image for image in images if _has_planes_in(root.getAttribute("UUID"), image)]
    image = (own or images)[image_number]
    root.setAttribute("UUID", uuid.uuid4().urn)
    if len(images) > 1:  # plates and folders refer to the other images
        others = [other for other in images if other is not image]
        for element in others + _children(root, "Plate", "Screen", "Dataset", "Project", "Folder"):
            root.removeChild(element)
    [pixels] = _children(image, "Pixels")
    first, *rest = _children(pixels, "TiffData")
    location = document.createElement(first.tagName)
    location.setAttribute("IFD", "0")
    location.setAttribute("PlaneCount", str(planes))
    pixels.replaceChild(location, first)
    for element in rest:
        pixels.removeChild(element)
    name = _FLOAT_TYPES.get(dtype.name, dtype.name)
    if pixels.getAttribute("Type") != name:
        pixels.setAttribute("Type", name)
        pixels.setAttribute("SignificantBits", str(8 * dtype.itemsize))
    return document.toxml(encoding="UTF-8")


def _has_planes_in(file_uuid: str, image: Any) -> bool:
    for location in image.getElementsByTagNameNS("*", "TiffData"):
        files = [name.firstChild.data.strip() for name in _children(location, "UUID")]
        if files in ([], [file_uuid]):
            return True
    return False


def _children(element: Any, *names: str) -> list[Any]:
    return [child for child in element.childNodes if child.localName in names]
