"""Errors that know which parameters they speak of, so that each interface can use its own names."""

import inspect
import string
import warnings
from collections.abc import Callable
from typing import Any, Self

# A parameter's name in an interface, from its name in Python and a value for it, which may be "".
Spelling = Callable[[str, str], str]


def as_keyword(name: str, value: str) -> str:
    return f"{name}={value}" if value else name


class Worded(Exception):
    """An error made from a `str.format` template.

    A field that is among `values` is filled in, so users' text belongs there. Any other names a
    parameter: ``{sigma}`` alone, or ``{channel_axis:-1}`` with a value to pass for it.

    >>> error = ParameterError("{name} has colours: pass {channel_axis:-1}", name="a.npy")
    >>> str(error), error.parameter
    ('a.npy has colours: pass channel_axis=-1', 'channel_axis')
    """

    def __init__(self, template: str, /, **values: Any) -> None:
        self.template, self.values = template, values
        super().__init__(self.worded(as_keyword))

    @classmethod
    def about(cls, parameter: str, complaint: str) -> Self:
        """The error that names a parameter and goes on in plain text."""
        return cls(f"{{{parameter}}} {{_complaint}}", _complaint=complaint)

    @property
    def parameter(self) -> str | None:
        """The parameter at fault: the first that the message names."""
        fields = (field for _, field, _, _ in string.Formatter().parse(self.template))
        return next((field for field in fields if field and field not in self.values), None)

    def worded(self, spell: Spelling) -> str:
        return self.template.format_map(_Fields(self.values, spell))

    def __reduce__(self) -> tuple[Any, ...]:  # errors travel between dask's processes
        return _rebuilt, (type(self), self.template, self.values)


class ParameterError(Worded, ValueError):
    """A value that cannot be used."""


class ParameterTypeError(Worded, TypeError):
    """A value of the wrong type."""


def warn(message: str) -> None:
    """Give a warning that points at the first caller outside this package."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("fastlr."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


def _rebuilt(kind: type[Worded], template: str, values: dict[str, Any]) -> Worded:
    return kind(template, **values)


class _Name:
    def __init__(self, name: str, spell: Spelling) -> None:
        self._name, self._spell = name, spell

    def __format__(self, value: str) -> str:
        return self._spell(self._name, value)


class _Fields(dict[str, Any]):
    def __init__(self, values: dict[str, Any], spell: Spelling) -> None:
        super().__init__(values)
        self._spell = spell

    def __missing__(self, name: str) -> _Name:
        return _Name(name, self._spell)
