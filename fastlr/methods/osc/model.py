"""A trained model of staged, learned shrinkage, and the parameters of `method="osc"`."""

import functools
import math
import os
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from fastlr.kernels.engine.grouping import ONE_FRAME, Across, Grouping
from fastlr.kernels.estimators.shrinkage.layout import COLUMNS, CURVES, WINDOW, weights_shape
from fastlr.kernels.linalg.cosine import SIZES
from fastlr.kernels.simd.vector import Floats
from fastlr.methods.limits import check_fields
from fastlr.methods.model_file import SHIPPED, ModelFile, StoredModel, write_model
from fastlr.methods.traits import TRAITS


@dataclass(frozen=True, eq=False)
class OscStage:
    """One pass over the image.

    Attributes
    ----------
    grouping : Grouping
        Patches are 4 to 8 pixels wide, in groups of 16 or 32.
    all_channels : bool
        Whether the stage treats every colour component, or only the first.
    weights : ndarray, shape (2, rows, columns)
        For the first component and for the others; see
        `fastlr.kernels.estimators.shrinkage.layout`.
    adjustments : ndarray, shape (2, traits, curves, columns), optional
        What each of a scene's traits adds to the first table of curves.
    """

    grouping: Grouping
    all_channels: bool
    weights: Floats = field(repr=False)
    adjustments: Floats | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        patch, count = self.grouping.patch, self.grouping.count
        if patch not in SIZES or count not in (16, 32):
            raise ValueError(
                f"a stage takes 16 or 32 patches of side 4 to 8, got {count} of {patch}"
            )
        if self.grouping.size > COLUMNS:
            raise ValueError(f"a stage's patches have at most {COLUMNS} pixels in all their frames")
        shape = 2, *weights_shape(patch, self.grouping.across.depth)
        if self.weights.shape != shape or self.weights.dtype != np.float32:
            raise ValueError(f"weights must be float32 of shape {shape}, got {self.weights.shape}")
        if self.weights[0, WINDOW, : self.grouping.size].min() <= 0:
            raise ValueError("a stage's window must be positive")
        if self.adjustments is not None and self.adjustments.shape != (2, TRAITS, CURVES, shape[2]):
            raise ValueError(f"a stage's adjustments do not fit it: {self.adjustments.shape}")

    def adjusted(self, traits: Floats | None) -> "OscStage":
        """The stage for a scene with these traits."""
        if self.adjustments is None or traits is None:
            return self
        weights = self.weights.copy()
        weights[:, :CURVES] += np.einsum("rt,rtcf->rcf", by_role(traits), self.adjustments)
        return replace(self, weights=weights, adjustments=None)

    def within(self, frames: int) -> "OscStage":
        """The stage for a stack that may have fewer frames than its patches."""
        across, area = self.grouping.across, self.grouping.patch**2
        if frames >= across.depth:
            return self
        nearest = np.arange(frames) * across.depth / frames + 0.5  # frequency that was trained
        columns = (nearest.astype(int)[:, None] * area + np.arange(area)).ravel()
        weights = np.zeros((2, *weights_shape(self.grouping.patch, frames)), np.float32)
        weights[..., : len(columns)] = self.weights[..., columns]
        across = replace(across, depth=frames, stride=min(across.stride, frames))
        return replace(self, grouping=replace(self.grouping, across=across), weights=weights)


def by_role(traits: Floats) -> Floats:
    """The traits of the first component, and the mean of the others'."""
    return np.stack([traits[0], traits[min(len(traits) - 1, 1) :].mean(axis=0)])


