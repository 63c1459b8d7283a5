"""The names of the methods and presets. Needs no NumPy, so that `--help` can list them."""

from fastlr.common.errors import ParameterError

PRESETS = ("fast", "balanced", "best", "paper")

# Method: (module of the tuned presets, module of the published form).
_MODULES = {
    "osc": ("osc.staged", "osc.paper"),
    "bigamp": ("bigamp.tuned", "bigamp.paper"),
    "wnnm": (None, "baselines.wnnm"),
    "nnm": (None, "baselines.nnm"),
    "admm": (None, "baselines.admm"),
    "mc-bigamp": (None, "baselines.mc_bigamp"),
}
METHODS = tuple(_MODULES)


def module_for(method: str, preset: str) -> tuple[str, str]:
    """The module in `fastlr.methods` that implements a choice, and the preset that it runs."""
    for name, value, known in (("method", method, METHODS), ("preset", preset, PRESETS)):
        if value not in known:
            raise ParameterError.about(name, f"must be one of {', '.join(known)}; got {value!r}")
    tuned, published = _MODULES[method]
    if tuned and preset != "paper":
        return tuned, preset
    if preset in ("fast", "best"):
        raise ParameterError(
            "{method:{name!r}} has only its published form: leave {preset} out", name=method
        )
    return published, "paper"
