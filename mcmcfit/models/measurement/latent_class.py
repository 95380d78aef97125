"""Latent class analysis of categorical items."""

import math
from dataclasses import replace
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd

from mcmcfit._engine.machine import one_blas_thread
from mcmcfit._engine.modes import climb
from mcmcfit._engine.pilot import pilot
from mcmcfit._engine.proposal import try_out
from mcmcfit._engine.run import Recipe
from mcmcfit._engine.settings import Options, Settings, whole_number
from mcmcfit._errors import InputError
from mcmcfit._inputs import responses
from mcmcfit._inputs.arguments import number
from mcmcfit._inputs.frames import as_frame, find_column
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.hamiltonian import Hamiltonian
from mcmcfit._kernels.independence import Independence
from mcmcfit._kernels.latent_class import MOST_CLASSES, Augmentation, LatentClasses
from mcmcfit._kernels.metric import Metric
from mcmcfit._kernels.walk import Turns
from mcmcfit._types import Array, Generator, State
from mcmcfit.models.measurement._latent_class_data import Answers
from mcmcfit.results.chain import Chain

EM_WORK = 50_000  # patterns times classes times starts, within bounds on the starts
# A mode within this much log density of the highest gets chains of its own.
RIVAL = 5
MOST_DENSE = 400  # coordinates, for the samplers that need a Hessian
PILOT_SWEEPS, LEAST_PACE = 150, 0.2
MOST_INEFFICIENCY = 4  # of jumps; a trajectory costs more than that many of them
ADVICE = (
    "Classes that the data hardly tell apart mix slowly; try fewer. If each chain is steady but "
    "they disagree, several divisions of the subjects fit about as well; try more."
)


class LatentClassFit(Chain):
    """Draws of `share[k]` and `p[item, level, k]`, with classes in order of size."""

    @property
    def mode(self) -> pd.Series:
        """The posterior mode by EM: with the default priors, the maximum-likelihood estimate."""
        return pd.Series(self._details["mode"].ravel(), self.names)

    @property
    def mode_log_likelihood(self) -> float:
        return self._details["log_likelihood"]

    def profiles(self) -> pd.DataFrame:
        """The posterior mean chance of each answer, a column for each class."""
        answers = self._details["answers"]
        pairs = zip(answers.items, answers.levels, strict=True)
        rows = [(item, level) for item, levels in pairs for level in levels]
        index = pd.MultiIndex.from_tuples(rows, names=["item", "level"])
        return pd.DataFrame(self._tables().mean(0)[1:], index, self._classes())

    def class_probabilities(self, newdata: Any = None) -> pd.DataFrame:
        """Each row's posterior chance of each class, averaged over up to 1,000 of the draws."""
        answers, index, tables = self._details["answers"], self._details["index"], self._tables()
        if newdata is not None:
            frame = as_frame(newdata, "newdata")
            answers, index = answers.like(frame), frame.index
        if not len(index):
            return pd.DataFrame(index=index, columns=self._classes(), dtype=float)
        counts, priors = np.ones(answers.codes.shape[1]), np.ones(tables.shape[1])
        model = answers.target(tables.shape[2], counts, priors).build()
        chances = model.memberships(tables[:: math.ceil(len(tables) / 1000)])
        return pd.DataFrame(chances[answers.which], index, self._classes())

    def _tables(self) -> Array:
        return self.draws.reshape(-1, *self._details["mode"].shape)

    def _classes(self) -> pd.Index:
        return pd.RangeIndex(1, self._details["mode"].shape[1] + 1, name="class")


class _Climb(NamedTuple):
    """Where EM stopped: (cell, class) chances and expected counts, and their log densities."""

    table: Array
    tallies: Array
    log_likelihood: float
    height: float


@one_blas_thread()
def latent_class(
    data: Any,
    classes: int,
    *,
    weights: Any = None,
    alpha0: float = 1,
    beta0: float = 1,
    **options: Unpack[Options],
) -> LatentClassFit:
    """A mixture of classes, within each of which the items are independent.

    Parameters
    ----------
    data
        A row for each subject and a column for each item. Missing cells are missing at random.
    classes
        How many. Every draw is relabelled to match the mode, so that chains agree.
    weights
        The subjects that each row stands for: an array, or the name of a column that is no item.
    alpha0, beta0
        The parameters of symmetric Dirichlet priors: on the shares, and on each class's chances
        for the levels of each item.
    """
    settings, frame = Settings(**options), as_frame(data)
    classes, rng = whole_number("classes", classes, 1), settings.rng
    alpha0, beta0 = number("alpha0", alpha0, least=1e-3), number("beta0", beta0, least=1e-3)
    subjects = np.ones(len(frame))
    if weights is not None:
        subjects = responses.counts(find_column(frame, "weights", weights))
    answers = Answers.read(frame.drop(columns=weights) if isinstance(weights, str) else frame)
    counts = np.bincount(answers.which, subjects) * (answers.codes >= 0).any(0)
    if classes > min(MOST_CLASSES, counts.sum()):
        raise InputError(
            f"classes={classes} is too many: at most {MOST_CLASSES}, and no more than the "
            f"{counts.sum():,.0f} subjects who answered."
        )
    priors = np.append(alpha0, np.full(answers.sizes.sum(), beta0))
    unlabelled, names = answers.target(classes, counts, priors), answers.names(classes)
    model = unlabelled.build()
    mode, climbs = _climbs(model, (len(priors), classes), len(counts), rng)
    order = np.argsort(-climbs[0].table[0], kind="stable")
    target = Blueprint(LatentClasses, **unlabelled.arguments, reference=climbs[0].tallies[:, order])
    recipe = _recipe(target, names, climbs[0].table[:, order], rng)
    states = [
        _start(model, climbs[chain % len(climbs)], order, priors, given, rng)
        for chain, given in enumerate(settings.starts(names))
    ]
    used = int((counts[answers.which] * subjects > 0).sum())
    info = {
        "model": f"{classes} latent class{'es' * (classes > 1)} of {len(answers.items)} items",
        "rows_used": used,
        "rows_dropped": int((subjects > 0).sum()) - used,
        "priors": [f"share ~ Dirichlet({alpha0:g})", f"p ~ Dirichlet({beta0:g})"],
        "notes": _notes(answers, model.dim, None if weights is None else counts.sum()),
    }
    lone = np.repeat(np.append(classes, np.repeat(answers.sizes, answers.sizes)) == 1, classes)
    return LatentClassFit._sample(
        replace(recipe, fixed=tuple(np.array(names)[lone].tolist()), advice=ADVICE),
        states,
        settings,
        info,
        answers=answers,
        index=frame.index,
        mode=target.build().parameters(model.point_of(mode.table)).reshape(-1, classes),
        log_likelihood=mode.log_likelihood,
    )


