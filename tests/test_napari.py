"""The plugin in a real napari window. Without a screen, run pytest under ``xvfb-run -a``."""

import os
import sys
import threading
import time

import dask.array as da
import numpy as np
import pytest
import zarr

import fastlr
from tests.scenes import colour_photo, noisy, photo, rms

if sys.platform == "linux" and not os.environ.get("DISPLAY"):
    pytest.skip("there is no screen", allow_module_level=True)
napari = pytest.importorskip("napari")

CLEAN = photo()[:128, :160]
FRAME = noisy(CLEAN, 15).astype(np.float32)
STACK = noisy(np.stack([CLEAN] * 6), 15).astype(np.float32)


@pytest.fixture(scope="module")
def window():
    viewer = napari.Viewer()
    viewer.window.resize(1200, 760)
    yield viewer
    viewer.close()


@pytest.fixture
def viewer(window):
    yield window
    window.layers.clear()
    window.dims.ndisplay = 2


@pytest.fixture
def widget(viewer, monkeypatch):
    errors = []  # Qt only prints what its slots raise
    monkeypatch.setattr(sys, "excepthook", lambda *error: errors.append(error))
    dock, widget = viewer.window.add_plugin_dock_widget("fastlr-denoise", "Denoise")
    widget.preset.setCurrentText("fast")
    settle()  # the dock takes its room from the canvas
    yield widget
    if widget.parent():
        viewer.window.remove_dock_widget(dock)
    assert not errors


def wait_until(condition):
    application, deadline = napari.qt.get_qapp(), time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        application.processEvents()
        time.sleep(0.01)


def is_working():
    return any(thread.name == "fastlr" for thread in threading.enumerate())


def settle():
    """Wait until the canvas is drawn, and the widget has been idle for some ticks."""
    busy = [time.monotonic()]

    def is_idle():
        if is_working():
            busy[0] = time.monotonic()
        return time.monotonic() - busy[0] > 0.5

    wait_until(is_idle)


def denoised(viewer, widget):
    wait_until(widget.start.isEnabled)
    widget.start.click()
    wait_until(lambda: widget.status.text().startswith(("Added", "Not")))
    return viewer.layers[-1]


def previewed(viewer, widget):
    settle()
    widget.previews.setChecked(True)
    wait_until(lambda: viewer.layers[-1].name.endswith("preview"))
    settle()
    return viewer.layers[-1]


def under(preview, layer):
    """The index of the layer's pixels that the preview lies on."""
    corner = np.array(layer.world_to_data(preview.data_to_world([0] * preview.ndim)))
    np.testing.assert_allclose(corner, corner.round(), atol=1e-3)
    ends = zip(corner.round().astype(int), preview.data.shape, strict=False)
    return tuple(slice(start, start + length) for start, length in ends)


def test_the_result_is_the_functions_and_looks_like_its_layer(viewer, widget):
    looks = {"scale": (2, 0.3, 0.3), "translate": (0, 5, 7), "contrast_limits": [20, 180]}
    layer = viewer.add_image(STACK, name="cells", colormap="magma", gamma=0.8, **looks)
    widget.strength.setValue(1.2)
    widget.grain.setValue(0.1)
    widget.keeps_noise.setChecked(True)
    result = denoised(viewer, widget)
    expected = fastlr.denoise(STACK, preset="fast", strength=1.2, grain=0.1)
    np.testing.assert_array_equal(result.data, expected, strict=True)
    np.testing.assert_array_equal(viewer.layers["cells removed noise"].data, STACK - expected)
    for name in (*looks, "gamma"):
        np.testing.assert_array_equal(getattr(result, name), getattr(layer, name))
    assert (result.name, result.colormap.name) == ("cells denoised", "magma")
    assert str(fastlr.estimate_noise(STACK)) in widget.noise.text()
    assert "6 frames" in widget.noise.text()


def test_each_frame_alone(viewer, widget):
    viewer.add_image(STACK)
    wait_until(lambda: widget.joint_axis.count() == 3)
    widget.joint_axis.setCurrentText("none")
    expected = fastlr.denoise(STACK, preset="fast", joint_axis=None)
    np.testing.assert_array_equal(denoised(viewer, widget).data, expected)


def test_colours_keep_their_alpha_and_their_noise_its_sign(viewer, widget):
    colours = noisy(colour_photo()[:64, :80], 15).clip(0, 255).astype(np.uint8)
    alpha = np.random.default_rng(0).integers(0, 256, (64, 80), np.uint8)
    viewer.add_image(np.dstack([colours, alpha]), name="a")
    expected = np.dstack([fastlr.denoise(colours, preset="fast", channel_axis=-1), alpha])
    np.testing.assert_array_equal(previewed(viewer, widget).data, expected)
    widget.keeps_noise.setChecked(True)
    np.testing.assert_array_equal(denoised(viewer, widget).data, expected)
    assert viewer.layers["a removed noise"].data.min() < -20
    assert "a preview" not in viewer.layers


