"""The item response model in several dimensions."""

from typing import Any, Unpack

import numpy as np

from mcmcfit._engine.machine import one_blas_thread
from mcmcfit._engine.settings import Options, Settings, whole_number
from mcmcfit._errors import InputError
from mcmcfit._inputs.constraints import (
    Constraints,
    TableConstraints,
    prior_table,
    table_constraints,
)
from mcmcfit._inputs.votes import Votes, read_votes, screen, texts
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.ideal_priors import Population
from mcmcfit._types import Array
from mcmcfit.models.measurement._identification import most_factors
from mcmcfit.models.measurement.irt._fitting import fit
from mcmcfit.models.measurement.irt._model import (
    ItemPrior,
    Layout,
    Model,
    SubjectPrior,
    require_proper,
)
from mcmcfit.results.ideal_points import IdealPointFit


@one_blas_thread()
def irtkd(
    votes: Any,
    dimensions: int,
    *,
    item_constraints: TableConstraints = None,
    b0: Any = 0,
    B0: Any = 0.25,
    store_item: bool = False,
    store_ability: bool = True,
    drop_constant_items: bool = True,
    **options: Unpack[Options],
) -> IdealPointFit:
    """Ideal points in K dimensions: P(yes) = Phi(beta[item] @ theta - alpha[item]).

    Each `theta[SUBJECT, k]` is standard normal a priori. Index 0 of an item is its alpha, and
    index k its `beta[ITEM, k]`. The other arguments are those of `irt1d`.

    Parameters
    ----------
    dimensions
        K.
    item_constraints
        By item and index, "+", "-" or a number, as in `{"v1": {1: "+", 2: 0}, "v2": {2: "+"}}`.
        With none, each draw is rotated to one varimax solution.
    b0, B0
        The prior means and precisions of the items' parameters, which are independent: a number,
        one for each item, an items by (K + 1) table, or a dict by item and index.
    """
    settings = Settings(**options)
    used, notes = screen(read_votes(votes), drop_constant_items)
    size = whole_number("dimensions", dimensions, 1)
    if size > len(used.items):
        raise InputError(f"dimensions={size} is more than {len(used.items)} items can carry.")
    names, dropped = texts(used.items), used.dropped_items
    constraints = table_constraints(
        "item_constraints", item_constraints, names, size, dropped=dropped
    )
    _require_enough_data(used, constraints[:, 1:])

    def table(argument: str, value: Any, default: float) -> Array:
        whole = prior_table(argument, value, tuple(texts(used.given_items)), size, intercept=True)
        return np.nan_to_num(whole[used.given_items.get_indexer(used.items)], nan=default)

    mean, precision = table("b0", b0, 0), table("B0", B0, 0.25)
    require_proper("B0", precision[~constraints.fixed])
    ones = np.ones(len(used.subjects) * size)
    population = Blueprint(Population, mean=0 * ones, precision=ones)
    model = Model(
        f"{size}-dimensional item response model",
        used,
        Layout.static(used),
        SubjectPrior(population, 0, 1, ["theta normal(mean 0, sd 1)"]),
        ItemPrior(mean, np.where(precision > 0, precision, 1)),
        Constraints.none(len(used.subjects), size),
        constraints,
        notes,
        by_items=True,
    )
    return fit(model, store_ability, store_item, settings)


def _require_enough_data(votes: Votes, slopes: Constraints) -> None:
    (count, size), most = slopes.values.shape, most_factors(len(votes.items))
    if size >= len(votes.subjects):
        raise InputError(
            f"dimensions={size} needs more than {len(votes.subjects)} subjects (rows). Use fewer."
        )
    if size > max(most, 1) and np.sum(~slopes.fixed) > count * (count - 1) // 2:
        raise InputError(
            f"dimensions={size} is more than {count} items can carry: the model is unidentified, "
            f"having more free slopes than there are pairs of items. Use at most {max(most, 1)}, "
            "add items, or fix more slopes with item_constraints."
        )
    unused = np.flatnonzero((slopes.values == 0).all(0))
    if len(unused):
        raise InputError(
            f"item_constraints leave dimension {unused[0] + 1} unidentified: every slope on it is "
            "0. Free some, or lower dimensions."
        )
