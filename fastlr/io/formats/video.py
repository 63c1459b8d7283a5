"""Video, through PyAV. The frames are coded anew, and the sound is copied."""

import contextlib
import itertools
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import Interpolation

from fastlr.io.access import in_sequence
from fastlr.io.picture import Array, Index, Picture, Tags, UnsuitableFile, steps

_EXACT = Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT | Interpolation.FULL_CHR_H_INP
# Chroma is repeated on reading and averaged on writing, so that the round trip does not blur it.
_TO_RGB, _FROM_RGB = Interpolation.POINT | _EXACT, Interpolation.AREA | _EXACT
_CENTRED = 2  # FFmpeg's code for chroma that lies amid its pixels, as repeating it assumes
_ENCODERS = {
    "ffv1": {},
    "libx264": {"crf": "8", "preset": "veryfast"},
    "libvpx-vp9": {"crf": "4", "b": "0", "cpu-used": "4"},
}
_COLOUR = ("color_range", "color_primaries", "color_trc", "colorspace")
_ORIENTATIONS = {0: 1, 90: 8, 180: 3, 270: 6}  # EXIF's, by the turn against the clock
_MOST_MISSING_SECONDS = 0.1  # containers round their length, and count the last packet or not


@dataclass(frozen=True)
class _Details:
    path: Path
    first: Any  # the first frame
    layout: str  # FFmpeg's name for the pixels of a slab
    times: list[int]  # of the frames, in the stream's time base


@contextlib.contextmanager
def read(path: Path, select: str | None) -> Iterator[Picture]:
    with _opened(path) as (container, stream):
        times, rate = _frame_times(container, stream), _rate(stream)
        others = {s.type for s in container.streams if s is not stream}
        has_chapters = bool(container.chapters())

    def decoded() -> Generator[Any, None, None]:
        with _opened(path) as (container, stream):
            stream.codec_context.options = {"err_detect": "crccheck+explode"}
            yield from container.decode(stream)

    with in_sequence(decoded) as frame_at:
        first = frame_at(0)
        components = [c for c in first.format.components if not c.is_alpha]
        is_grey = len(components) == 1 and not first.format.has_palette
        is_deep = components[0].bits > 8
        layout = [["rgb24", "rgb48le"], ["gray", "gray16le"]][is_grey][is_deep]

        def read_frame(index: Index) -> Array:
            frame = frame_at(index[0])
            if frame.is_corrupt:
                raise ValueError(f"frame {index[0] + 1} is damaged")
            frame.chroma_location = _CENTRED
            full = frame.reformat(
                format=layout,
                interpolation=_TO_RGB,
                dst_color_range="JPEG",
                src_color_range=_range(frame),
            )
            return np.array(full.to_ndarray())

        unkept = [f"its other {kind} streams" for kind in sorted(others - {"audio"})]
        unkept += ["its chapters"] * has_chapters
        unkept += ["its alpha"] * (len(components) < len(first.format.components))
        yield Picture(
            (len(times), first.height, first.width, 3)[: 3 if is_grey else 4],
            np.dtype(np.uint16 if is_deep else np.uint8),
            "TYX" if is_grey else "TYXS",
            read_frame,
            colour="grey" if is_grey else "rgb",
            tags=Tags(
                orientation=_ORIENTATIONS.get(first.rotation % 360, 1),
                spacing=steps("T", {"T": (1 / rate, "s")}),
            ),
            details=_Details(path, first, layout, times),
            native=("the sound",) if "audio" in others else (),
            unkept=tuple(unkept),
        )


def write(path: Path, picture: Picture, slabs: Iterator[Array]) -> None:
    details = picture.details
    if picture.retyped:
        raise ValueError("video keeps its depth: write other values to a .tif")
    frames = (frame for slab in slabs for frame in slab.reshape(-1, *picture.shape[1:]))
    with _opened(details.path) as (source, old), av.open(f"file:{path}", "w") as result:
        result.metadata.update(source.metadata)
        stream = _stream_like(result, old, details.first, path.suffix.lower())
        sounds = {each: _copy_of(result, each, path) for each in source.streams.audio}
        packets = (p for p in (source.demux(*sounds) if sounds else ()) if p.size)
        waiting = next(packets, None)
        for values, time in itertools.chain(zip(frames, details.times, strict=True), [(None, 0)]):
            frame = None if values is None else _frame(values, time, details, stream)
            result.mux(stream.encode(frame))  # None flushes the encoder
            while waiting is not None and (frame is None or _seconds(waiting) <= frame.time):
                waiting.stream = sounds[waiting.stream]
                result.mux(waiting)
                waiting = next(packets, None)


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Any]]:
    """The container and its video. A playlist under a video's name can open nothing else."""
    options = {"protocol_whitelist": "none"}
    with path.open("rb") as file, av.open(file, "r", container_options=options) as container:
        stream = container.streams.best("video")
        if stream is None:
            raise UnsuitableFile("it holds no video")
        yield container, stream


