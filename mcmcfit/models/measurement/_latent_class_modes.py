"""The modes of a latent class posterior, by EM from many starts."""

from typing import Any, NamedTuple

import numpy as np

from mcmcfit._kernels.latent_class import LatentClasses
from mcmcfit._types import Array, Generator

EM_WORK = 200_000  # patterns times classes times starts, within bounds on the starts
# A mode within this much log density of the highest is a rival to it.
RIVAL = 8
MOST_RIVALS = 8


class Climb(NamedTuple):
    """Where EM stopped: (cell, class) chances and expected counts, and their log densities."""

    table: Array
    tallies: Array
    log_likelihood: float
    height: float


def find_climbs(
    model: LatentClasses, shape: tuple[int, int], patterns: int, rng: Generator
) -> tuple[Climb, list[Climb]]:
    """The posterior mode, from short runs of EM and then long ones; and the rival solutions.

    The mode often has chances of 0. The rivals, highest first, are modes of the log ratios, which
    are inside.
    """
    count = int(np.clip(EM_WORK / (patterns + 8 * shape[0]) / shape[1], 16, 64))
    starts = rng.gamma(2, size=(count, *shape))
    starts[:, 0] = 1

    def climbed(tables: Any, less: float, iterations: int, tolerance: float) -> list[Climb]:
        climbs = [Climb(*model.maximise(table, less, iterations, tolerance)) for table in tables]
        return sorted(climbs, key=lambda climb: -climb.height)

    short = _distinct(model, climbed(starts, 1, 30, 1e-3), count // 4, within=0.01)
    long = climbed([each.table for each in short], 1, 1000, 1e-5)
    different = _distinct(model, long, len(long), within=0.01)
    inside = climbed([each.table + 1e-3 for each in different], 0, 300, 1e-3)
    high = [each for each in inside if each.height > inside[0].height - RIVAL]
    return climbed([long[0].table], 1, 3000, 1e-8)[0], _distinct(model, high, MOST_RIVALS, np.inf)


def _distinct(model: LatentClasses, climbs: list[Climb], most: int, within: float) -> list[Climb]:
    """The first `most` that a valley parts from each earlier one `within` so much of its height."""
    kept: list[Climb] = []
    for each in climbs:
        alike = (other for other in kept if other.height - each.height < within)
        if len(kept) < most and all(_parted(model, each, other) for other in alike):
            kept.append(each)
    return kept


def _parted(model: LatentClasses, climb: Climb, other: Climb) -> bool:
    matched = model.matched(other.table, climb.tallies)
    tables = (climb.table, matched, climb.table + matched)
    *ends, middle = (model.maximise(table, 1, 0, 0)[3] for table in tables)
    return middle < min(ends) - 0.1
