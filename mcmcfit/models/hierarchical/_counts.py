"""What `hlogit` and `hpoisson` share."""

from collections.abc import Sequence

import numpy as np

from mcmcfit._engine.run import Recipe
from mcmcfit._engine.settings import Settings
from mcmcfit._errors import InputError
from mcmcfit._inputs.design import Design
from mcmcfit._inputs.priors import Prior
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.grouped_counts import GroupedCounts
from mcmcfit._kernels.hamiltonian import Hamiltonian
from mcmcfit._kernels.metric import Metric
from mcmcfit._kernels.posterior import Posterior
from mcmcfit._types import Array, Generator
from mcmcfit.models.hierarchical._families import GroupedCountFamily
from mcmcfit.models.hierarchical._fitting import SetUp, Summit
from mcmcfit.models.hierarchical._groups import Groups
from mcmcfit.models.hierarchical._normal_model import NormalModel
from mcmcfit.models.hierarchical._priors import (
    Choices,
    CovariancePrior,
    covariance_prior,
    half_t_variance,
    parameter_prior,
)
from mcmcfit.models.hierarchical._working import Counts, Working, working_model
from mcmcfit.models.hierarchical.fit import HierarchicalFit
from mcmcfit.models.regression._coordinates import standardise, triangle
from mcmcfit.models.regression._edges import doubting_walls
from mcmcfit.models.regression._separation import require_overlap

# Frequency weights are spelt out as rows when each has an error of its own.
MOST_COPIES = 10_000_000
# With more, the posterior is near normal, and sweeps beyond what convergence needs are dear.
MANY_ROWS = 10_000


def fit_counts(
    title: str,
    family: GroupedCountFamily,
    design: Design,
    y: Array,
    choices: Choices,
    store_effects: bool,
    settings: Settings,
    notes: list[str],
) -> HierarchicalFit:
    made, working = set_up(family, design, y, choices, notes)
    prior, held, many = made.model.prior, working.held, len(y) > MANY_ROWS
    summit, built = Summit.of(made.normal, prior, settings), working.likelihood.build()
    recipe = Recipe(
        trajectories(working.likelihood, prior, summit.mode.root, summit.walls, built.dim),
        prior.names,
        "Hamiltonian Monte Carlo",
        burnin=200 if many else 300,
        length=600 if many else 1000,
    )
    recipe = doubting_walls(recipe, prior)
    # Given the rows' own errors too, effects could not be drawn afresh at a fair price.
    if store_effects or family.overdispersed:
        recipe = made.storing(recipe, held)
    given = settings.starts(recipe.names)
    effects = given[:, len(prior.names) :].reshape(len(given), -1, len(held))[..., held]
    starts = zip(summit.starts(given, settings), effects, strict=True)
    return made.fit(title, recipe, [position(built, *at, settings.rng) for at in starts], settings)


def set_up(
    family: GroupedCountFamily,
    design: Design,
    y: Array,
    choices: Choices,
    notes: Sequence[str] = (),
) -> tuple[SetUp, Working]:
    rows = design.rows
    totals, sizes = rows.weights * y, rows.weights * family.trials(rows)
    if not sizes.any():
        raise InputError("Every row has 0 trials, so there is nothing to fit.")
    covariance = covariance_prior(design, choices, 1.0)
    level = family.guess(totals.sum(), sizes.sum()) - np.average(rows.offset, weights=sizes)
    variance = half_t_variance(1.0) if family.overdispersed else None
    prior, more = parameter_prior(design, choices, sizes, float(level), 1.0, variance)
    notes, copies = [*notes, *more], None
    if family.overdispersed:
        _require_proper_dispersion(prior)
        copies, present = _copies(rows.weights), rows.weights > 0
        totals, sizes = y * present, family.trials(rows) * present
        if family.logistic and sizes.max() == 1:
            notes.append("Outcomes of 0 and 1 say next to nothing about sigma2; its prior decides.")
    groups = Groups.of(rows, covariance.effect_basis, copies)
    if family.logistic and groups.sums(sizes[groups.order]).max() == 1:
        notes.append("One outcome in each group says next to nothing about VCV; its prior decides.")
    x, offset, totals, sizes = (v[groups.order] for v in (rows.x, rows.offset, totals, sizes))
    place = standardise(
        triangle(x, family.guess(totals, sizes) - offset, sizes), sizes.sum(), prior
    )
    signs = np.where(sizes > 0, family.signs(totals, sizes), np.nan)
    counts = Counts(place.basis.T @ x.T, x @ place.shift + offset, totals, sizes, signs)
    if len(prior.spring[0]) < prior.coefficients:
        require_overlap(x, signs, place.basis, prior, family.separation)
        _require_mixed_groups(int((~counts.extreme(groups)).sum()), prior, covariance)
    del x
    model = NormalModel(prior, covariance, place)
    working = working_model(family, model, groups, counts)
    return SetUp(design, y, family, model, groups, working.normal, notes), working


def trajectories(
    likelihood: Blueprint[GroupedCounts], prior: Prior, root: Array, walls: Array, dim: int
) -> Blueprint[Hamiltonian]:
    """`root` and `walls` are the working model's, which has the first of the `dim` coordinates."""
    rest = dim - len(root)
    return Blueprint(
        Hamiltonian,
        target=Blueprint(Posterior, likelihood=likelihood, prior=prior.density),
        metric=Blueprint(Metric, root=root, scales=np.ones(rest)),
        acceptance=0.88,
        walls=np.hstack([walls[:, :-1], np.zeros((len(walls), rest)), walls[:, -1:]]),
    )


def position(likelihood: GroupedCounts, leading: Array, effects: Array, rng: Generator) -> Array:
    """The working model's point, then the `effects` that are not NaN and noise for all else."""
    point = np.append(leading, rng.standard_normal(likelihood.dim - len(leading)))
    if np.isnan(effects).all():
        return point
    drawn = likelihood.effects_at(point)
    standard = point[len(leading) :][: drawn.size].reshape(drawn.shape)
    # A group's effects are linear in its own coordinates.
    slopes = []
    for row in standard:
        row += 1
        slopes.append(likelihood.effects_at(point) - drawn)
        row -= 1
    wanted = np.nan_to_num(effects - drawn)
    standard += np.linalg.solve(np.transpose(slopes), wanted.T[..., None])[..., 0].T
    return point


def _copies(weights: Array) -> Array:
    if (weights % 1).any() or weights.sum() > max(MOST_COPIES, len(weights)):
        raise InputError(
            "With overdispersion, a row of weight w becomes w rows with errors of their own, so "
            f"the weights must be whole numbers that sum to at most {MOST_COPIES:,}."
        )
    return weights.astype(int).clip(1)


def _require_proper_dispersion(prior: Prior) -> None:
    if np.isnan(prior.marginals["sigma2"].log_constant):
        raise InputError(
            "The counts cannot rule out a sigma2 of 0, so its prior must be proper. Give c0 and d0 "
            "above 0, or neither."
        )


def _require_mixed_groups(mixed: int, prior: Prior, covariance: CovariancePrior) -> None:
    """Refuse if flat coefficients and the groups' sd can grow together without limit.

    Each flat coefficient adds a power of the sd to its density. The prior takes some away, and so
    does each group whose outcomes do not all pull one way.
    """
    flat = prior.coefficients - len(prior.spring[0])
    if prior.function is None and flat >= mixed + covariance.df - len(covariance.effect_basis) + 1:
        raise InputError(
            f"In all but {mixed} of the groups every outcome is at the same extreme, so the "
            "posterior is improper under a flat prior. Leave B0 at its default, which is proper."
        )
