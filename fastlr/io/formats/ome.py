"""OME-XML: everything is kept, except where it says which file holds which plane."""

import uuid
from dataclasses import dataclass
from typing import Any
from xml.dom import minidom

import numpy as np
import tifffile

from fastlr.io.picture import Picture, Step, steps

_FLOAT_TYPES = {"float32": "float", "float64": "double"}
# For each axis, the attribute that holds its spacing, and that attribute's default unit.
_SPACING = {axis: (f"PhysicalSize{axis}", "µm") for axis in "XYZ"} | {"T": ("TimeIncrement", "s")}


@dataclass(frozen=True)
class OmeImage:
    """One image of a header: the one at `number` among those with planes in the named file."""

    xml: str
    file_name: str = ""
    number: int = 0

    @classmethod
    def describing(cls, picture: Picture, page_shape: tuple[int, ...]) -> "OmeImage":
        """A header for a picture that came without one."""
        tags = picture.tags
        metadata: dict[str, Any] = {}
        for axis, (name, unit) in _SPACING.items():
            if size := axis in tags.spacing and tags.spacing[axis].to(unit):
                metadata |= {name: size, f"{name}Unit": unit}
        if tags.comment:
            metadata["Description"] = tags.comment
        if tags.channel_names:
            metadata["Channel"] = {"Name": list(tags.channel_names)}
        samples, is_planar = picture.length("S"), picture.axes.endswith("SYX")
        planes = int(np.prod(picture.shape) // np.prod(page_shape))
        frame = picture.length("Y"), picture.length("X")
        stored = (samples, 1, *frame, 1) if is_planar else (1, 1, *frame, samples)
        header = tifffile.OmeXml(Creator="fastlr")
        try:
            header.addimage(
                picture.dtype,
                picture.shape,
                (planes, *stored),
                axes=picture.axes,
                **metadata,
            )
        except tifffile.OmeXmlError as error:
            raise ValueError(f"OME-TIFF cannot hold it ({error}): write a plain .tif") from error
        return cls(header.tostring())

    def calibration(self, axes: str) -> tuple[dict[str, Step], tuple[str, ...]]:
        """The spacing, and the channels' names."""
        [pixels] = _children(self._parsed()[1], "Pixels")
        found = {
            axis: (pixels.getAttribute(name) or None, pixels.getAttribute(f"{name}Unit") or unit)
            for axis, (name, unit) in _SPACING.items()
        }
        names = tuple(channel.getAttribute("Name") for channel in _children(pixels, "Channel"))
        return steps(axes, found), names if any(names) else ()

    def for_single_file(self, planes: int, dtype: np.dtype[Any]) -> bytes:
        """The header of a new file that holds the planes of this image, in order."""
        document, image = self._parsed()
        root = document.documentElement
        root.setAttribute("UUID", uuid.uuid4().urn)
        if others := [other for other in _children(root, "Image") if other is not image]:
            holders = _children(root, "Plate", "Screen", "Dataset", "Project", "Folder")
            for element in others + holders:  # the holders refer to the other images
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
        return bytes(document.toxml(encoding="UTF-8"))

    def _parsed(self) -> tuple[Any, Any]:
        document: Any = minidom.parseString(self.xml)
        root = document.documentElement
        images = _children(root, "Image")
        own = [image for image in images if self._has_planes(image, root.getAttribute("UUID"))]
        return document, (own or images)[self.number]

    def _has_planes(self, image: Any, file_uuid: str) -> bool:
        """As tifffile decides it: by the file's UUID or, if it has none, by its name."""

        def is_this_file(link: Any) -> bool:
            if file_uuid:
                return bool(link.firstChild and link.firstChild.data.strip() == file_uuid)
            return bool(link.getAttribute("FileName").lower() == self.file_name.lower())

        locations = image.getElementsByTagNameNS("*", "TiffData")
        return any(all(map(is_this_file, _children(place, "UUID"))) for place in locations)


def _children(element: Any, *names: str) -> list[Any]:
    return [child for child in element.childNodes if child.localName in names]
