"""Latent class analysis of categorical items."""

import math
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from mcmcfit._engine.machine import one_blas_thread
from mcmcfit._engine.settings import Options, Settings, whole_number
from mcmcfit._errors import InputError
from mcmcfit._inputs import responses
from mcmcfit._inputs.arguments import number
from mcmcfit._inputs.frames import as_frame, find_column
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.latent_class import MOST_CLASSES, LatentClasses
from mcmcfit._types import Array, Generator, State
from mcmcfit.models.measurement._latent_class_data import Answers
from mcmcfit.models.measurement._latent_class_modes import Climb, find_climbs
from mcmcfit.models.measurement._latent_class_plan import plan
from mcmcfit.results.chain import Chain

ADVICE = (
    "Classes that the data hardly tell apart mix slowly; try fewer. If each chain is steady but "
    "they disagree, many divisions of the subjects fit about as well; try more."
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
        model = answers.patterns(tables.shape[2], np.ones(answers.codes.shape[1])).build()
        chances = model.memberships(tables[:: math.ceil(len(tables) / 1000)])
        return pd.DataFrame(chances[answers.which], index, self._classes())

    def _tables(self) -> Array:
        return self.draws.reshape(-1, *self._details["mode"].shape)

    def _classes(self) -> pd.Index:
        return pd.RangeIndex(1, self._details["mode"].shape[1] + 1, name="class")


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
    if not model.dim:
        raise InputError("Every item has one answer, so there is nothing to estimate. Add items.")
    mode, climbs = find_climbs(model, (len(priors), classes), len(counts), rng)
    order = np.argsort(-climbs[0].table[0], kind="stable")
    target = Blueprint(LatentClasses, **unlabelled.arguments, reference=climbs[0].tallies[:, order])
    recipe = plan(target, names, climbs, rng)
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


def _start(
    model: LatentClasses, climb: Climb, order: Array, priors: Array, given: Array, rng: Generator
) -> State:
    """A draw given a quarter of a mode's expected counts, with the user's values put in."""
    table = rng.gamma(climb.tallies[:, order] / 4 + np.maximum(priors, 1)[:, None])
    if not np.isnan(given).all():
        if ((given <= 0) | (given > 1)).any():
            raise InputError("The shares and chances in start must be above 0 and at most 1.")
        own = given.reshape(table.shape)
        table = np.where(np.isnan(own), climb.table[:, order], own)
    return {"position": model.point_of(table)}