def test_the_preview_follows_the_view_and_lies_on_its_pixels(viewer, widget):
    placement = {"scale": (2, 0.5, 0.25), "translate": (4, 9, -3), "rotate": 20}
    layer = viewer.add_image(STACK, affine=np.diag([1, 2, 3, 1]), **placement)
    viewer.scene.camera.zoom *= 3
    whole = fastlr.denoise(STACK, preset="fast")
    for frame in (1, 5):
        viewer.dims.set_current_step(0, frame)
        preview = previewed(viewer, widget)
        index = under(preview, layer)
        assert index[0] == slice(frame, frame + 1)
        assert preview.data.size < FRAME.size
        assert rms(preview.data - CLEAN[index[1:]]) < 1.5 * rms(whole[index] - CLEAN[index[1:]])
    assert viewer.layers.selection.active == layer
    widget.strength.setValue(0)
    np.testing.assert_allclose(previewed(viewer, widget).data, STACK[index], atol=1e-3)
    viewer.dims.ndisplay = 3
    wait_until(lambda: len(viewer.layers) == 1)
    assert "2-D view" in widget.status.text()


def test_the_canvas_shows_the_preview_and_not_the_noise(viewer, widget):
    viewer.add_image(noisy(np.full((128, 128), 100), 15), contrast_limits=(0, 200))

    def middle():
        canvas = viewer.screenshot(flash=False)[..., 0]
        row, column = np.array(canvas.shape) // 2
        return canvas[row - 50 : row + 50, column - 50 : column + 50]

    settle()
    before = middle()
    previewed(viewer, widget)
    assert middle().std() < before.std() / 4
    assert middle().mean() == pytest.approx(before.mean(), abs=5)


def test_a_large_view_is_previewed_in_its_middle(viewer, widget):
    layer = viewer.add_image(np.tile(FRAME, (12, 12)))
    rows, columns = under(previewed(viewer, widget), layer)
    assert (rows.start + rows.stop, columns.start + columns.stop) == pytest.approx(
        layer.data.shape, abs=1
    )
    assert rows.start > 0 and "middle" in widget.status.text()


def test_a_lazy_layer_stays_lazy(viewer, widget):
    read = set()

    def load(block_id=None):
        read.add(block_id[0])
        return np.random.default_rng(block_id[0]).normal(CLEAN[None], 15).astype(np.float32)

    frames = da.map_blocks(load, chunks=((1,) * 300, 128, 160), meta=STACK[:0])
    layer = viewer.add_image(frames, contrast_limits=(0, 255))
    preview = previewed(viewer, widget)
    assert rms(preview.data - CLEAN[under(preview, layer)[1:]]) < 10
    widget.keeps_noise.setChecked(True)
    result = denoised(viewer, widget)
    assert isinstance(result.data, da.Array) and isinstance(viewer.layers[1].data, da.Array)
    assert len(read) < 200


def test_a_zarr_pyramid_gives_a_lazy_pyramid(viewer, widget):
    levels = [FRAME, FRAME[::2, ::2]]
    viewer.add_image([zarr.array(level) for level in levels], multiscale=True)
    assert rms(previewed(viewer, widget).data - CLEAN) < 10
    result = denoised(viewer, widget)
    for lazy, level in zip(result.data, levels, strict=True):
        np.testing.assert_array_equal(lazy.compute(), fastlr.denoise(level, preset="fast"))


@pytest.mark.parametrize("is_closed", [False, True])
def test_a_run_shows_progress_and_can_be_cancelled(viewer, widget, is_closed):
    viewer.add_image(np.tile(FRAME, (12, 12)))
    widget.preset.setCurrentText("best")
    wait_until(widget.start.isEnabled)
    widget.start.click()
    wait_until(lambda: 0 < widget.progress.value() < 100)
    if is_closed:
        viewer.window.remove_dock_widget(widget)
    else:
        widget.cancel.click()
    settle()
    assert len(viewer.layers) == 1
    assert widget.status.text() == "Cancelled."
    assert is_closed or widget.start.isEnabled()


def test_an_error_is_shown_and_the_next_layer_works(viewer, widget):
    viewer.add_image(FRAME > 100)
    denoised(viewer, widget)
    assert "boolean" in widget.status.text()
    viewer.layers.clear()
    viewer.add_image(FRAME)
    settle()
    assert rms(denoised(viewer, widget).data - CLEAN) < 10


def test_frames_of_a_lazy_result_can_be_browsed(viewer, widget):
    """napari reads them through dask's cache."""
    viewer.add_image(da.from_array(STACK, (1, 128, 160)))
    result, expected = denoised(viewer, widget), fastlr.denoise(STACK, preset="fast")
    for frame in (0, 5):
        viewer.dims.set_current_step(0, frame)
        assert result.get_value((frame, 9, 9)) == expected[frame, 9, 9]
