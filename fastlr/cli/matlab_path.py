"""`fastlr matlab-path`."""

import os
import sys
import sysconfig
from pathlib import Path

import click

from fastlr.cli.report import tell

_FOLDER = Path(__file__).parents[1] / "matlab" / "m"
_BM3D = _FOLDER.with_name("m_bm3d")  # not inside it, where `genpath` would find it
_NOTE = _FOLDER / "private" / "python.txt"


@click.command("matlab-path", short_help="Print the folder of the MATLAB and Octave functions.")
@click.option(
    "--bm3d",
    is_flag=True,
    help="Add a folder whose BM3D and CBM3D run fastlr's method. Their results are not BM3D's.",
)
def matlab_path(bm3d: bool) -> None:
    """Print the folder to pass to `addpath` in MATLAB or Octave.

    Its functions run this same Python, whether or not its environment is active.
    """
    if _FOLDER.parents[2].resolve() != Path(sysconfig.get_path("purelib")).resolve():
        _leave_note(os.fsencode(sys.executable))
    folders = [_FOLDER, _BM3D] if bm3d else [_FOLDER]
    click.echo(os.fsencode(os.pathsep.join(map(str, folders))))


def _leave_note(python: bytes) -> None:
    """Tell find_python.m, which otherwise looks in the environment around the package."""
    try:
        if not (_NOTE.exists() and _NOTE.read_bytes() == python):
            _NOTE.write_bytes(python)
    except OSError:
        tell(f"If the functions find no Python, set FASTLR_PYTHON to {sys.executable}")
