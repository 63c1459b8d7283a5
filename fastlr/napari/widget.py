"""The dock widget. A timer compares the viewer with what was last done, and collects results."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import napari
import numpy as np
from qtpy import QtCore

from fastlr.napari.controls import Controls, offer
from fastlr.napari.jobs import Job
from fastlr.napari.layers import levels_of, like, placement_of_part, visible_box
from fastlr.napari.source import Advance, Finding, Settings, Source
from fastlr.pipeline.plan import Box

_TICK = 60  # milliseconds
_NOISE_CONTRAST = 3  # sigmas on each side of zero


class View(NamedTuple):
    """All that a preview depends on."""

    layer: Any
    source: Source
    level: int
    box: Box
    settings: Settings


class DenoiseWidget(Controls):
    def __init__(self, napari_viewer: "napari.Viewer") -> None:
        super().__init__()
        self._viewer = napari_viewer
        self._layer: Any = None
        self._sources: dict[int, Source] = {}  # of that layer, by level
        self._preview: Any = None  # a layer
        self._view: View | None = None  # whose preview is shown, or under way
        self._job: Job | None = None
        self._finish: Callable[[Any], None] = lambda outcome: None
        self._is_whole = False  # whether the job is for the whole layer
        self.start.clicked.connect(self._start_whole)
        self.cancel.clicked.connect(self._cancel)
        self._timer = QtCore.QTimer(self)
        self._timer.timeout.connect(self._update)
        self._timer.start(_TICK)
        self._is_gone = is_gone = threading.Event()  # with its window
        self.destroyed.connect(lambda: is_gone.set())
        self._update()

    def changeEvent(self, event: Any) -> None:
        """napari closes a widget by taking it out of its dock. Merely hidden, it works on."""
        if event.type() == QtCore.QEvent.ParentChange:
            if self.parent() is None:
                self._timer.stop()
                self._cancel()
                self.previews.setChecked(False)
                self._remove_preview()
            else:
                self._timer.start(_TICK)
        super().changeEvent(event)

    def _update(self) -> None:
        self._follow_layers()
        self._follow_view()
        job = self._job
        if job and job.outcome.done():
            self._job, self._is_whole, error = None, False, job.outcome.exception()
            if error and not job.is_cancelled:
                self.status.setText(f"Not denoised: {error}")
            elif not job.is_cancelled:
                self._finish(job.outcome.result())
        self.start.setEnabled(self._layer is not None and not self._is_whole)
        self.cancel.setEnabled(self._is_whole)
        self.progress.setValue(round(100 * job.share_done) if job and self._is_whole else 0)

    def _follow_layers(self) -> None:
        images = {
            str(each.unique_id): each
            for each in reversed(self._viewer.layers)
            if isinstance(each, napari.layers.Image) and each != self._preview
        }
        offer(self.layer, [(each.name, key) for key, each in images.items()])
        layer = images.get(self.layer.currentData())
        if layer != self._layer:
            if self._layer is not None:
                self._layer.events.data.disconnect(self._forget_pixels)
            if layer is not None:
                layer.events.data.connect(self._forget_pixels)
            self._layer = layer
            self._forget_pixels()
        frames = range(layer.ndim - 2) if layer is not None else ()
        axes = [(self._axis_name(layer, axis), axis) for axis in frames]
        offer(self.joint_axis, [("auto", "auto"), ("none", None), *axes])

    def _axis_name(self, layer: Any, axis: int) -> str:
        label = self._viewer.dims.axis_labels[axis - layer.ndim]
        return f"axis {label} ({layer.level_shapes[0][axis]} frames)"

    def _forget_pixels(self) -> None:
        self._sources = {}
        self.noise.clear()
        self._remove_preview()

    def _source(self, level: int) -> Source:
        if level not in self._sources:
            self._sources[level] = Source(levels_of(self._layer)[level], self._layer.rgb)
        return self._sources[level]

    def _follow_view(self) -> None:
        if self._preview is not None and self._preview not in self._viewer.layers:
            self.previews.setChecked(False)  # the user deleted it
        if self._is_whole:
            return
        layer, view = self._layer, None
        if layer is not None and self.previews.isChecked():
            if box := visible_box(self._viewer, layer):
                level = layer.data_level
                view = View(layer, self._source(level), level, box, self.settings())
            else:
                self.status.setText("A preview needs a 2-D view of the layer's last two axes.")
        if view is None:
            self._remove_preview()
        elif self._preview is not None:
            self._follow_looks(layer)
        if view == self._view:
            return
        if self._job:
            self._job.cancel()  # the next one starts once this has stopped
            self._view = None
            return
        self._view = view
        if view:
            self.status.setText("Previewing. The very first run compiles for 10 to 20 seconds.")
            self._job = Job(partial(view.source.preview, view.box, view.settings), self._is_gone)
            self._finish = partial(self._show_preview, view)

    def _show_preview(self, view: View, outcome: tuple[Any, Box, Finding]) -> None:
        pixels, box, finding = outcome
        placement = placement_of_part(view.layer, view.level, box)
        if self._preview is None:
            selection = list(self._viewer.layers.selection)
            # It must hide the noisy pixels beneath it, and not be added to them.
            options = like(view.layer) | placement | {"blending": "translucent_no_depth"}
            options |= {"name": f"{view.layer.name} preview", "opacity": 1.0}
            self._preview = self._viewer.add_image(pixels, **options)
            self._viewer.layers.selection = selection
        else:
            self._preview.data = pixels
            self._preview.scale, self._preview.translate = placement.values()
        self._show_noise(view.layer, finding)
        self.status.setText("" if box == view.box else "The preview covers the middle of the view.")

    def _follow_looks(self, layer: Any) -> None:
        for name in ("contrast_limits", "gamma", "colormap"):
            if getattr(self._preview, name) != getattr(layer, name):
                setattr(self._preview, name, getattr(layer, name))

    def _remove_preview(self) -> None:
        preview, self._preview = self._preview, None
        if preview is not None and preview in self._viewer.layers:
            self._viewer.layers.remove(preview)

    def _start_whole(self) -> None:
        self._follow_layers()
        if self._layer is None or self._is_whole:
            return
        if self._job:
            self._job.cancel()
        sources = [self._source(level) for level in range(len(levels_of(self._layer)))]
        work = partial(_whole, sources, self.settings(), self.keeps_noise.isChecked())
        self._job = Job(work, self._is_gone)
        self._finish, self._is_whole = partial(self._add_results, self._layer), True
        self._view = None
        self.status.setText(f"Denoising {self._layer.name}.")

    def _cancel(self) -> None:
        if self._job:
            self._job.cancel()
            self.status.setText("Cancelled.")

    def _add_results(self, layer: Any, outcome: tuple[list[Any], list[Any], Finding]) -> None:
        denoised, removed, finding = outcome
        self.previews.setChecked(False)
        self._remove_preview()

        def add(levels: list[Any], name: str, **changes: Any) -> Any:
            options = like(layer) | {"name": f"{layer.name} {name}", "multiscale": layer.multiscale}
            data = levels if layer.multiscale else levels[0]
            return self._viewer.add_image(data, **options | changes)

        if removed:
            limit = _NOISE_CONTRAST * float(np.max(finding.noise.sigma)) or 1.0
            looks = {"contrast_limits": (-limit, limit), "colormap": "gray", "gamma": 1.0}
            add(removed, "removed noise", visible=False, **looks)
        result = add(denoised, "denoised", metadata=dict(layer.metadata))
        result.contrast_limits_range = layer.contrast_limits_range
        self._show_noise(layer, finding)
        self.status.setText(f"Added {result.name}.")

    def _show_noise(self, layer: Any, finding: Finding) -> None:
        text = f"Found {finding.noise}."
        if finding.joint_axis is not None:
            text += f" Joined along {self._axis_name(layer, finding.joint_axis)}."
        self.noise.setText(text)


def _whole(
    sources: list[Source], settings: Settings, keeps_noise: bool, advance: Advance
) -> tuple[list[Any], list[Any], Finding]:
    finding = sources[0].finding(settings.joint_axis)
    denoised = [
        source.denoised(settings, lambda share: advance(share / len(sources))) for source in sources
    ]
    removed = list(map(Source.removed, sources, denoised)) if keeps_noise else []
    return denoised, removed, finding
