"""The options that say what the user knows of the noise, applied to one file after another."""

import contextlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fastlr.cli.joint_axis import joint_for
from fastlr.cli.report import describe_noise
from fastlr.cli.sources import Sources, naming
from fastlr.common.errors import ParameterError
from fastlr.io.picture import Array, Picture, describe_shape
from fastlr.methods.scene import Run
from fastlr.noise.file import is_stated
from fastlr.noise.hints import Hints
from fastlr.noise.model import NoiseModel
from fastlr.pipeline.streaming import Findings, Stream


@dataclass(frozen=True)
class KnownNoise:
    """`levels` is one sigma or one for each channel. `models` has one for each position along C."""

    bad: Array | None = None
    impulses: bool | str = "auto"
    levels: Sequence[float] | None = None
    models: Sequence[NoiseModel] | None = None
    joint_axis: int | str | None = "auto"
    sigmas: Array | Picture | None = None

    def resolve(self, picture: Picture, run: Run) -> tuple[Stream, Findings]:
        """The picture for the pipeline, and the noise that applies to it."""
        frame = picture.length("Y"), picture.length("X")
        if self.bad is not None and self.bad.shape != frame:
            sizes = f"{describe_shape(self.bad.shape)} and its frames are {describe_shape(frame)}"
            raise ValueError(f"the mask is {sizes}")
        if self.sigmas is not None and not _fits(self.sigmas, picture):
            raise ParameterError(
                "the map in {sigma} is {map}, and must have a frame's size, {frame}, or the "
                "image's shape and axes",
                map=describe_shape(self.sigmas.shape), frame=describe_shape(frame),
            )  # fmt: skip
        stream = Stream(picture, self.bad, self.sigmas)
        sigmas = self._sigmas(picture.length("C"), stream.channels)
        hints = [Hints.of(sigma, self.impulses, stream.channels) for sigma in sigmas]
        try:
            return stream, stream.resolve(hints, joint_for(stream, self.joint_axis), run)
        except ParameterError as error:
            if self.models is None:
                raise
            raise ParameterError(
                error.template.replace("{sigma}", "{noise}"), **error.values
            ) from None

    def _sigmas(self, positions: int, channels: int) -> Sequence[Any]:
        total = positions * channels
        if self.models is not None:
            if [len(model.channels) for model in self.models] != [channels] * positions:
                raise ParameterError(
                    "it has {total} channel(s), unlike the image that {noise} is of", total=total
                )
            return self.models
        if self.levels is None or len(self.levels) == 1:
            return [self.levels] * positions
        if len(self.levels) != total:
            raise ParameterError(
                "it has {total} channel(s): pass one {sigma}, or one for each", total=total
            )
        return [self.levels[start : start + channels] for start in range(0, total, channels)]


def _fits(sigmas: Array | Picture, picture: Picture) -> bool:
    if not isinstance(sigmas, Picture):
        return sigmas.shape == (picture.length("Y"), picture.length("X"))
    return (sigmas.shape, sigmas.outer_shape) == (picture.shape, picture.outer_shape)


def read_noise(path: Path) -> list[NoiseModel]:
    try:
        record = json.loads(path.read_bytes())
        models = [NoiseModel.from_dict(model) for model in record["noise"]]
        summary = describe_noise(models)[1]
        for name in ("sigma", "impulse_density"):
            if name in record and not is_stated(record[name], summary[name]):
                raise ValueError(
                    f"its {name} is not that of its models: change it by --strength or --sigma"
                )
        return models
    except (ValueError, TypeError, LookupError, AttributeError, ZeroDivisionError) as error:
        raise ValueError(
            f"{path} is not the output of `fastlr estimate --json` for one image: {error}"
        ) from error


@contextlib.contextmanager
def opened_map(path: Path | None, sources: Sources) -> Iterator[Array | Picture | None]:
    """A map of sigma: a grey frame's values, or a picture that is read beside the image."""
    if path is None:
        yield None
        return
    with contextlib.ExitStack() as stack:
        with naming(path):
            try:
                picture = stack.enter_context(replace(sources, select=None).open(path))
            except ValueError:  # one grey frame has no axis of channels
                picture = stack.enter_context(Sources([path]).open(path))
        yield np.asarray(picture.read(())) if len(picture.shape) == 2 else picture
