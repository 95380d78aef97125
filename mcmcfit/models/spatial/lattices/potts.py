"""The Ising and Potts models of an observed lattice."""

from typing import Any, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mcmcfit._engine.machine import one_blas_thread
from mcmcfit._engine.modes import Mode
from mcmcfit._engine.settings import Options, Settings
from mcmcfit._errors import InputError, choice, listed
from mcmcfit._inputs.priors import Prior
from mcmcfit._types import Array
from mcmcfit.models.regression._fitting import Plan
from mcmcfit.models.spatial._pseudolikelihood import plan_density
from mcmcfit.models.spatial.lattices._field import Field
from mcmcfit.models.spatial.lattices._grids import (
    MOST_LABELS,
    Layout,
    beta_prior,
    label_count,
    read_grid,
    read_mask,
)
from mcmcfit.models.spatial.lattices._normalisers import Table, interpolate
from mcmcfit.models.spatial.lattices._path_sampling import path_note, path_sample, rough_table
from mcmcfit.models.spatial.lattices._routes import (
    METHODS,
    PSEUDO_NOTE,
    LatticeFit,
    Route,
    choose_strips,
    recursion_route,
)
from mcmcfit.models.spatial.lattices._simulated import exchange_route


@one_blas_thread()
def potts(
    grid: Any,
    *,
    beta_range: tuple[float, float] = (0, 2),
    method: str = "auto",
    q: int | None = None,
    mask: ArrayLike | None = None,
    width: int | None = None,
    **options: Unpack[Options],
) -> LatticeFit:
    """The Potts model, p(grid) = exp(beta * equal neighbour pairs) / Z(beta); Ising's for 2 labels.

    Parameters
    ----------
    grid
        Rows and columns of labels: numbers, booleans or text. A missing cell is no site.
    beta_range
        The ends of beta's uniform prior.
    method
        "recursion" is exact, for narrow lattices. "exchange" and "auxiliary" are exact wherever
        perfect samples are affordable. "path", "reduced" and "pseudolikelihood" are approximations.
        "auto" takes an exact method if one is affordable, and otherwise "path". The printout says
        which ran and whether it is exact.
    q
        The number of possible labels, if some of them do not appear.
    mask
        Booleans, True at the sites of an irregular region.
    width
        Of the strips of method="reduced"; by default, the widest that are quick.
    """
    settings = Settings(**options)
    method = choice("method", method, (*METHODS, "path"))
    field, labels = _read(grid, q, mask)
    bounds = beta_prior(beta_range)
    prior = Prior(("beta",), np.zeros((0, 1)), np.zeros(0), "", {"beta": bounds})
    observed, span = field.layout.equal_pairs(labels), (bounds.lower, bounds.upper)

    def planned(table: Table, pairs: float) -> Plan:
        return plan_density(table.blueprint(pairs, *table.moments(pairs)), prior, 20, settings)

    route = None
    if strips := choose_strips(field, method, width, 60, 'Use method="auto" or "reduced".'):
        table = interpolate(strips.transfer.build().log_normalizer, *span, observed)
        route = recursion_route(strips, planned(table, observed))
    elif method != "path":
        table = _pseudo_table(field, labels, *span, 2 * observed)
        if method == "pseudolikelihood":
            route = Route(method, False, PSEUDO_NOTE, planned(table, 2 * observed))
        else:
            mean, sd = table.moments(2 * observed)
            guess = Mode(np.array([mean]), np.array([[sd]]), sd**-2)
            route = exchange_route(field, labels, prior, guess, method, settings)
    if route is None:
        rough = rough_table(field, *span, settings.rng)
        table, error = path_sample(field, rough, lambda t: t.moments(observed), settings.rng)
        route = Route("path", False, path_note(error), planned(table, observed))
    model = "Ising model" if field.q == 2 else f"Potts model of {field.q} labels"
    return route.fit(settings, {"model": f"{model} on {field.layout.text}", "priors": prior.texts})


def _read(grid: Any, q: Any, mask: Any) -> tuple[Field, Array]:
    """The lattice, and its labels coded from 0."""
    values, known = read_grid("grid", grid)
    layout = Layout(known & read_mask(mask, values.shape))
    layout.require_pairs()
    labels = np.zeros(values.shape, np.uint8)
    labels[layout.present], levels = pd.factorize(values[layout.present])
    if len(levels) > MOST_LABELS:
        raise InputError(
            f"grid has {len(levels):,} different values, and the limit is {MOST_LABELS} labels. "
            "For an image of measurements, use hidden_potts."
        )
    if q is None and len(levels) == 1:
        raise InputError(
            f"grid has a single label, {listed(levels)}, so it says only that beta is large. "
            "Check the data, or give the number of possible labels as q=."
        )
    q = len(levels) if q is None else label_count("q", q)
    if q < len(levels):
        raise InputError(f"q is {q}, but grid has {len(levels)} labels: {listed(levels)}.")
    return Field(layout, q), labels


def _pseudo_table(field: Field, labels: Array, low: float, high: float, observed: int) -> Table:
    """The sum over sites of each conditional's log normaliser."""
    # A site's term depends only on how many labels have 1, 2, 3 and 4 of its neighbours.
    places = np.array([0, 1, 5, 25, 125], np.int16)
    kinds = sum(places[field.layout.neighbours(labels, label)] for label in range(field.q))
    counts = np.bincount(np.asarray(kinds)[field.layout.present])
    having = np.flatnonzero(counts)[:, None] // places[1:] % 5
    having = np.column_stack([field.q - having.sum(1), having])

    def log_z(beta: float) -> float:
        return counts[counts > 0] @ np.log(having @ np.exp(beta * np.arange(5)))

    return interpolate(log_z, low, high, observed)