def _rate(stream: Any) -> Any:
    return stream.guessed_rate or stream.average_rate or 25  # FFmpeg's own default


def _seconds(packet: Any) -> float:
    return float((packet.pts if packet.pts is not None else packet.dts or 0) * packet.time_base)


def _frame_times(container: Any, stream: Any) -> list[int]:
    """From the packets, without decoding. FFmpeg takes the end of a cut file for the real one."""
    times, end = [], 0.0
    for packet in container.demux():
        if not packet.size:
            continue
        if packet.is_corrupt:
            raise ValueError("the file is cut short or damaged")
        end = max(end, _seconds(packet) + float((packet.duration or 0) * packet.time_base))
        if packet.stream is stream and not packet.is_discard:
            # AVI has no times of display, and FFmpeg's guesses begin a frame or two late.
            times.append(packet.dts if container.format.name == "avi" else packet.pts)
    missing = (container.duration or 0) / av.time_base - end
    if missing > _MOST_MISSING_SECONDS + 1 / float(_rate(stream)):
        raise ValueError("the file is cut short")
    if None in times or len(set(times)) < len(times):
        step = 1 / (_rate(stream) * stream.time_base)
        return [(stream.start_time or 0) + round(n * step) for n in range(len(times))]
    return sorted(times)


def _range(frame: Any) -> Any:
    """Grey and RGB use the full range unless they say otherwise, and YUV does not."""
    is_yuv = frame.format.name.startswith(("yuv", "nv", "uyvy", "yuyv"))
    return frame.color_range or ("MPEG" if is_yuv and "yuvj" not in frame.format.name else "JPEG")


def _stream_like(result: Any, old: Any, first: Any, suffix: str) -> Any:
    codec = old.codec_context.codec
    is_lossless = (codec.lossless and not codec.lossy) or first.format.name.startswith("gray1")
    name = "ffv1" if is_lossless and suffix in (".mkv", ".avi") else "libx264"
    name = "libvpx-vp9" if suffix == ".webm" else name
    in_order = {"bf": "0"} if suffix == ".avi" else {}  # AVI has no times for reordered frames
    stream = result.add_stream(name, _rate(old), _ENCODERS[name] | in_order)
    context = stream.codec_context
    context.width, context.height = first.width, first.height
    is_deep, is_odd = first.format.components[0].bits > 8, first.width % 2 or first.height % 2
    wanted = [] if is_odd and name == "libx264" else [first.format.name]
    wanted += ["gbrp16le" if is_deep else "bgr0"] if name == "ffv1" and first.format.is_rgb else []
    wanted += ["yuv444p10le" if is_deep else "yuv444p"]
    known = {format.name for format in context.codec.video_formats}
    context.pix_fmt = next(format for format in wanted if format in known)
    stream.time_base = context.time_base = old.time_base
    for key in _COLOUR:
        setattr(context, key, getattr(first, key))
    context.chroma_sample_location = old.codec_context.chroma_sample_location
    if context.pix_fmt.startswith("yuv") and (first.format.is_rgb or first.format.has_palette):
        context.color_range, context.colorspace = 1, 6  # limited BT.601
    elif first.format.name.startswith("gray"):
        context.color_range = first.color_range or 2  # full
    if old.sample_aspect_ratio:
        context.sample_aspect_ratio = old.sample_aspect_ratio
    if (matrix := first.side_data.get("DISPLAYMATRIX")) is not None:
        stream.set_display_matrix(np.frombuffer(matrix, np.int32).tolist())
    stream.metadata.update({k: v for k, v in old.metadata.items() if k.lower() != "encoder"})
    return stream


def _copy_of(result: Any, sound: Any, path: Path) -> Any:
    try:
        copy = result.add_stream_from_template(sound)
    except ValueError as error:
        raise ValueError(
            f"{path.name} cannot hold its {sound.name} sound: try .mkv or .mov"
        ) from error
    copy.metadata.update(sound.metadata)
    return copy


def _frame(values: Array, time: int, details: _Details, stream: Any) -> Any:
    context = stream.codec_context
    frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(values), details.layout)
    frame.colorspace = context.colorspace
    is_full = context.color_range == 2 or context.format.is_rgb or "yuvj" in context.pix_fmt
    frame = frame.reformat(
        format=context.pix_fmt,
        interpolation=_FROM_RGB,
        src_color_range="JPEG",
        dst_color_range="JPEG" if is_full else "MPEG",
    )
    frame.pts, frame.time_base = time, details.first.time_base
    return frame
