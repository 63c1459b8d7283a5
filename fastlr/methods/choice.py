"""From a user's method, preset, model and parameters to a `Method`."""

import importlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from fastlr.common.errors import ParameterError, ParameterTypeError
from fastlr.methods.method import Method
from fastlr.methods.names import module_for


def choose(method: str = "osc", preset: str = "balanced", config: Any = None) -> Method:
    """Check a user's `method`, `preset` and `config`."""
    module, own_preset = module_for(method, preset)
    algorithm = importlib.import_module(f"fastlr.methods.{module}").ALGORITHM
    if config is None:
        config = algorithm.config_class()
    elif not isinstance(config, algorithm.config_class):
        raise ParameterTypeError(
            "{config} must be a fastlr.{wanted} for {method:{name!r}} with {preset:{form!r}}, "
            "got {got}",
            wanted=algorithm.config_class.__name__, name=method, form=own_preset,
            got=type(config).__name__,
        )  # fmt: skip
    return Method(algorithm, own_preset, config)


def choose_with_model(method: str, preset: str | None, model: Any) -> Method:
    """`choose` for interfaces that take a trained `model`, or None, which also sets the preset."""
    if model is None:
        return choose(method, preset or "balanced")
    if (method, preset or model.preset) != ("osc", model.preset):
        raise ParameterError(
            "{model} was trained for {method:'osc'} with {preset:{own!r}}", own=model.preset
        )
    return choose(method, model.preset, model.config)


def settable_fields(method: Method) -> dict[str, Any]:
    """The values in a method's config that a user can give as plain numbers or words."""
    return {name: value for name, value in vars(method.config).items() if name != "model"}


def with_fields(method: Method, changes: Mapping[str, Any]) -> Method:
    return replace(method, config=replace(method.config, **changes))
