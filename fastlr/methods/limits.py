"""Checking the fields of a method's config."""

import numbers
from typing import Any

from fastlr.common.errors import ParameterError


def check_fields(config: Any, *, optional: bool = False, **limits: tuple[float, float]) -> None:
    """Require each named field to lie within its (least, greatest), or be None if `optional`.

    Integer limits ask for an integer.
    """
    for name, (least, greatest) in limits.items():
        value, whole = getattr(config, name), isinstance(least, int)
        if value is None and optional:
            continue
        is_number = isinstance(value, numbers.Integral if whole else numbers.Real)
        if not is_number or isinstance(value, bool) or not least <= value <= greatest:
            kind = "an integer" if whole else "a number"
            raise ParameterError.about(
                name, f"must be {kind} from {least:g} to {greatest:g}, got {value!r}"
            )
