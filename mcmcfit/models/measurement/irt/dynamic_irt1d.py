"""Ideal points that move through time (Martin and Quinn 2002)."""

from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np
import pandas as pd
import scipy

from mcmcfit._engine.machine import one_blas_thread
from mcmcfit._engine.settings import Options, Settings
from mcmcfit._errors import InputError, listed
from mcmcfit._inputs.constraints import Constraints, VectorConstraints
from mcmcfit._inputs.frames import beside, normalise
from mcmcfit._inputs.priors import ByName
from mcmcfit._inputs.votes import Votes, read_votes, screen, texts
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.ideal_priors import WalkPopulation
from mcmcfit._types import Array, State
from mcmcfit.models.measurement.irt._fitting import fit
from mcmcfit.models.measurement.irt._model import (
    ItemPrior,
    Layout,
    Model,
    SubjectPrior,
    for_each,
    normal_text,
    require_proper,
    subject_constraints,
)
from mcmcfit.results.ideal_points import IdealPointFit


@one_blas_thread()
def dynamic_irt1d(
    votes: Any,
    item_time_map: Any,
    *,
    theta_constraints: VectorConstraints = None,
    tau2: "ByName | None" = None,
    c0: ByName = 4,
    d0: ByName = 0.4,
    e0: ByName = 0,
    E0: ByName = 1,
    a0: ByName = 0,
    A0: ByName = 0.1,
    b0: ByName = 0,
    B0: ByName = 0.1,
    store_item: bool = False,
    store_ability: bool = True,
    drop_constant_items: bool = False,
    **options: Unpack[Options],
) -> IdealPointFit:
    """`irt1d` with a random walk for each subject, from its first period with a vote to its last.

    The parameters are `theta[SUBJECT, tPERIOD]` and the walks' variances `tau2[SUBJECT]`. Each
    prior takes one number, one for each subject or item, or a dict by name. The other arguments
    are those of `irt1d`, and a constraint holds in every period.

    Parameters
    ----------
    item_time_map
        Each item's period, as numbers or an ordered Categorical: one for each column of `votes`,
        or a Series or dict by item. A walk's variance grows by tau2 with each unit of time.
    tau2
        Fixes the variance of a step. Subjects for whom none is given have it estimated.
    c0, d0
        An estimated tau2 is IG(c0 / 2, d0 / 2).
    e0, E0
        The mean and *variance* of theta, one unit of time before a subject's first period.
    a0, A0, b0, B0
        The prior means and precisions of alpha and of beta.
    """
    settings = Settings(**options)
    used, notes = screen(read_votes(votes), drop_constant_items)
    periods = _by_item(item_time_map, used, sorted_items=isinstance(votes, Votes))
    layout, times = _lay_out(used, *_times(periods))
    constraints = subject_constraints(theta_constraints, used)

    def by_subject(name: str, value: Any, default: float) -> Array:
        return for_each(name, value, used.given_subjects, used.subjects, default)

    def by_item(name: str, value: Any, default: float) -> Array:
        return for_each(name, value, used.given_items, used.items, default)[layout.items]

    walks = {
        "tau2": by_subject("tau2", {} if tau2 is None else tau2, np.nan),
        "c0": by_subject("c0", c0, 4),
        "d0": by_subject("d0", d0, 0.4),
        "E0": by_subject("E0", E0, 1),
    }
    for name, values in walks.items():
        unused = name in {"c0", "d0"} and not np.isnan(walks["tau2"]).any()
        if (values <= 0).any() and not unused:
            advice = " To fix the variance of the steps, give tau2." * (name in {"c0", "d0"})
            raise InputError(f"{name} must be positive, not {values[values <= 0][0]:g}.{advice}")
    item_prior = ItemPrior(
        np.column_stack([by_item("a0", a0, 0), by_item("b0", b0, 0)]),
        np.column_stack([by_item("A0", A0, 0.1), by_item("B0", B0, 0.1)]),
    )
    for name, precision in zip(("A0", "B0"), item_prior.precision.T, strict=True):
        require_proper(name, precision)
    model = Model(
        "Dynamic item response model",
        used,
        layout,
        _walks(used, layout, times, constraints.fixed[:, 0], by_subject("e0", e0, 0), **walks),
        item_prior,
        constraints[layout.subjects],
        Constraints.none(len(used.items), 2),
        notes,
    )
    return fit(model, store_ability, store_item, settings)


