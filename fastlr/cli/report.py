"""What the commands tell the user: results on standard output, the rest on standard error."""

import contextlib
import json
import sys
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fastlr.common.errors import Worded

if TYPE_CHECKING:
    from fastlr.noise.model import NoiseModel


@dataclass
class Report:
    """A line, or a JSON object on one line, for each file."""

    as_json: bool = False
    failures: int = 0
    _repeats: dict[str, int] = field(default_factory=dict)  # of each note that was told

    def result(self, line: str, record: dict[str, Any], notes: Sequence[str] = ()) -> None:
        if self.as_json:
            click.echo(json.dumps(record | {"notes": list(notes)}, default=str))
            return
        click.echo(printable(line))
        for note in notes:
            self._repeats[note] = self._repeats.get(note, -1) + 1
            if not self._repeats[note]:
                tell(f"  note: {note}")

    @contextlib.contextmanager
    def attempt(self, path: Path) -> Iterator[list[warnings.WarningMessage]]:
        """Report a failure with this file and carry on. Yields the warnings that it causes."""
        try:
            with warnings.catch_warnings(record=True) as caught:
                yield caught
        except BrokenPipeError:
            raise
        except Exception as error:
            self.failures += 1
            tell(f"Error: {path}: {explain(error, path)}")
            if self.as_json:
                click.echo(json.dumps({"input": str(path), "error": explain(error, path)}))

    def finish(self, count: int, advice: str = "") -> None:
        for note, more in self._repeats.items():
            if more:
                tell(f"Also for {more} more of the files: {note}")
        if advice:
            tell(advice)
        if self.failures and count > 1:
            tell(f"{self.failures} of {count} files failed.")
        if self.failures:
            raise click.exceptions.Exit(1)


def tell(message: str) -> None:
    click.echo(printable(message), err=True)


def printable(text: str) -> str:
    """File names may hold control characters, or letters that the console's encoding lacks."""
    text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def explain(error: BaseException, path: Path | None = None) -> str:
    """An error in a line, with the library's arguments named as options."""
    if isinstance(error, MemoryError):
        return "there is not enough memory"
    if isinstance(error, OSError) and error.strerror:
        is_news = error.filename and str(error.filename) != str(path)
        return f"{error.strerror}: {error.filename}" if is_news else error.strerror
    message = " ".join(
        (error.worded(_as_option) if isinstance(error, Worded) else str(error)).split()
    )
    if not isinstance(error, ValueError | TypeError | OSError):
        return f"{type(error).__name__}: {message}"
    return message


def _as_option(name: str, value: str) -> str:
    """The running command's option for a parameter. A config's fields keep their names."""
    context = click.get_current_context(silent=True)
    command = context and context.command
    if context and isinstance(command, click.Group) and context.invoked_subcommand:
        command = command.commands[context.invoked_subcommand]
    flags = {option.name: option.opts[-1] for option in command.params} if command else {}
    shown = "" if value == "True" else value.strip("'")
    return f"{flags.get(name, name)} {shown}".rstrip()


def notes_from(caught: Sequence[warnings.WarningMessage]) -> list[str]:
    return list(dict.fromkeys(" ".join(str(warning.message).split()) for warning in caught))


def describe_noise(models: Sequence["NoiseModel"]) -> tuple[str, dict[str, Any]]:
    """The noise of a file's channels, in words and as part of a JSON record."""
    words = [
        f"channel {c}: {model}" if len(models) > 1 else str(model)
        for c, model in enumerate(models, 1)
    ]
    sigmas = [channel.sigma for model in models for channel in model.channels]
    record = {
        "sigma": sigmas if len(sigmas) > 1 else sigmas[0],
        "impulse_density": sum(model.impulse_density for model in models) / len(models),
        "noise": [model.to_dict() for model in models],
    }
    return "; ".join(words), record
