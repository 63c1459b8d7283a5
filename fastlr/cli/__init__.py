"""The `fastlr` command. Its modules import NumPy and the rest only once a command runs."""

import click

from fastlr.cli.add_noise import add_noise
from fastlr.cli.compare import compare
from fastlr.cli.demo import demo
from fastlr.cli.denoise import denoise
from fastlr.cli.estimate import estimate
from fastlr.cli.matlab_path import matlab_path
from fastlr.cli.process import Commands, run_as_process
from fastlr.cli.train import train


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="fastlr-denoise", prog_name="fastlr")
def commands() -> None:
    """Remove Gaussian, photon and impulse noise from photographs, scans and stacks.

    \b
    fastlr denoise photo.jpg      writes photo_denoised.png
    fastlr demo                   shows what it does
    """


commands.add_command(denoise)
commands.add_command(estimate)
commands.add_command(compare)
commands.add_command(add_noise)
commands.add_command(train)
commands.add_command(demo)
commands.add_command(matlab_path)


def main() -> None:
    run_as_process(commands)
