"""The time from a change in the napari widget to its preview, and the manual's screenshot.

xvfb-run -a -s "-screen 0 1280x800x24" python -m benchmarks.napari_preview [SCREENSHOT.png]
"""

import sys
import time
from typing import Any

import napari
import numpy as np
from PIL import Image
from scipy import ndimage


def specimen(frames: int, side: int) -> np.ndarray:
    """Drifting filaments and spots, as counts of photons."""
    rng = np.random.default_rng(0)
    field = ndimage.gaussian_filter(rng.normal(size=(side, side)), 14, mode="wrap")
    spots = ndimage.gaussian_filter(1.0 * (rng.random((side, side)) < 6e-4), 2.5)
    light = 3 + 14 * np.exp(-((field / field.std() / 0.12) ** 2)) + 900 * spots
    return rng.poisson([np.roll(light, n, axis=1) for n in range(frames)]).astype(np.uint16)


def wait(seconds: float, widget: Any = None) -> float:
    """Run the window for `seconds`, and then until the widget has finished its preview."""
    start = time.perf_counter()
    while time.perf_counter() - start < seconds or (
        widget and "Previewing" in widget.status.text()
    ):
        napari.qt.get_qapp().processEvents()
        time.sleep(0.005)
    return time.perf_counter() - start


def main() -> None:
    viewer = napari.Viewer()
    viewer.window.resize(1200, 720)
    widget = viewer.window.add_plugin_dock_widget("fastlr-denoise", "Denoise")[1]
    for frames, side in [(1, 128), (8, 128), (1, 2048), (40, 512)]:  # the small ones warm up
        viewer.layers.clear()
        pixels = specimen(frames, side).squeeze()
        viewer.add_image(pixels, name="time-lapse", colormap="magma", contrast_limits=(0, 30))
        wait(0.5)
        widget.previews.setChecked(True)
        first = wait(0.2, widget)
        widget.grain.setValue(0.1)
        again = wait(0.2, widget)
        if side > 128:
            print(f"{pixels.shape}: first {first:.2f} s, after a change {again:.2f} s", flush=True)
        widget.grain.setValue(0)
        wait(0.2, widget)
        if frames == 40 and len(sys.argv) > 1:
            wait(0.5)
            window = Image.fromarray(viewer.screenshot(canvas_only=False, flash=False))
            window.convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(sys.argv[1])
        widget.previews.setChecked(False)
    viewer.close()


if __name__ == "__main__":
    main()
