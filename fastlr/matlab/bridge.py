"""The Python end of m/private/bridge.m: one call, from request.mat to reply.mat."""

import contextlib
import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
from numpy.typing import NDArray

import fastlr.matlab
from fastlr.common.compiling import announcing_compilation
from fastlr.common.errors import Worded
from fastlr.matlab.packing import packed, unpacked

_FIELDS = "name", "directory", "inputs"
_WITHOUT_NUMBA = "csnr", "BiGAMPOpt", "BiGAMPProblem"  # the announcer would import it


def answer(folder: Path) -> None:
    """Call the function of `fastlr.matlab` that the request names."""
    outputs, kind, failure = [], "", ""
    with warnings.catch_warnings(record=True) as caught:
        try:
            outputs = _call(folder)
        except Exception as error:
            kind, failure = _kind(error), str(error) or type(error).__name__
    notes = dict.fromkeys(str(warning.message) for warning in caught)
    reply = {
        "outputs": _cell(outputs),
        "kind": kind,
        "failure": _utf8(failure),
        "warnings": _cell([_utf8(note) for note in notes]),
    }
    scipy.io.savemat(folder / "reply.mat", reply, long_field_names=True)


def _kind(error: Exception) -> str:
    """The name in MATLAB's error identifier: that of the nearest class which is not ours."""
    return next(kind for kind in type(error).__mro__ if not issubclass(kind, Worded)).__name__


def _call(folder: Path) -> list[Any]:
    path = folder / "request.mat"
    try:
        request = scipy.io.loadmat(path, mat_dtype=True)  # whole doubles may be stored as integers
    finally:
        path.unlink()
    name, directory, inputs = (unpacked(request[key], folder) for key in _FIELDS)
    os.chdir(directory)
    function, count = getattr(fastlr.matlab, name), int(request["count"].item())
    with contextlib.nullcontext() if name in _WITHOUT_NUMBA else announcing_compilation():
        outputs = function(*inputs, nargout=count) if count > 1 else [function(*inputs)]
    return [packed(output, folder) for output in outputs]


def _cell(items: list[Any]) -> NDArray[np.object_]:
    return np.fromiter(items, object, len(items))


def _utf8(text: str) -> NDArray[np.uint8]:
    return np.frombuffer(text.encode(errors="backslashreplace"), np.uint8)