def _notes(answers: Answers, free: int, subjects: float | None) -> list[str]:
    notes = ["Each draw's classes are relabelled to match those of a mode, largest first."]
    if subjects is not None:
        notes.append(f"The weights stand for {subjects:,.0f} subjects.")
    if free >= (cells := math.prod(answers.sizes.tolist())):
        notes.append(
            f"A table of {cells} cells cannot identify {free} parameters, so the prior matters."
        )
    return notes


def _climbs(
    model: LatentClasses, shape: tuple[int, int], patterns: int, rng: Generator
) -> tuple[_Climb, list[_Climb]]:
    """The posterior mode, from short runs of EM and then long ones; and places to start from.

    The mode often has chances of 0. The starts are modes of the log ratios, which are inside.
    """
    count = int(np.clip(EM_WORK / (patterns + 2 * shape[0]) / shape[1], 16, 64))
    starts = rng.gamma(2, size=(count, *shape))
    starts[:, 0] = 1

    def climbed(tables: Any, less: float, iterations: int, tolerance: float) -> list[_Climb]:
        climbs = [_Climb(*model.maximise(table, less, iterations, tolerance)) for table in tables]
        return sorted(climbs, key=lambda climb: -climb.height)

    short = climbed(starts, 1, 30, 1e-3)
    long = climbed([each.table for each in short[: count // 4]], 1, 1000, 1e-5)
    inside = climbed([each.table + 1e-3 for each in long], 0, 300, 1e-3)
    rivals = [inside[0]]
    for each in inside:
        if inside[0].height - RIVAL < each.height < rivals[-1].height - 0.1:
            rivals.append(each)
    return climbed([long[0].table], 1, 3000, 1e-8)[0], rivals


def _recipe(
    target: Blueprint[LatentClasses], names: tuple[str, ...], table: Array, rng: Generator
) -> Recipe:
    """Data augmentation, helped by moves with the classes summed out if it is slow alone."""
    model = target.build()
    gibbs, point = Blueprint(Augmentation, target=target), model.point_of(table)
    large = len(target.arguments["counts"]) * table.shape[1] > 10_000
    draws = pilot(gibbs, {"position": point.copy()}, rng, 20, PILOT_SWEEPS)
    moving = draws[:, np.ptp(draws, axis=0) > 0]
    # Half the mean squared step over the variance: 1 for independent draws, near 0 for slow ones.
    pace = np.min((np.diff(moving, axis=0) ** 2).mean(0) / 2 / moving.var(0), initial=1)
    # One step hides a slow direction that many parameters share, which is costly with many rows.
    if pace > (0.75 if large else 0.5) or model.dim > MOST_DENSE:
        return Recipe(gibbs, names, "data augmentation", 200, 600 if large else 2500)
    if pace > LEAST_PACE and not large:
        kernel = Blueprint(Augmentation, target=target, repeats=min(round(1 / pace), 4))
        return Recipe(kernel, names, "data augmentation", 60, 1000)
    mode = climb(model, point, np.empty((0, model.dim + 1)), tolerance=1e-2)
    gibbs = Blueprint(Augmentation, target=target, shared=True)
    if large:
        trial = try_out(model, mode.point, mode.root, 20 + 2 * model.dim, rng, 512)
        if trial.inefficiency < MOST_INEFFICIENCY:
            jumps = Blueprint(Independence, target=target, proposal=trial.proposal, batch=1)
            turns = Blueprint(Turns, first=jumps, second=gibbs, lengths=(15, 1))
            return Recipe(turns, names, "data augmentation and independence jumps", 100, 1500, 20)
    metric, acceptance = Blueprint(Metric, root=mode.root), 0.8 if large else 0.92
    summed = Blueprint(Hamiltonian, target=target, metric=metric, acceptance=acceptance)
    turns = Blueprint(Turns, first=summed, second=gibbs, lengths=(7 if large else 3, 1))
    sampler = "data augmentation and Hamiltonian Monte Carlo"
    return Recipe(turns, names, sampler, *((120, 500, 20) if large else (300, 1000, 100)))


def _start(
    model: LatentClasses, climb: _Climb, order: Array, priors: Array, given: Array, rng: Generator
) -> State:
    """A draw given a quarter of a mode's expected counts, with the user's values put in."""
    table = rng.gamma(climb.tallies[:, order] / 4 + np.maximum(priors, 1)[:, None])
    if not np.isnan(given).all():
        if ((given <= 0) | (given > 1)).any():
            raise InputError("The shares and chances in start must be above 0 and at most 1.")
        own = given.reshape(table.shape)
        table = np.where(np.isnan(own), climb.table[:, order], own)
    return {"position": model.point_of(table)}
