"""MATLAB's values and calling conventions, from Python or as `scipy.io.loadmat` returns them."""

import contextlib
import numbers
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlr.common.arrays import real_array
from fastlr.common.errors import Worded


class Struct(dict[str, Any]):
    """A MATLAB struct: ``s.name`` and ``s["name"]`` are the same field."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"no field {name!r}; there are {', '.join(self)}")
        return self[name]

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value


def plain(value: Any) -> Any:
    """None for ``[]``, a Python scalar for a 1×1 array, and an int for a whole number."""
    if isinstance(value, np.ndarray) and value.dtype == object and value.size == 1:
        value = value.item()  # around a mat_struct, or the None of a struct without fields
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufU":
        if value.size > 1:
            return value
        value = value.item() if value.size else "" if value.dtype.kind == "U" else None
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    return None if isinstance(value, list) and not value else value


def number(value: Any, name: str, least: float = 0, greatest: float = np.inf) -> float:
    """A finite scalar within limits."""
    value = plain(value)
    if not isinstance(value, numbers.Real) or not least <= float(value) <= greatest:
        raise ValueError(f"{name} must be a number from {least:g} to {greatest:g}, got {value!r}")
    if not np.isfinite(float(value)):
        raise ValueError(f"{name} must be finite, got {value!r}")
    return float(value)


def integer(value: Any, name: str, least: int = 0, greatest: float = np.inf) -> int:
    """A whole number within limits, of any class."""
    if not number(value, name, least, greatest).is_integer():
        raise ValueError(f"{name} must be an integer, got {plain(value)!r}")
    return int(plain(value))


def flag(value: Any, name: str) -> bool:
    value = plain(value)
    if not isinstance(value, int) or value not in (0, 1):
        raise ValueError(f"{name} must be true or false, got {value!r}")
    return bool(value)


def picture(value: Any, name: str, *, may_be_logical: bool = False) -> NDArray[Any]:
    """A numeric array whose first two axes are an image."""
    if isinstance(value, str):
        raise TypeError(f"{name} must be an array, not text: read a file with imread first")
    if isinstance(value, list | tuple) and any(np.ndim(item) > 1 for item in value):
        raise TypeError(f"{name} must be one array: stack a cell array's images with cat(3, ...)")
    array = np.asarray(value)
    if array.dtype.kind != "b":
        real_array(array, name)
    elif not may_be_logical:
        raise TypeError(f"{name} is logical: convert it to double if it really is a picture")
    if array.ndim < 2 or not array.size:
        raise ValueError(f"{name} must have rows and columns, got size {array.shape}")
    return array


def padded(array: Any, dimensions: int) -> NDArray[Any]:
    """An array with the trailing axes of length 1 that MATLAB drops."""
    return np.reshape(array, np.shape(array) + (1,) * (dimensions - np.ndim(array)))


def is_struct(value: Any) -> bool:
    if isinstance(value, np.ndarray | np.void):
        return value.size == 1 and value.dtype.names is not None
    return isinstance(value, Mapping) or hasattr(value, "__dict__")


def fields(value: Any, name: str, known: Collection[str] | None = None) -> Struct:
    """A struct's fields, made `plain`; none for ``[]``. Any that is not `known` is an error."""
    value = plain(value)
    if value is None:
        return Struct()
    if not is_struct(value):
        raise TypeError(f"{name} must be a struct, got {type(value).__name__}")
    if isinstance(value, np.ndarray | np.void):
        value = dict(zip(value.dtype.names or (), value.item(), strict=True))
    elif not isinstance(value, Mapping):
        value = {field: item for field, item in vars(value).items() if field[0] != "_"}
    for field in value:
        if known is not None and field not in known:
            raise ValueError(f"{name}.{field} is not supported; the fields are {', '.join(known)}")
    return Struct({field: plain(item) for field, item in value.items()})


def options(pairs: Sequence[Any], keywords: Mapping[str, Any], known: Collection[str]) -> Struct:
    """'Name', value `pairs` and `keywords`, in any case, under their `known` names.

    Those that are ``[]`` or None are left out.
    """
    names = [plain(name) for name in pairs[::2]]
    if len(pairs) % 2 or not all(isinstance(name, str) for name in names):
        raise TypeError(f"options must be 'Name', value pairs; the names are {', '.join(known)}")
    spelling = {_folded(name): name for name in known}
    given = Struct()
    for name, value in [*zip(names, pairs[1::2], strict=True), *keywords.items()]:
        if _folded(name) not in spelling:
            raise ValueError(f"{name!r} is not supported; the options are {', '.join(known)}")
        given[spelling[_folded(name)]] = plain(value)
    return Struct({name: value for name, value in given.items() if value is not None})


def _folded(name: str) -> str:
    return name.replace("_", "").lower()


def results(nargout: int, *values: Any) -> Any:
    """The first of `values`, or a tuple of the first `nargout`."""
    count = integer(nargout, "nargout", 1, len(values))
    return values[0] if count == 1 else values[:count]


def translated(given: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    """The values in `given` that `names` maps to arguments of the library, under those names."""
    return {ours: given[theirs] for theirs, ours in names.items() if theirs in given}


@contextlib.contextmanager
def naming(names: Mapping[str, str], prefix: str = "") -> Iterator[None]:
    """Make the library's errors call each argument what the user did, as `names` maps them."""
    theirs = {ours: prefix + name for name, ours in names.items()}

    def spell(name: str, value: str) -> str:
        return f"{theirs.get(name, name)} {value}".rstrip()

    try:
        yield
    except Worded as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(error.worded(spell)) from None
