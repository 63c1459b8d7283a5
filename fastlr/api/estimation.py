"""Asking what noise and which impulses an image has."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastlr.api.inputs import Impulses, Sigma, checked_inputs
from fastlr.api.joint_axis import JointAxis, checked_joint
from fastlr.api.labelled import unlabelled
from fastlr.common.arrays import as_frames
from fastlr.kernels.simd.parallel import thread_count
from fastlr.methods.scene import Run
from fastlr.noise.impulses.search import MARGIN
from fastlr.noise.model import NoiseModel
from fastlr.pipeline.memory import fill_whole
from fastlr.pipeline.resolve import resolve
from fastlr.pipeline.restoration import block_impulses
from fastlr.pipeline.window import Window


def estimate_noise(
    image: ArrayLike,
    *,
    channel_axis: int | str | None = None,
    sigma: Sigma = None,
    impulses: Impulses = "auto",
    mask: ArrayLike | None = None,
    joint_axis: JointAxis = "auto",
) -> NoiseModel:
    """Find the noise of an image or a stack.

    It is measured in a sample of at most 400,000 pixels a channel. Each frame of a stack is then
    checked, and one whose noise differs from that of most gets a model of its own in ``frames``.

    Parameters
    ----------
    image, channel_axis, impulses, mask, joint_axis
        As for `denoise`.
    sigma : float or sequence of float, optional
        A known level of white noise. Only impulses, clipping and colour are then estimated.

    Returns
    -------
    NoiseModel
        With ``sigma``, ``impulse_density``, ``gain``, ``offset`` and more, in the image's units.
        Pass it to `denoise` as `sigma` to give other images the same treatment.

    Examples
    --------
    >>> image = np.random.default_rng(0).normal(100, 5, (256, 256))
    >>> round(estimate_noise(image).sigma)
    5
    """
    pixels, sigma, mask, axis = unlabelled(image, sigma, mask, channel_axis)
    layers, hints = checked_inputs(pixels, sigma, impulses, mask, axis, lazily=False)
    window, joint = Window.whole(layers), checked_joint(image, joint_axis, axis)
    return resolve(window.plan, window.block, hints, joint, Run(thread_count(None))).noise


def find_impulses(
    image: ArrayLike,
    sigma: Sigma = None,
    *,
    impulses: Impulses = "auto",
    mask: ArrayLike | None = None,
    channel_axis: int | str | None = None,
    joint_axis: JointAxis = "auto",
) -> NDArray[np.bool_]:
    """The pixels that `denoise` replaces as impulses, given the same arguments.

    Returns
    -------
    ndarray of bool
        In the image's shape. Pixels that are NaN or under `mask` are False.
    """
    pixels, sigma, mask, axis = unlabelled(image, sigma, mask, channel_axis)
    layers, hints = checked_inputs(pixels, sigma, impulses, mask, axis, lazily=False)
    found, joint = np.empty(np.shape(image), bool), checked_joint(image, joint_axis, axis)
    work, run = partial(block_impulses, impulses=hints.impulses), Run(thread_count(None))
    fill_whole(as_frames(found, axis), layers, hints, joint, MARGIN, work, run)
    return found
