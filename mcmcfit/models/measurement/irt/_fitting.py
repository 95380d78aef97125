"""From an item response `Model` to a fit: orientation, starts, the sampler and what it records."""

import numpy as np

from mcmcfit._engine.run import Recipe
from mcmcfit._engine.settings import Settings
from mcmcfit._errors import DataWarning, InputError, warn
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.hamiltonian import Hamiltonian
from mcmcfit._kernels.ideal_points import IdealPoints
from mcmcfit._kernels.ideal_priors import Population
from mcmcfit._kernels.item_response import ItemResponse
from mcmcfit._kernels.metric import Metric
from mcmcfit._kernels.widenings import Widenings
from mcmcfit._types import Array, State
from mcmcfit.models.measurement._cells import pack
from mcmcfit.models.measurement.irt._guess import separate_groups
from mcmcfit.models.measurement.irt._model import Model
from mcmcfit.models.measurement.irt._moves import plan_moves
from mcmcfit.models.measurement.irt._starts import (
    Guess,
    contradictions,
    oriented_guess,
    starting_states,
    unfolded,
)
from mcmcfit.results.ideal_points import IdealPointFit, VoteTable

_PERIODS_IN_BLOCK = 4  # a longer block slows every step by more than it saves


def fit(model: Model, store_ability: bool, store_item: bool, settings: Settings) -> IdealPointFit:
    recipe, states, notes = _plan(model, _columns(model, store_ability, store_item), settings)
    votes, layout = model.votes, model.layout
    info = model.info | {
        "model": f"{model.title} of {votes.signs.nnz:,} votes on {len(votes.items):,} items",
        "rows_used": len(votes.subjects),
        "rows_dropped": len(votes.dropped_subjects),
        "subjects_dropped": votes.dropped_subjects,
        "items_dropped": votes.dropped_items,
        "priors": model.subject_prior.texts + model.item_prior.texts,
        "notes": notes,
    }
    table = VoteTable(
        votes.subjects,
        votes.items,
        model.dimensions,
        layout.subjects,
        layout.periods,
        layout.item_periods[np.argsort(layout.items)],
        layout.period_labels,
        (votes.signs.data, votes.signs.indices, votes.signs.indptr),
        _columns(model, True, True),
    )
    return IdealPointFit._sample(recipe, states, settings, info, votes=table)


def _plan(
    model: Model, columns: Array, settings: Settings
) -> tuple[Recipe, list[State], list[str]]:
    names, guess = model.names(), oriented_guess(model)
    notes = model.notes + guess.identification.notes
    notes += contradictions(model, guess) + _linkage(model)
    states = starting_states(model, names, guess, settings)
    held = np.flatnonzero(~np.isnan(model.flat(model.theta.values, model.items.values)))
    recipe = Recipe(
        _kernel(unfolded(model, guess), guess, columns),
        tuple(names[j] for j in columns),
        "Hamiltonian Monte Carlo",
        burnin=200,
        # R-hat needs more draws among many parameters; else a dear run may well stop early.
        length=500 if model.votes.signs.nnz > 200_000 and len(columns) < 500 else 1000,
        cap=60,
        fixed=(*(names[j] for j in held), *model.subject_prior.fixed),
        advice="Constraints work best on clear, opposite cases.",
    )
    return recipe, states, notes


def _columns(model: Model, store_ability: bool, store_item: bool) -> Array:
    """The places of the recorded parameters: ideal points, alphas, betas, then the prior's own."""
    split, size = model.theta.values.size, model.items.values.size
    items = split + np.arange(size).reshape(model.items.values.shape)
    items = items[np.argsort(model.layout.items)]
    parts = [np.arange(split)] * bool(store_ability)
    parts += [items[:, 0], items[:, 1:].ravel()] * bool(store_item)
    if not parts and len(model.subject_prior.names) == len(model.subject_prior.fixed):
        raise InputError("Nothing would be stored. Set store_ability or store_item to True.")
    return np.concatenate([*parts, split + size + np.arange(len(model.subject_prior.names))])


def _target(model: Model, guess: Guess) -> Blueprint[ItemResponse]:
    layout, prior = model.layout, model.item_prior
    values = model.flat(model.theta.values, model.items.values)
    fixed = np.flatnonzero(~np.isnan(values))
    link = np.tile([-prior.cross, 0], len(layout.items)) if prior.cross else None
    mean = model.flat(np.zeros(0), prior.mean)
    return Blueprint(
        ItemResponse,
        cells=pack(layout.signs, model.dimensions, layout.item_periods),
        subjects=model.subject_prior.population,
        items=Blueprint(Population, mean=mean, precision=prior.precision, link=link),
        fixed=fixed,
        fixed_values=values[fixed],
        gauge=guess.identification.gauge(guess.axes, (guess.scales.theta**-2).mean()),
        framed=model.subject_prior.wanders and not (len(fixed) or model.theta.signs.any()),
    )


def _metric(model: Model, guess: Guess) -> Blueprint[Metric]:
    """A block for each item, and for each subject's ideal points in a few successive periods."""
    sds = model.flat(
        np.where(model.theta.fixed, 1, guess.scales.theta),
        np.where(model.items.fixed, 1, guess.scales.items),
    )
    subjects = model.layout.subjects
    served = np.arange(len(subjects)) - np.searchsorted(subjects, subjects)
    lengths = np.diff(np.flatnonzero(served % _PERIODS_IN_BLOCK == 0), append=len(subjects))
    sizes = np.r_[lengths * model.dimensions, [model.dimensions + 1] * len(model.layout.items)]
    return Blueprint(Metric, scales=abs(sds), sizes=sizes)


def _kernel(model: Model, guess: Guess, columns: Array) -> Blueprint[IdealPoints]:
    layout, signs = model.layout, model.flat(model.theta.signs, model.items.signs)
    signed = np.flatnonzero(signs)
    walls = np.zeros((len(signed), len(signs) + 1))
    walls[np.arange(len(signed)), signed] = signs[signed]
    # In a large table with no distant parts, only some item's long tail would call for longer
    # trajectories, and those would only swing the ideal points from side to side.
    settled = guess.well_linked and layout.signs.nnz > 5000
    sampler = Blueprint(
        Hamiltonian,
        target=_target(model, guess),
        metric=_metric(model, guess),
        step=len(signs) ** -0.25,
        duration=2 if layout.period_labels is None else 2.6,
        tune_duration=not settled,
        acceptance=0.88,  # a rejection also wastes the exact density and the moves
        walls=walls,
    )
    moves = plan_moves(model, guess.identification)
    units = np.array(model.subject_prior.widened, int)
    widenings = Blueprint(Widenings, units=units, signs=model.theta.signs[:, 0])
    return Blueprint(
        IdealPoints,
        sampler=sampler,
        moves=moves.table,
        periods=layout.periods,
        fixed_cells=moves.fixed_cells,
        held_cells=moves.held_cells,
        places=signed,
        signs=signs[signed],
        pivot=moves.pivot,
        flip_chance=moves.flip_chance,
        widenings=widenings if len(units) else None,
        orientation=guess.identification.orientation,
        orient_items=model.by_items,
        columns=columns,
    )


def _linkage(model: Model) -> list[str]:
    groups = separate_groups(model.votes.signs)
    if groups == 1:
        return []
    note = (
        f"The subjects fall into {groups:,} groups with no item in common, so the votes cannot "
        "compare one group's ideal points with another's, even in sign. Fit each group by itself."
    )
    warn(note, DataWarning)
    return [note]
