"""The finisher of one method, and its file."""

import functools
import os
from dataclasses import dataclass

import numpy as np

from fastlr.common.arrays import mixed
from fastlr.kernels.simd.vector import Floats
from fastlr.methods.finisher.evidence import evidence
from fastlr.methods.finisher.limits import within_limits
from fastlr.methods.finisher.network import Layer, Network, Pass
from fastlr.methods.model_file import SHIPPED, ModelFile, StoredModel, write_model
from fastlr.methods.scene import Scene

_UNLIMITED = np.float32(1e30)


@dataclass(frozen=True, eq=False)
class Finisher(StoredModel):
    """A network for the first component, and a smaller one for each of the others."""

    kind = "finisher"

    networks: tuple[Network, ...]

    def finish(self, scene: Scene, estimate: Floats, threads: int = 1) -> Floats:
        """A method's `estimate` of a scene of one frame, made better.

        No observed pixel moves further than the method moved any, which keeps the method's limit.
        """
        corrections = [
            within_limits(
                Pass(self.networks[c > 0], context, threads).correction(view),
                view,
                context,
            )
            for c, (view, context) in enumerate(evidence(scene, estimate))
        ]
        unmixing = None if scene.mixing is None else scene.mixing.T
        removed = scene.planes - estimate
        if scene.missing is None:
            limit = max(removed.max(), -removed.min())
        else:
            limit = np.abs(removed * ~scene.missing).max() + _UNLIMITED * scene.missing
        removed -= mixed(unmixing, np.stack(corrections))
        np.clip(removed, -limit, limit, out=removed)
        return np.subtract(scene.planes, removed, out=removed)

    def save(self, path: str | os.PathLike[str]) -> None:
        arrays = {
            f"{name}{role}_{number}": values.astype(np.float16)
            for role, network in enumerate(self.networks)
            for number, layer in enumerate(network.layers)
            for name, values in layer._asdict().items()
        }
        write_model(
            path, ModelFile(self.kind, {"depths": [n.depths for n in self.networks]}, arrays)
        )

    @classmethod
    def from_contents(cls, contents: ModelFile) -> "Finisher":
        def layer(suffix: str) -> Layer:
            return Layer(*(contents.arrays[name + suffix].astype("f4") for name in Layer._fields))

        return cls(
            tuple(
                Network(
                    tuple(map(tuple, depths)),
                    tuple(layer(f"{role}_{number}") for number in range(np.sum(depths))),
                )
                for role, depths in enumerate(contents.header["depths"])
            )
        )


@functools.cache
def shipped_finisher(name: str) -> Finisher:
    # Once it has freed so large a block, glibc reuses the features' memory and does not map it anew
    # for each layer (M_MMAP_THRESHOLD in mallopt(3)). The block is never touched.
    np.empty(30 << 20, np.uint8)
    return Finisher.load(SHIPPED / f"{name}-finisher.npz")
