"""The Python end of m/private/bridge.m: one call, from request.mat to reply.mat."""

import contextlib
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
from numpy.typing import NDArray

import fastlr.matlab
from fastlr.common.compiling import announcing_compilation
from fastlr.common.errors import Worded

_LARGEST_VARIABLE = 2**31 - 4096  # bytes, in a MAT file
_WITHOUT_NUMBA = "csnr", "BiGAMPOpt", "BiGAMPProblem"  # the announcer would import it


def answer(folder: Path) -> None:
    """Call the function of `fastlr.matlab` that the request names."""
    outputs, kind, failure = [], "", ""
    with warnings.catch_warnings(record=True) as caught:
        try:
            outputs = _call(folder / "request.mat")
        except Exception as error:
            kind, failure = _kind(error), str(error) or type(error).__name__
    notes = dict.fromkeys(str(warning.message) for warning in caught)
    reply = {
        "outputs": _cell(outputs),
        "kind": kind,
        "failure": _utf8(failure),
        "warnings": _cell([_utf8(note) for note in notes]),
    }
    draft = folder / "draft.mat"
    scipy.io.savemat(draft, reply, long_field_names=True)
    draft.rename(folder / "reply.mat")


def _kind(error: Exception) -> str:
    """The name in MATLAB's error identifier: that of the nearest class which is not ours."""
    return next(kind for kind in type(error).__mro__ if not issubclass(kind, Worded)).__name__


def _call(path: Path) -> list[Any]:
    request = scipy.io.loadmat(path, mat_dtype=True)  # whole doubles may be stored as integers
    path.unlink()
    name, count = request["name"].item(), int(request["count"].item())
    function, inputs = getattr(fastlr.matlab, name), _from_matlab(request["inputs"])
    with contextlib.nullcontext() if name in _WITHOUT_NUMBA else announcing_compilation():
        outputs = function(*inputs, nargout=count) if count > 1 else [function(*inputs)]
    if sum(getattr(output, "nbytes", 0) for output in outputs) > _LARGEST_VARIABLE:
        raise ValueError("the result is over 2 GB: pass fewer frames at a time")
    return [_for_matlab(output) for output in outputs]


def _from_matlab(value: NDArray[Any]) -> Any:
    """Cells become lists, and what bridge.m wrapped becomes text again."""
    if value.dtype.names == ("fastlr_text",):
        return value.item()[0].tobytes().decode(errors="surrogateescape")
    if value.dtype.names and value.size == 1:
        return dict(zip(value.dtype.names, map(_from_matlab, value.item()), strict=True))
    if value.dtype != object:
        return value
    return [_from_matlab(item) for item in value.ravel("F") if item is not None]


def _for_matlab(value: Any) -> Any:
    """Python's numbers become doubles, and None becomes ``[]``."""
    if isinstance(value, dict):
        return {name: _for_matlab(item) for name, item in value.items()}
    if isinstance(value, int | tuple) and not isinstance(value, bool):
        return np.array(value, np.float64)
    return np.empty((0, 0)) if value is None else value


def _cell(items: list[Any]) -> NDArray[np.object_]:
    return np.fromiter(items, object, len(items))


def _utf8(text: str) -> NDArray[np.uint8]:
    return np.frombuffer(text.encode(errors="backslashreplace"), np.uint8)
