"""Other denoisers, from their own packages and at their best settings. Each takes 0..255 data."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.protocol import Picture


def pip_bm3d(noisy: Picture, sigma: float, threads: int = 0) -> Picture:
    """The authors' BM3D, for non-commercial use only. 0 threads means all."""
    import bm3d

    profile = bm3d.BM3DProfile()
    profile.num_threads = threads
    return (bm3d.bm3d_rgb if noisy.ndim == 3 else bm3d.bm3d)(noisy, sigma, profile)


def bm3dcpu(noisy: Picture, sigma: float, step: int = 4, search: int = 9) -> Picture:
    """The AVX2 BM3D for VapourSynth, which gives a frame one thread."""
    import vapoursynth as vs

    clip = _clip_of(noisy[None] / 255)
    options = {"block_step": step, "bm_range": search}
    # These multiples of sigma are where it does best; the true sigma costs it about 2 dB.
    basic = vs.core.bm3dcpu.BM3D(clip, sigma=1.5 * sigma, **options)
    final = vs.core.bm3dcpu.BM3D(clip, ref=basic, sigma=1.2 * sigma, **options)
    return np.asarray(final.get_frame(0)[0]) * 255


def vbm3d(noisy: Picture, sigma: float, threads: int = 0) -> Picture:
    """V-BM3D from the same plugin, for (frames, rows, columns). 0 threads means all."""
    import vapoursynth as vs

    vs.core.num_threads = threads
    radius, plugin = 4, vs.core.bm3dcpu
    # The plugin repeats the end frames, which harms them. Frames that match nothing do not.
    frames = np.pad(noisy / 255, [(radius, radius), (0, 0), (0, 0)], constant_values=10)
    clip, estimate = _clip_of(frames.astype(np.float32)), None
    options = {"radius": radius, "block_step": 2, "bm_range": 1, "ps_num": 2, "ps_range": 3}
    for factor in (1.55, 1.3):  # the multiples of sigma at which its two stages do best
        sums = plugin.BM3D(clip, ref=estimate, sigma=factor * sigma, **options)
        estimate = plugin.VAggregate(sums, clip, planes=[0])
    return np.array([np.array(frame[0]) for frame in estimate[radius:-radius].frames()]) * 255


def _clip_of(frames: Picture) -> Any:
    import vapoursynth as vs

    def fill(n: int, f: vs.VideoFrame) -> vs.VideoFrame:
        frame = f.copy()
        np.asarray(frame[0])[:] = frames[n]
        return frame

    length, height, width = frames.shape
    blank = vs.core.std.BlankClip(width=width, height=height, format=vs.GRAYS, length=length)
    return vs.core.std.ModifyFrame(blank, blank, fill)


def pip_bm4d(noisy: Picture, sigma: float, threads: int = 0) -> Picture:
    """The authors' BM4D, for non-commercial use only. 0 threads means all."""
    import bm4d

    profile = bm4d.BM4DProfile()
    profile.num_threads = threads
    return bm4d.bm4d(noisy, sigma, profile)


def opencv_nl_means(noisy: Picture, sigma: float, threads: int = 0) -> Picture:
    """OpenCV's NL-means, which takes 8-bit data."""
    import cv2

    cv2.setNumThreads(threads or -1)
    rounded = np.clip(noisy, 0, 255).round().astype(np.uint8)
    return cv2.fastNlMeansDenoising(rounded, h=0.9 * sigma, templateWindowSize=5).astype(float)


def skimage_nl_means(noisy: Picture, sigma: float) -> Picture:
    from skimage.restoration import denoise_nl_means

    return denoise_nl_means(noisy, patch_size=5, patch_distance=6, h=0.6 * sigma, sigma=sigma)


def network_of(name: str, threads: int) -> Callable[[Picture, float], object]:
    """FFDNet's or DnCNN's architecture under ONNX Runtime. Its random weights serve for timing."""
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

    depth, inputs, outputs = {"FFDNet": (15, 5, 4), "DnCNN": (17, 1, 1)}[name]
    rng, nodes, weights = np.random.default_rng(0), [], []
    for i, (before, after) in enumerate(itertools.pairwise([inputs, *[64] * (depth - 1), outputs])):
        kernel = rng.normal(0, (2 / 9 / before) ** 0.5, (after, before, 3, 3)).astype(np.float32)
        for letter, values in (("w", kernel), ("b", np.zeros(after, np.float32))):
            weights.append(numpy_helper.from_array(values, f"{letter}{i}"))
        nodes.append(helper.make_node("Conv", [f"x{i}", f"w{i}", f"b{i}"], [f"y{i}"], pads=[1] * 4))
        nodes.append(helper.make_node("Relu", [f"y{i}"], [f"x{i + 1}"]))
    first, last = (
        helper.make_tensor_value_info(end, TensorProto.FLOAT, [1, planes, None, None])
        for end, planes in (("x0", inputs), (f"y{depth - 1}", outputs))
    )
    graph = helper.make_graph(nodes[:-1], name, [first], [last], weights)
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)

    def denoise(noisy: Picture, sigma: float) -> object:
        planes = noisy[None] / 255
        if name == "FFDNet":  # works at half the resolution, with a plane that holds sigma
            quarters = [planes[0, y::2, x::2] for y, x in np.ndindex(2, 2)]
            planes = np.stack([*quarters, np.full_like(quarters[0], sigma / 255)])
        return session.run(None, {"x0": planes[None].astype(np.float32)})

    return denoise