@dataclass(frozen=True, eq=False)
class OscModel(StoredModel):
    """What `train_osc` returns. Use it with ``denoise(image, config=model.config)``.

    Attributes
    ----------
    stages : tuple of OscStage
    preset : str
        The preset whose stages it has.
    score : float or None
        PSNR in dB on crops held out of training.
    stack_stages : tuple of OscStage
        The stages for frames that are denoised together. Without them, each frame is done alone.
    """

    kind = "osc-staged"

    stages: tuple[OscStage, ...] = field(repr=False)
    preset: str
    score: float | None = None
    stack_stages: tuple[OscStage, ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        firsts = self.stages[:1] + self.stack_stages[:1]
        if not self.stages or not all(stage.all_channels for stage in firsts):
            raise ValueError("a model needs a first stage, which treats all channels")

    @property
    def config(self) -> "OscConfig":
        return OscConfig(model=self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to `path`, by convention a .npz file."""
        header: dict[str, Any] = {"preset": self.preset, "score": self.score}
        arrays = {}
        for name, stages in (("stage", self.stages), ("stack_stage", self.stack_stages)):
            for i, stage in enumerate(stages):
                entry = asdict(stage)
                arrays[f"{name}{i}"] = entry.pop("weights")
                if (adjustments := entry.pop("adjustments")) is not None:
                    arrays[f"{name}{i}_adjustments"] = adjustments
                if stage.grouping.across == ONE_FRAME:
                    del entry["grouping"]["across"]
                header.setdefault(f"{name}s", []).append(entry)
        write_model(path, ModelFile(self.kind, header, arrays))

    @classmethod
    def from_contents(cls, contents: ModelFile) -> "OscModel":
        header = contents.header

        def stage(name: str, entry: dict[str, Any]) -> OscStage:
            grouping = {key: _hashable(value) for key, value in entry.pop("grouping").items()}
            entry["adjustments"] = contents.arrays.get(f"{name}_adjustments")
            return OscStage(Grouping(**grouping), weights=contents.arrays[name], **entry)

        stages, stack_stages = (
            tuple(stage(f"{name}{i}", entry) for i, entry in enumerate(header.get(f"{name}s", ())))
            for name in ("stage", "stack_stage")
        )
        return cls(stages, header["preset"], header["score"], stack_stages)


def _hashable(value: Any) -> Any:
    if isinstance(value, dict):
        return Across(**{name: _hashable(item) for name, item in value.items()})
    return tuple(value) if isinstance(value, list) else value


@functools.cache
def shipped_model(preset: str) -> OscModel:
    return OscModel.load(SHIPPED / f"{preset}.npz")


@functools.cache
def shipped_stack_stages(preset: str) -> tuple[OscStage, ...]:
    if preset != "best":
        return OscModel.load(SHIPPED / f"{preset}-stacks.npz").stages
    return tuple(replace(s, grouping=_denser(s.grouping)) for s in shipped_stack_stages("balanced"))


def _denser(grouping: Grouping) -> Grouping:
    across = replace(grouping.across, stride=-(-grouping.across.stride // 2))
    return replace(grouping, stride=-(-2 * grouping.stride // 3), across=across)


@dataclass(frozen=True)
class OscConfig:
    """Parameters of ``method="osc"``. None means the model's own value for each stage.

    Attributes
    ----------
    model : OscModel, optional
        From `train_osc` or `load_model`, in place of the preset's. Its stages hold the patch and
        group sizes, which only training can change.
    stride : int, optional
        Step between reference patches, capped at a stage's patch size. Time goes with 1/stride².
    search_radius : int, optional
        How far from a reference its matches may lie, from 3 to 64.
    largest_change : float
        How far an observed pixel may move, in standard deviations of the noise.
    """

    model: OscModel | None = None
    stride: int | None = None
    search_radius: int | None = None
    largest_change: float = 5.0

    def __post_init__(self) -> None:
        if self.model is not None and not isinstance(self.model, OscModel):
            raise TypeError(
                f"model must be an OscModel, from train_osc or load_model; got {self.model!r}"
            )
        check_fields(self, optional=True, stride=(1, 8), search_radius=(3, 64))
        check_fields(self, largest_change=(0.0, math.inf))

    def joins_frames(self) -> bool:
        return self.model is None or bool(self.model.stack_stages)

    def stages(self, preset: str, frames: int = 1) -> list[OscStage]:
        """The stages to run on so many frames at once, with this config's changes."""
        if frames == 1:
            stages = (self.model or shipped_model(preset)).stages
        else:
            stages = self.model.stack_stages if self.model else shipped_stack_stages(preset)
            stages = tuple(stage.within(frames) for stage in stages)
        if self.stride is None and self.search_radius is None:
            return list(stages)
        return [replace(stage, grouping=self._changed(stage.grouping)) for stage in stages]

    def _changed(self, grouping: Grouping) -> Grouping:
        if self.stride is not None:
            grouping = replace(grouping, stride=min(int(self.stride), grouping.patch))
        if self.search_radius is not None:
            side = 2 * int(self.search_radius) + 1
            grouping = replace(grouping, search=(side, side))
        return grouping
