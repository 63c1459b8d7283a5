"""Options that several commands share."""

import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

PATH = click.Path(path_type=Path, readable=False)
EXISTING = click.Path(path_type=Path, exists=True)
_FORMATS = (
    "png",
    "tif",
    "jpg",
    "bmp",
    "pnm",
    "fits",
    "npy",
    "mat",
    "zarr",
    "h5",
    "nii",
    "nii.gz",
    "mrc",
    "ome.tif",
    "dcm",
    "mkv",
    "mp4",
)


def together(*decorators: Decorator) -> Decorator:
    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def noise_levels(text: str) -> tuple[float, ...]:
    try:
        levels = tuple(map(float, text.split(",")))
    except ValueError:
        levels = (math.nan,)
    if not all(0 <= level < math.inf for level in levels):
        raise click.BadParameter(
            f"{text!r} is not a number from 0 up, or several such as 12.5,10,14"
        )
    return levels


def levels_or_map(text: str) -> tuple[float, ...] | Path:
    try:
        return noise_levels(text)
    except click.BadParameter as error:
        if not Path(text).exists():
            raise click.BadParameter(f"{error.message}, or a file") from None
        return Path(text)


def _impulses(context: click.Context, option: click.Parameter, value: str) -> bool | str:
    return {"yes": True, "no": False}.get(value, value)


def _joint_axis(context: click.Context, option: click.Parameter, value: str) -> int | str | None:
    if value.removeprefix("-").isdecimal():
        return int(value)
    return {"none": None, "auto": "auto"}.get(value.lower(), value)


def _output(context: click.Context, option: click.Parameter, value: str | None) -> Path | None:
    """A trailing slash says folder, even if the name has a dot."""
    if value and value.endswith(("/", "\\")) and not value[:-1].lower().endswith(".zarr"):
        Path(value).mkdir(parents=True, exist_ok=True)
    return Path(value) if value else None


layout = together(
    click.option(
        "--select",
        metavar="NAME",
        help="The variable, extension, series or dataset to read, where a file holds several.",
    ),
    click.option(
        "--channel-axis",
        type=int,
        metavar="N",
        help="The axis of colours or channels, where the file does not say.",
    ),
    click.option(
        "--axes",
        metavar="LETTERS",
        type=str.upper,
        help="What each axis is, such as TCYX, where the file does not say or is wrong.",
    ),
)
inputs = together(
    click.argument("inputs", nargs=-1, required=True, type=PATH),
    click.option("-r", "--recursive", is_flag=True, help="Also look in the folders' subfolders."),
    click.option("--stack", is_flag=True, help="Take each folder of slices as one stack."),
    layout,
)
overwrite = click.option(
    "--overwrite", is_flag=True, help="Replace existing results. Inputs are never replaced."
)
outputs = together(
    click.option(
        "-o",
        "--output",
        type=click.Path(readable=False),
        callback=_output,
        help="A file, whose suffix gives the format, or a folder.  [default: beside the input]",
    ),
    click.option(
        "--format",
        type=click.Choice(_FORMATS),
        help="The results' format.  [default: the input's, if lossless]",
    ),
    overwrite,
    click.option("--resume", is_flag=True, help="Skip the inputs whose result exists."),
)
noise_hints = together(
    click.option(
        "--impulses",
        type=click.Choice(("auto", "yes", "no")),
        default="auto",
        show_default=True,
        callback=_impulses,
        help="Whether there are impulses, such as salt and pepper or hot pixels.",
    ),
    click.option(
        "--mask",
        type=EXISTING,
        help="An image of one frame's size, not zero on bad pixels, which are filled in.",
    ),
    click.option(
        "--joint-axis",
        default="auto",
        show_default=True,
        metavar="AXIS",
        callback=_joint_axis,
        help="The axis whose neighbouring frames are used together: its name in the file, such "
        "as T or Z, its number, or none.",
    ),
)
data_range = click.option(
    "--data-range",
    type=click.FloatRange(0, min_open=True),
    metavar="WHITE",
    help="The value of white, for floats that are not on 0..1.",
)
seed = click.option(
    "--seed", type=click.IntRange(0), metavar="N", help="Makes the random numbers repeatable."
)
workers = click.option(
    "--workers", type=click.IntRange(1), metavar="N", help="Threads to use.  [default: all]"
)
progress = click.option(
    "--progress/--no-progress",
    default=None,
    callback=lambda context, option, value: sys.stderr.isatty() if value is None else value,
    help="Show progress on long work.  [default: on a terminal]",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, one object a line.")
