"""Finding a direction in which the likelihood never falls (Albert and Anderson 1984)."""

from collections.abc import Callable

import numpy as np
import scipy

from mcmcfit._engine.modes import r_factor
from mcmcfit._errors import InputError, listed
from mcmcfit._inputs.priors import Prior
from mcmcfit._types import Array
from mcmcfit.models.regression._coordinates import ADVICE, confines

ROWS_PER_ROUND = 300


def is_loose(root: Array) -> bool:
    """Whether a normal with this covariance root moves eta by many times the width of a row's edge.

    Only separated rows allow that, and the mode then lies at their edge, far from the mass.
    """
    return bool(np.linalg.norm(root, axis=0).max() > max(10, len(root) / 2))


def require_overlap(x: Array, signs: Array, basis: Array, prior: Prior, what: str) -> None:
    """Refuse if the coefficients can run away, at no cost to any row or to the prior.

    A row of sign 1 gains as its eta rises, one of -1 as it falls, one of 0 loses either way, and
    one of NaN does not count. `what` says what the terms then do.
    """
    pinned = x[signs == 0] @ basis
    held = prior.spring[0] @ basis
    held /= np.linalg.norm(held, axis=1, keepdims=True)
    if len(pinned) > len(basis):
        pinned = r_factor(pinned)
    free = basis @ scipy.linalg.null_space(np.vstack([pinned, held, 0 * basis[0]]), rcond=1e-9)
    gaining = abs(signs) == 1
    if free.size == 0 or not gaining.any():
        return
    rows = (x @ free)[gaining] * signs[gaining, None]
    effects = free * np.array([column.std() for column in x.T])[:, None]
    ray = _runaway(rows, effects)
    if ray is None or confines(prior, free @ ray):
        return
    sizes = abs(effects @ ray)
    if sizes.max() < 1e-6:  # only the intercept moves
        sizes = abs(free @ ray)
    terms = [prior.names[j] for j in np.flatnonzero(sizes > 1e-3 * sizes.max())]
    raise InputError(
        f"Separation: {listed(terms)} can {what}, so the posterior is improper under a flat "
        f"prior. Drop or merge the term, or {ADVICE}."
    )


def require_light_tails(x: Array, signs: Callable[[], Array], basis: Array, prior: Prior) -> None:
    """Refuse complete separation by a term whose t prior is too heavy to hold the flat ones.

    As its coefficient grows, so does the range that is open to each of those.
    """
    spring = prior.spring[0]
    flat = prior.coefficients - len(spring)
    heavy = [
        prior.names.index(name)
        for name, marginal in prior.marginals.items()
        if marginal.family == "student" and marginal.shape <= flat
    ]
    heavy = [j for j in heavy if j < prior.coefficients]

    def separated_by(terms: list[int]) -> bool:
        held = spring[~spring[:, terms].any(1)] @ basis
        free = basis @ scipy.linalg.null_space(np.vstack([held, 0 * basis[0]]))
        sides = signs()
        rows = (x @ free * sides[:, None])[~np.isnan(sides)]
        return bool(rows.any(1).all()) and _runaway(rows, free, strictly=True) is not None

    if heavy and separated_by(heavy):
        for j in filter(lambda j: separated_by([j]), heavy):
            raise InputError(
                f"Separation: {prior.names[j]!r} predicts every outcome, and its prior's tails are "
                "too heavy for the posterior to be proper while other coefficients are flat. Give "
                "those a prior too, the intercept included, for example with B0=0.01."
            )


def _runaway(rows: Array, effects: Array, strictly: bool = False) -> Array | None:
    """The ray u of least sum |effects @ u| with rows @ u >= 0 and not all 0 (or none), if any.

    The linear program starts on a few rows, and takes in those that its answer violates.
    """
    terms, size = effects.shape
    total = rows.sum(0)
    if not total.any():
        return None
    bounding = np.block([[effects, -np.eye(terms)], [-effects, -np.eye(terms)]])
    chosen = np.arange(0, len(rows), -(-len(rows) // ROWS_PER_ROUND))
    while True:
        solution = scipy.optimize.linprog(
            np.r_[np.zeros(size), np.ones(terms)],
            A_ub=np.vstack([np.pad(-rows[chosen], ((0, 0), (0, terms))), bounding]),
            b_ub=np.r_[np.full(len(chosen), -1e-6 * strictly), np.zeros(2 * terms)],
            A_eq=np.r_[total / np.linalg.norm(total), np.zeros(terms)][None],
            b_eq=[1],
            bounds=(None, None),
        )
        if not solution.success:
            return None
        margins = rows @ solution.x[:size]
        worst = np.setdiff1d(np.argsort(margins)[:ROWS_PER_ROUND], chosen)
        worst = worst[margins[worst] < (1e-7 if strictly else -1e-9)]
        if len(worst) == 0:
            return solution.x[:size] if margins.min() > -1e-8 * margins.max() else None
        chosen = np.concatenate([chosen, worst])
