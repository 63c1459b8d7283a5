"""Training the shipped finishers, on the results of the shipped methods."""

import copy
import itertools
import pickle
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fastlr.methods.choice import choose
from fastlr.methods.finisher.model import Finisher, shipped_finisher
from fastlr.methods.scene import Run
from fastlr.training.corpus import Corpus
from fastlr.training.descent import keep_progress
from fastlr.training.finisher import BATCH, Pool, Trainer, exercises, untrained_network

# Each grid's channels, and its layers on the way down and up.
SMALL = (8, 1, 2), (16, 1, 1), (16, 1, 1), (16, 1, 1)
LARGE = (16, 1, 3), (24, 2, 2), (32, 2, 1), (32, 1, 1)
_RATE, _REFINING_RATE = 0.008, 0.004
# After strong stages, much of what is left to learn of an instrument is the simulator's own. On
# real confocal and camera pairs, these shares of the experts' corrections do better than the whole.
_WARY, _WARIER = (1.0, 0.6, 1.0), (1.0, 0.6, 0.25)
_HEAD_START = 0.1  # the share of the exercises that is made before the first step
_CHECKPOINT_STEPS = 500


class Course(NamedTuple):
    methods: tuple[tuple[str, str], ...]  # whose results it sees, in turn
    steps: tuple[int, int]  # for the first component, and for the others
    uses: int  # of each exercise, on average
    start: str | tuple[tuple[int, int, int], ...]  # another finisher, or a new network's grids
    trust: tuple[float, float, float] = (
        1,
        1,
        1,
    )  # in each expert, for the first component


COURSES = {
    "balanced": Course((("osc", "balanced"),), (52_000, 11_500), 14, LARGE, _WARY),
    "fast": Course((("osc", "fast"),), (30_000, 8000), 14, SMALL),
    "best": Course((("osc", "best"),), (6000, 2000), 16, "balanced", _WARIER),
    "bigamp": Course((("bigamp", "fast"), ("bigamp", "balanced")), (3000, 1200), 16, "fast"),
}


def train_shipped_finisher(name: str, path: Path, effort: float, run: Run) -> None:
    """After an interruption it goes on from its last weights, with new pictures."""
    course, checkpoint = COURSES[name], path.with_suffix(f".{effort:g}.progress")
    lead, others = trainers = (
        pickle.loads(checkpoint.read_bytes()) if checkpoint.exists() else _trainers(course, effort)
    )
    rng, resumed = np.random.default_rng([*name.encode(), lead.done]), lead.done
    pools, methods = (Pool(rng), Pool(rng)), itertools.cycle(course.methods)
    lessons = Corpus(rng).mosaics()
    while lead.done < lead.steps:
        drawn = BATCH * max(lead.done - resumed, _HEAD_START * lead.steps)
        if pools[0].added * course.uses < drawn or not pools[1].added:
            first, *rest = exercises(next(lessons), choose(*next(methods)), run.threads)
            pools[0].add([first])
            pools[1].add(rest)
            continue
        lead.step(pools[0].batch(), run.threads)
        if others.done * lead.steps < lead.done * others.steps:
            others.step(pools[1].batch(), run.threads)
        if lead.done % _CHECKPOINT_STEPS == 0:
            keep_progress(checkpoint, trainers)
    lead.network.layers[-1].weights[:] *= np.reshape(course.trust, (-1, 1, 1, 1, 1, 1))
    Finisher((lead.network, others.network)).save(path)
    checkpoint.unlink(missing_ok=True)


def _trainers(course: Course, effort: float) -> list[Trainer]:
    if isinstance(course.start, str):
        networks, rate = copy.deepcopy(shipped_finisher(course.start).networks), _REFINING_RATE
    else:
        rng, rate = np.random.default_rng(0), _RATE
        networks = untrained_network(course.start, rng), untrained_network(SMALL, rng)
    return [
        Trainer(network, max(round(steps * effort), 1), rate)
        for network, steps in zip(networks, course.steps, strict=True)
    ]
