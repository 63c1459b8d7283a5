"""`fastlr denoise`."""

import ast
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import fastlr
from fastlr.cli import options
from fastlr.cli.report import Report, describe_noise, printable
from fastlr.common.compiling import announcing_compilation
from fastlr.common.progress import progress_bar
from fastlr.methods.names import METHODS, PRESETS

if TYPE_CHECKING:
    from fastlr.methods.method import Method
    from fastlr.noise.model import NoiseModel

_PATIENCE = 1.0  # seconds before a progress bar appears


@click.command(short_help="Remove the noise from image files and folders.")
@options.outputs
@click.option(
    "--sigma",
    type=options.levels_or_map,
    metavar="S[,S...]|MAP",
    help="Standard deviation in the image's units: one, one per channel, or an image file with "
    "one per pixel.  [default: estimated]",
)
@click.option(
    "--noise",
    type=options.EXISTING,
    metavar="JSON",
    help="The noise that `fastlr estimate --json` found, to treat a series of files alike.",
)
@options.noise_hints
@click.option(
    "--strength",
    type=click.FloatRange(0, 100),
    default=1.0,
    metavar="X",
    help="Multiplies the noise: above 1 smooths more.  [default: 1]",
)
@click.option(
    "--grain",
    type=click.FloatRange(0, 1),
    default=0.0,
    metavar="SHARE",
    help="The share of the removed noise to put back.  [default: 0]",
)
@click.option("--method", type=click.Choice(METHODS), default="osc", show_default=True)
@click.option("--preset", type=click.Choice(PRESETS), help="[default: balanced]")
@click.option("--model", type=options.EXISTING, help="A model from `fastlr train`.")
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="FIELD=VALUE",
    help="A field of the method's config. Repeat it for more.",
)
@click.option(
    "--dtype",
    type=click.Choice(("float32", "float64")),
    help="Write unrounded values, in the same units.",
)
@click.option(
    "--removed-noise", "removed", is_flag=True, help="Also write the input less the result."
)
@click.option("--impulse-mask", is_flag=True, help="Also write where the impulses were.")
@click.option("--preview", is_flag=True, help="Also write a before-and-after picture.")
@options.inputs
@options.workers
@options.progress
@options.as_json
def denoise(
    *,
    inputs: Sequence[Path],
    recursive: bool,
    select: str | None,
    channel_axis: int | None,
    axes: str | None,
    stack: bool,
    sigma: Sequence[float] | Path | None,
    noise: Path | None,
    impulses: bool | str,
    mask: Path | None,
    joint_axis: int | str | None,
    strength: float,
    grain: float,
    method: str,
    preset: str | None,
    model: Path | None,
    settings: Sequence[str],
    dtype: str | None,
    removed: bool,
    impulse_mask: bool,
    preview: bool,
    workers: int | None,
    progress: bool,
    as_json: bool,
    **outputs: Any,
) -> None:
    """Remove the noise from image files, and from the images in folders.

    No option is needed: the noise is estimated, and the result is NAME_denoised, with the
    input's bit depth and metadata. Reads photographs, camera raw, video, TIFF, DICOM, NIfTI,
    FITS, MRC, ND2, CZI, LIF, HDF5, Zarr, .npy and .mat.
    """
    from fastlr.cli.batch import Batch, Task
    from fastlr.cli.companions import write_with_companions
    from fastlr.cli.joint_axis import describe_joint
    from fastlr.cli.known_noise import KnownNoise, opened_map, read_noise
    from fastlr.cli.sources import Sources, read_mask
    from fastlr.kernels.simd.parallel import thread_count
    from fastlr.methods.scene import Run
    from fastlr.pipeline.restoration import Treatment

    if noise and (sigma or impulses != "auto"):
        raise click.UsageError("--noise already gives --sigma and --impulses: pass it alone")
    sources = Sources(inputs, recursive, select, channel_axis, axes, stack)
    chosen, models = _method(method, preset, model, settings), read_noise(noise) if noise else None
    joint_axis = chosen.checked_joint_axis(joint_axis)
    levels, map_path = (None, sigma) if isinstance(sigma, Path) else (sigma, None)
    sigmas = click.get_current_context().with_resource(opened_map(map_path, sources))
    known = KnownNoise(read_mask(mask), impulses, levels, models, joint_axis, sigmas)
    is_blind = sigma is None and noise is None
    has_impulses = impulses if isinstance(impulses, bool) else None

    def work(task: Task) -> tuple[str, dict[str, Any]]:
        treatment = Treatment(chosen, task.result.dtype, strength, grain, has_impulses)
        with progress_bar(printable(task.label), progress, delay=_PATIENCE, leave=False) as advance:
            run = Run(thread_count(workers), advance)
            stream, found = known.resolve(task.source, run)
            slabs = stream.denoised(found, treatment, run)
            masks = stream.impulse_masks(found, has_impulses)
            write_with_companions(
                task.path, task.result, slabs, task.companions, task.source, masks
            )
        (words, record), (more, axis) = describe_noise(found.noise), describe_joint(stream, found)
        if is_blind and not any(_has_noise(each) for each in found.noise):
            warnings.warn(
                "no noise was found, so none was removed: pass --sigma if you see some",
                stacklevel=1,
            )
        return words + more, record | axis

    wanted = {"removed": removed, "impulses": impulse_mask, "preview": preview}
    batch = Batch(
        sources,
        "_denoised",
        dtype=dtype,
        companions=[kind for kind, is_wanted in wanted.items() if is_wanted],
        other_inputs=[path for path in (mask, noise, model, map_path) if path],
        **outputs,
    )
    with announcing_compilation():
        batch.run(work, Report(as_json))


def _has_noise(model: "NoiseModel") -> bool:
    models = model, *(own for _, own in model.frames)
    return any(c.sigma or c.impulse_density for each in models for c in each.channels)


def _method(name: str, preset: str | None, model: Path | None, settings: Sequence[str]) -> "Method":
    from fastlr.methods.choice import choose_with_model, settable_fields, with_fields

    method = choose_with_model(name, preset, model and fastlr.load_model(model))
    fields, changes = settable_fields(method), {}
    for setting in settings:
        field, has_value, value = setting.partition("=")
        if not has_value or field not in fields:
            known = ", ".join(fields) or "none"
            raise click.UsageError(f"--set {setting}: this method's fields are {known}")
        try:
            changes[field] = ast.literal_eval({"true": "True", "false": "False"}.get(value, value))
        except (ValueError, SyntaxError):
            changes[field] = value
    return with_fields(method, changes)
