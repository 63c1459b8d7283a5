"""Not BM3D: fastlr's own method, behind the arguments of the `bm3d` package.

Results are fastlr's, and must not be published as BM3D's. In a script that uses that package,
write ``from fastlr import compat as bm3d`` in place of ``import bm3d``.
"""

from fastlr.compat.calls import BM3DProfile, BM3DStages, bm3d, bm3d_rgb

__all__ = ["BM3DProfile", "BM3DStages", "bm3d", "bm3d_rgb"]