def _by_item(item_time_map: Any, votes: Votes, sorted_items: bool) -> pd.Series:
    """The user's period for each item that is used."""
    items, labelled = votes.given_items, isinstance(item_time_map, Mapping | pd.Series)
    if np.isscalar(item_time_map) or not hasattr(item_time_map, "__len__"):
        raise InputError(f"item_time_map must give each item's period, not be {item_time_map!r}.")
    if isinstance(item_time_map, pd.Series) and not item_time_map.index.is_unique:
        raise InputError("item_time_map names an item more than once. Give one period for each.")
    lacking = [item for item in items if not labelled or item not in item_time_map]
    if lacking and len(item_time_map) != len(items):
        turned = len(item_time_map) == len(votes.given_subjects)
        raise InputError(
            f"item_time_map has {len(item_time_map):,} values, but votes has {len(items):,} items "
            f"(columns), and none is given for {listed(lacking, 3)}."
            + " If the items are its rows, pass votes.T."
            * turned
        )
    if lacking and sorted_items and items.tolist() != list(range(len(items))):
        raise InputError(
            "votes_from_long sorts the items, so item_time_map must be a Series or dict by item, "
            'such as data.groupby("item")["period"].first().'
        )
    column = beside(pd.DataFrame(index=items), "item_time_map", item_time_map)
    return normalise(column.iloc[items.get_indexer(votes.items)], labels=True)


def _times(column: pd.Series) -> tuple[Array, Array]:
    """Each period as a number, and its label."""
    if column.isna().any():
        raise InputError(f"item_time_map has no period for {listed(column.index[column.isna()])}.")
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
        return column.cat.codes.to_numpy(float), column.to_numpy(object)
    if column.dtype.kind not in "iuf" or not np.isfinite(column).all():
        raise InputError(
            f"item_time_map must be finite numbers or an ordered Categorical, not values such as "
            f"{str(column.iloc[0])!r}. For dates, pass a period such as dates.dt.year."
        )
    times = column.to_numpy(float)
    return times, times if (times % 1).any() else column.to_numpy(np.int64)


def _lay_out(votes: Votes, times: Array, labels: Array) -> tuple[Layout, Array]:
    """A row for each subject and period of service; and each row's time."""
    distinct, firsts, item_periods = np.unique(times, return_index=True, return_inverse=True)
    order = np.argsort(item_periods, kind="stable")
    signs, item_periods = votes.signs[:, order], item_periods[order]
    signs.sort_indices()
    cell_periods = item_periods.astype(np.intc)[signs.indices]
    first, last = cell_periods[signs.indptr[:-1]], cell_periods[signs.indptr[1:] - 1]
    lengths = last - first + 1
    subjects = np.repeat(np.arange(len(lengths)), lengths)
    offsets = np.cumsum(lengths) - lengths - first
    periods = np.arange(len(subjects)) - offsets[subjects]
    cell_rows = np.repeat(offsets, np.diff(signs.indptr)) + cell_periods
    edges = np.searchsorted(cell_rows, np.arange(len(subjects) + 1)).astype(signs.indptr.dtype)
    table = scipy.sparse.csr_array((signs.data, signs.indices, edges), (len(subjects), len(order)))
    return Layout(table, subjects, periods, order, item_periods, labels[firsts]), distinct[periods]


def _walks(
    votes: Votes,
    layout: Layout,
    times: Array,
    still: Array,
    e0: Array,
    *,
    tau2: Array,
    c0: Array,
    d0: Array,
    E0: Array,
) -> SubjectPrior:
    """Subjects who are `still` have a fixed theta, and so no variance to estimate."""
    names = np.array([f"tau2[{name}]" for name in texts(votes.subjects)], object)
    estimated = np.isnan(tau2) & ~still
    typical = np.where(np.isnan(tau2), (d0 + 0.1) / (abs(c0) + 1), tau2)
    edges = np.searchsorted(layout.subjects, np.arange(len(names) + 1))
    gaps = np.diff(times, prepend=0)
    gaps[edges[:-1]] = 1
    population = Blueprint(
        WalkPopulation,
        edges=edges,
        gaps=gaps,
        mean=e0[layout.subjects],
        origin_variance=E0,
        c0=c0 * estimated,
        d0=d0,
    )

    def start(theta: Array, given: Array) -> State:
        wrong = (given <= 0) | ~estimated & (abs(given - typical) > 0)
        if wrong.any():
            raise InputError(
                f"start for {listed(names[wrong])} must be positive, and not change a fixed value."
            )
        return {"tau2": np.where(np.isnan(given), typical, given)}

    described = [f"theta a random walk from {normal_text(e0, 1 / E0)}"]
    if estimated.any():
        same = not (np.ptp(c0) or np.ptp(d0))
        described += [
            f"tau2 inverse gamma({c0[0] / 2:g}, {d0[0] / 2:g})"
            if same
            else "tau2 inverse gamma, as given"
        ]
    if not np.isnan(tau2).all():
        described += [
            f"tau2 fixed at {tau2[0]:g}" if (tau2 == tau2[0]).all() else "tau2 fixed where given"
        ]
    precision = 2 / (typical[layout.subjects] * gaps)
    fixed = tuple(names[~estimated])
    return SubjectPrior(
        population,
        e0,
        precision,
        described,
        tuple(names),
        fixed,
        start,
        tuple(np.flatnonzero(estimated)),
    )
