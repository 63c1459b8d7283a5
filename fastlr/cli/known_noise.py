"""The options that say what the user knows of the noise, applied to one file after another."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fastlr.cli.joint_axis import joint_for
from fastlr.common.errors import ParameterError
from fastlr.io.picture import Array, Picture, describe_shape
from fastlr.methods.scene import Run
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

    def resolve(self, picture: Picture, run: Run) -> tuple[Stream, Findings]:
        """The picture for the pipeline, and the noise that applies to it."""
        frame = picture.length("Y"), picture.length("X")
        if self.bad is not None and self.bad.shape != frame:
            sizes = f"{describe_shape(self.bad.shape)} and its frames are {describe_shape(frame)}"
            raise ValueError(f"the mask is {sizes}")
        stream = Stream(picture, self.bad)
        sigmas = self._sigmas(picture.length("C"), stream.channels)
        hints = [Hints.of(sigma, self.impulses, stream.channels) for sigma in sigmas]
        return stream, stream.resolve(hints, joint_for(stream, self.joint_axis), run)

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


def read_noise(path: Path) -> list[NoiseModel]:
    try:
        record = json.loads(path.read_bytes())
        return [NoiseModel.from_dict(model) for model in record["noise"]]
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise ValueError(
            f"{path} is not the output of `fastlr estimate --json` for one image: {error}"
        ) from error
