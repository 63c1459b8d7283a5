"""A noise model as plain data: its version, the values that each field may have, and migration."""

import math
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

FORMAT, VERSION = "fastlr-noise", 2
_EXTRA_WHITE = 1.5  # version 1 added this much white noise for each unit of its `unevenness`

Check = Callable[[Any], Any]  # returns the value as a model holds it, or raises ValueError


def _number(least: float = -math.inf, most: float = math.inf) -> Check:
    def check(value: Any) -> float:
        is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
        if not (is_number and math.isfinite(value) and least <= float(value) <= most):
            raise ValueError(f"{value!r} is not a finite number from {least:g} to {most:g}")
        return float(value)

    return check


def _integer(least: int, most: float = math.inf) -> Check:
    def check(value: Any) -> int:
        if _number(least, most)(value) % 1:
            raise ValueError(f"{value!r} is not a whole number")
        return int(value)

    return check


def _items(value: Any) -> Any:
    if not isinstance(value, list | tuple):
        raise ValueError(f"{value!r} is not a list")
    return value


def _many(check: Check) -> Check:
    return lambda value: tuple(map(check, _items(value)))


def _row(*checks: Check) -> Check:
    def check(value: Any) -> tuple[Any, ...]:
        if len(_items(value)) != len(checks):
            raise ValueError(f"{value!r} is not a list of {len(checks)}")
        return tuple(each(item) for each, item in zip(checks, value, strict=True))

    return check


def _or_none(check: Check) -> Check:
    return lambda value: None if value is None else check(value)


def _flag(value: Any) -> bool:
    return bool(_number(0, 1)(int(value) if isinstance(value, bool) else value))


_ANY, _SIZE, _SHARE = _number(), _number(0), _number(0, 1)
_CHANNEL = {
    "sigma": _SIZE, "centre": _ANY, "span": _SIZE, "step": _SIZE, "gain": _ANY,
    "curve": _many(_row(_ANY, _SIZE)),
    "floor": _or_none(_row(_ANY, _SIZE)), "ceiling": _or_none(_row(_ANY, _SIZE)),
    "exact_values": _many(_ANY), "fill_values": _many(_ANY), "ordinary": _or_none(_row(_ANY, _ANY)),
    "impulse_values": _many(_row(_ANY, _SHARE)), "outlier_density": _SHARE, "outlier_wings": _SHARE,
    "outlier_height": _SIZE, "spot_sign": _integer(-1, 1), "spot_width": _SHARE,
    "field": _many(_many(_number(1e-6, 1e6))), "is_developed": _flag, "is_mosaic": _flag,
}  # fmt: skip
_GROUP = {
    "channels": _many(_integer(0)),
    "mixing": _many(_many(_number(-1.001, 1.001))),
    "spectra": _many(_many(_row(_number(-1e6, 1e6), _number(0, 1e3), _number(0, 1e3)))),
}


def upgraded(data: dict[str, Any]) -> dict[str, Any]:
    """`data` of any version that was ever written, in the form of the current one."""
    version = data["version"] if data["format"] == FORMAT else data["format"]
    if data["format"] == FORMAT and isinstance(version, str):
        raise ValueError(f"the version must be a whole number, got {version!r}")
    if version not in range(1, VERSION + 1):
        raise ValueError(f"noise model format {version!r} needs a newer fastlr")
    if version == VERSION:
        return data
    groups = [dict(group) for group in data["groups"]]
    for group in groups:
        if extra := _EXTRA_WHITE * _SHARE(group.pop("unevenness", 0)):
            group["spectra"] = [
                [*parts, [extra * sum(part[0] for part in parts), 0, 0]]
                for parts in group["spectra"]
            ]
    return data | {"groups": groups, "frames": [], "frame_shape": []}


def is_stated(stated: Any, actual: Any) -> bool:
    """Whether a file's summary has these figures. One that is no number is an error."""
    figures = [_ANY(value) for value in np.ravel(np.array(stated, object))]
    return len(figures) == np.size(actual) and np.allclose(figures, np.ravel(actual), atol=0)


def channel_fields(data: dict[str, Any]) -> dict[str, Any]:
    fields = _checked(data, _CHANNEL)
    levels = [level for level, _ in fields.get("curve", ())]
    if levels != sorted(levels) or (len(levels) < 2 and (levels or fields.get("gain"))):
        raise ValueError("a curve needs two or more rising levels, and a gain needs a curve")
    if levels and not fields["sigma"]:
        raise ValueError("a sigma of 0 has no curve")
    if len({len(row) for row in fields.get("field", ())} - {0}) != bool(fields.get("field")):
        raise ValueError("the rows of a field must have one length")
    return fields


def group_fields(data: dict[str, Any]) -> dict[str, Any]:
    fields = _checked(data, _GROUP)
    count, mixing, spectra = len(fields["channels"]), fields["mixing"], fields["spectra"]
    is_square = [len(row) for row in mixing] == [count] * count
    if not (is_square and np.allclose(mixing @ np.transpose(mixing), np.eye(count), atol=1e-3)):
        raise ValueError("a group's mixing must be orthonormal, with a row for each channel")
    if len(spectra) not in (0, count) or any(sum(part[0] for part in s) <= 0 for s in spectra):
        raise ValueError("a group has no spectra, or one of some variance for each channel")
    return fields


def frame_numbers(values: Any) -> tuple[int, ...]:
    return tuple(_many(_integer(0))(values))


def _checked(data: dict[str, Any], checks: dict[str, Check]) -> dict[str, Any]:
    fields = {}
    for name, value in data.items():
        if name not in checks:
            raise ValueError(f"it has an unknown field, {name!r}")
        try:
            fields[name] = checks[name](value)
        except ValueError as error:
            raise ValueError(f"in {name}, {error}") from None
    return fields
