"""What napari shows of a layer, and how to make another layer lie on it and look like it."""

from typing import Any

import numpy as np

from fastlr.pipeline.plan import Box

_PLACEMENT = "scale", "translate", "rotate", "shear", "affine", "units", "axis_labels"
_LOOKS = (
    "rgb", "colormap", "contrast_limits", "gamma", "opacity", "blending", "interpolation2d",
    "interpolation3d", "rendering", "attenuation", "iso_threshold", "projection_mode",
)  # fmt: skip


def levels_of(layer: Any) -> list[Any]:
    return list(layer.data) if layer.multiscale else [layer.data]


def visible_box(viewer: Any, layer: Any) -> Box | None:
    """The part of the level on display that is on the canvas, if that shows rows and columns."""
    dims = viewer.dims
    if sorted(dims.displayed) != [dims.ndim - 2, dims.ndim - 1]:
        return None
    level = layer.data_level
    point = layer.world_to_data(dims.point) / layer.downsample_factors[level]
    frame = np.round(point[:-2]).astype(int).tolist()
    first, last = layer.corner_pixels[:, -2:].tolist()
    starts, stops = frame + first, [end + 1 for end in frame + last]
    lengths = layer.level_shapes[level][: layer.ndim]
    if min(starts) < 0 or np.any(stops > lengths):
        return None
    return tuple(map(slice, starts, stops))


def like(layer: Any) -> dict[str, Any]:
    """Arguments for `add_image` that give the layer's placement and looks."""
    state = layer.as_layer_data_tuple()[1]
    return {name: state[name] for name in (*_PLACEMENT, *_LOOKS)}


def placement_of_part(layer: Any, level: int, box: Box) -> dict[str, Any]:
    """The scale and translation that put `box` of one level where the layer draws it."""
    factors = layer.downsample_factors[level][: layer.ndim]
    # A coarse pixel's centre lies in the middle of the fine ones that it covers.
    corner = np.array([part.start for part in box]) * factors
    corner[-2:] += (factors[-2:] - 1) / 2
    shift = np.subtract(layer.data_to_world(corner), layer.data_to_world(0 * corner))
    translate = layer.translate + np.linalg.solve(layer.affine.linear_matrix, shift)
    return {"scale": layer.scale * factors, "translate": translate}
