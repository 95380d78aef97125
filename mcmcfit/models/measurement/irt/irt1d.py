"""The one-dimensional item response model."""

from typing import Any, Unpack

from mcmcfit._engine.machine import one_blas_thread
from mcmcfit._engine.settings import Options, Settings
from mcmcfit._inputs.constraints import Constraints, VectorConstraints
from mcmcfit._inputs.priors import ByName
from mcmcfit._inputs.votes import read_votes, screen
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.ideal_priors import Population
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
def irt1d(
    votes: Any,
    *,
    theta_constraints: VectorConstraints = None,
    t0: ByName = 0,
    T0: ByName = 1,
    ab0: ByName = 0,
    AB0: ByName = 0.25,
    store_item: bool = False,
    store_ability: bool = True,
    drop_constant_items: bool = True,
    **options: Unpack[Options],
) -> IdealPointFit:
    """Ideal points or abilities in one dimension: P(yes) = Phi(beta[item] theta - alpha[item]).

    Parameters
    ----------
    votes
        A table with a row for each subject and a column for each item, holding 1 or True, 0 or
        False, and missing values; or the result of `votes_from_long`.
    theta_constraints
        By subject, "+" or "-" for the sign of theta, or a number to fix it. With none, the draws
        are reflected so that the chains agree.
    t0, T0
        The prior mean and precision of theta: one number, one for each subject, or a dict by name.
    ab0, AB0
        The prior mean and precision of each item's (alpha, beta): a number, a pair, or for `AB0` a
        matrix.
    store_item, store_ability
        Whether to keep the draws of `alpha[ITEM]` and `beta[ITEM]`, and of `theta[SUBJECT]`.
    drop_constant_items
        Whether to leave out unanimous items. Keeping them changes the scale of theta.
    **options
        `chains`, `mcmc`, `burnin`, `thin`, `seed`, `start`, `executor` and `progress`.
    """
    settings = Settings(**options)
    used, notes = screen(read_votes(votes), drop_constant_items)
    mean = for_each("t0", t0, used.given_subjects, used.subjects)
    precision = for_each("T0", T0, used.given_subjects, used.subjects, default=1)
    require_proper("T0", precision)
    population = Blueprint(Population, mean=mean, precision=precision)
    model = Model(
        "Item response model",
        used,
        Layout.static(used),
        SubjectPrior(population, mean, precision, [f"theta {normal_text(mean, precision)}"]),
        ItemPrior.joint(ab0, AB0, len(used.items)),
        subject_constraints(theta_constraints, used),
        Constraints.none(len(used.items), 2),
        notes,
    )
    return fit(model, store_ability, store_item, settings)
