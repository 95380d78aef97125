"""Logistic regression on a lattice, where neighbours tend to agree."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from mcmcfit._engine.machine import one_blas_thread
from mcmcfit._engine.settings import Options, Settings
from mcmcfit._errors import InputError, choice, listed
from mcmcfit._inputs import responses
from mcmcfit._inputs.design import build_design
from mcmcfit._inputs.frames import as_frame, find_column
from mcmcfit._inputs.priors import ByName, PriorChoice, regression_prior, weak_normal
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.normaliser import Recursion
from mcmcfit._types import Array
from mcmcfit.models.spatial._pseudolikelihood import logistic, plan_density
from mcmcfit.models.spatial.lattices._field import Field
from mcmcfit.models.spatial.lattices._grids import Layout, beta_prior, require_room
from mcmcfit.models.spatial.lattices._routes import (
    METHODS,
    PSEUDO_NOTE,
    LatticeFit,
    Route,
    choose_strips,
    recursion_route,
    too_slow,
)
from mcmcfit.models.spatial.lattices._simulated import exchange_route, surrogate_route

EVALUATIONS = 15_000  # of the likelihood, in a default fit


@one_blas_thread()
def autologistic(
    formula: str,
    data: Any,
    *,
    row: Any,
    col: Any,
    beta_range: tuple[float, float] = (0, 2),
    method: str = "auto",
    width: int | None = None,
    offset: Any = None,
    b0: ByName = 0,
    B0: ByName = 0,
    prior: PriorChoice = None,
    **options: Unpack[Options],
) -> LatticeFit:
    """Besag's autologistic model: p(y) is proportional to exp(sum of y x'b + beta * equal pairs).

    Given the rest, a site's log odds are x'b + beta * (neighbours that are 1 - those that are 0).

    `row` and `col` are columns (or arrays) that place each row of `data` on an evenly spaced grid.
    Places with no complete row are no part of the lattice. `beta_range`, `method` and `width` are
    as in `potts`, except that "surrogate", a likelihood fitted to simulations, stands for "path".
    Where simulations do not mix, it is fitted to short runs from the data, and is called "local".
    The other arguments are those of `logit`.
    """
    settings = Settings(**options)
    method = choice("method", method, (*METHODS, "surrogate"))
    if row is None or col is None:
        raise InputError("row and col must name the columns that place each site on the grid.")
    design = build_design(formula, data, offset=offset, columns={"row": row, "col": col})
    if "beta" in design.names:
        raise InputError("A term is named 'beta', as the model's own parameter is. Rename it.")
    rows, frame = design.rows, as_frame(data)
    y, notes = responses.successes(design.response, None)
    base = regression_prior(design.names, b0, B0, prior, lambda: weak_normal(rows.x, rows.weights))
    if np.ptp(y) == 0 and prior is None and not base.root.any():
        raise InputError(
            f"{design.response.name!r} has a single label, so the posterior is improper under a "
            'flat prior. Check the data, or give prior="weak".'
        )
    # Incomplete rows still show how the grid is spaced.
    axes = find_column(frame, "row", row), find_column(frame, "col", col)
    places = tuple(_steps(axis)[design.kept].astype(int) for axis in axes)
    layout = _layout(places, rows.index)

    def as_grids(values: Array) -> Array:
        grids = np.zeros((*values.shape[:-1], *layout.present.shape))
        grids[..., places[0], places[1]] = values
        return grids

    labels = as_grids(y).astype(np.uint8)
    field = Field(layout, 2, design=as_grids(rows.x.T), offset=as_grids(rows.offset))
    belief = replace(
        base,
        names=(*base.names, "beta"),
        root=np.pad(base.root, ((0, 0), (0, 1))),
        marginals=base.marginals | {"beta": beta_prior(beta_range)},
    )
    lead = layout.neighbours(labels, 1) - layout.neighbours(labels, 0)
    x = np.column_stack([rows.x, lead[places]])
    pseudo = logistic(x, y, rows.weights, rows.offset, belief, settings)
    strips, route = choose_strips(field, method, width, EVALUATIONS, 'Use method="auto".'), None
    if strips is None and method != "pseudolikelihood":
        if method != "surrogate":
            route = exchange_route(field, labels, belief, pseudo.mode, method, settings)
        route = route or surrogate_route(field, labels, belief, pseudo.mode, settings)
        if route is None:
            if method == "surrogate":
                raise too_slow(method)
            notes.append("Simulated lattices mix too slowly here for a better method.")
    if strips is not None:
        likelihood = Blueprint(
            Recursion,
            transfer=strips.transfer,
            design=strips.arrange(as_grids(rows.x.T)),
            offset=strips.arrange(as_grids(rows.offset)),
            observed=field.statistics(labels),
            shift=pseudo.mode.point,
            basis=pseudo.mode.root,
        )
        route = recursion_route(strips, plan_density(likelihood, belief, strips.cost, settings))
    if route is None:
        planned = plan_density(pseudo.likelihood, belief, x.size, settings)
        route = Route("pseudolikelihood", False, PSEUDO_NOTE, planned)
    info = {"model": f"Autologistic model on {layout.text}", **design.info}
    return route.fit(settings, info | {"priors": belief.texts, "notes": notes})


def _steps(column: pd.Series) -> Array:
    """Coordinates as whole steps of the grid from the least; NaN where they are missing."""
    known = column.notna().to_numpy()
    values = np.full(len(column), np.nan)
    values[known] = responses.numbers(column[known])
    values -= np.nanmin(values)
    gaps = np.diff(np.unique(values[known]))
    gaps = gaps[gaps > 1e-9 * gaps.sum()]
    if len(gaps) == 0:
        return values
    # The sum of whole steps gives the spacing more digits than any one gap has.
    steps = values * np.rint(gaps / gaps.min()).sum() / gaps.sum()
    if np.nanmax(abs(steps - np.rint(steps))) > 0.05:
        raise InputError(
            f"{column.name!r} does not lie on an evenly spaced grid: it has gaps of "
            f"{listed(np.unique(gaps.round(9)), 3)}. Give each site's row and column numbers."
        )
    return np.rint(steps)


def _layout(places: tuple[Array, ...], index: pd.Index) -> Layout:
    shape = tuple(int(steps.max()) + 1 for steps in places)
    require_room(shape)
    present = np.zeros(shape, bool)
    present[places] = True
    if np.count_nonzero(present) < len(index):
        repeated = pd.Index(np.ravel_multi_index(places, shape)).duplicated()
        raise InputError(
            f"Rows {listed(index[repeated], 3)} repeat the row and col of an earlier one. Keep one "
            "row for each site."
        )
    layout = Layout(present)
    layout.require_pairs()
    return layout
