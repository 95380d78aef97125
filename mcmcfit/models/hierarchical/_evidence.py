"""What the marginal likelihood integrates: the posterior with the groups' effects summed out."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy

from mcmcfit._errors import InputError
from mcmcfit._inputs.design import Rows
from mcmcfit._inputs.priors import Prior
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.group_effects import EffectSampler
from mcmcfit._kernels.grouped import Grouped
from mcmcfit._types import Array
from mcmcfit.models.hierarchical._families import GroupedCountFamily
from mcmcfit.results.analysis.blocks import in_parallel, spans
from mcmcfit.results.analysis.evidence import Joint

MOST_DRAWS = 1000  # from each chain
# The most Gauss-Hermite nodes along each random term, by the number of terms.
MOST_NODES = {1: 64, 2: 16, 3: 8}
# Fewer are used if their error in the log likelihood varies this little; its mean is taken off.
TOLERANCE = 0.01


def joint(
    model: Blueprint[Grouped],
    prior: Prior,
    draws: Array,
    log_likelihood: Callable[[Array], Array] | None,
) -> Joint:
    """On the normal `model`'s coordinates. Any `log_likelihood` of the parameters replaces its."""
    entries = len(model.arguments["effect_basis"]) ** 2
    size, built, density = prior.coefficients, model.build(), prior.density.build()
    others = replace(prior, names=prior.names[:size] + prior.names[size + entries :])
    constant = others.log_constant + _covariance_constant(model)
    if np.isnan(constant):
        raise InputError(
            "A marginal likelihood needs proper priors of known form. Leave B0, c0 and d0 at their "
            "defaults, or give each a value above 0."
        )
    constant += np.linalg.slogdet(model.arguments["basis"])[1]
    if log_likelihood is None:
        constant += np.log(2) - model.arguments["count"] / 2 * np.log(2 * np.pi)

    def log_density(points: Array) -> Array:
        points, parameters = np.ascontiguousarray(points), built.parameters(points)
        covariance, jacobian = np.transpose([built.log_prior(point) for point in points])
        logs = constant + jacobian + density.log_density(parameters)
        if log_likelihood is None:
            return logs + built.log_density(points)
        return logs + covariance + log_likelihood(parameters)

    thinned = draws[:, :: -(-draws.shape[1] // MOST_DRAWS), : built.width]
    points = np.apply_along_axis(built.point_of, 2, thinned)
    return Joint(log_density, points, np.full(built.dim, -np.inf), np.full(built.dim, np.inf))


def _covariance_constant(model: Blueprint[Grouped]) -> float:
    """What makes the kernel's prior on the covariance's coordinates integrate to 1."""
    df, scale = model.arguments["df"], model.arguments["scale"]
    terms = len(model.arguments["effect_basis"])
    shared = terms * np.log(2) - scipy.special.multigammaln(df / 2, terms)
    if scale is not None:
        return float(shared + df / 2 * np.linalg.slogdet(scale / 2)[1])
    gammas = scipy.special.gammaln((df + 1) / 2) - scipy.special.gammaln(0.5)
    return float(shared + terms * (df / 2 * np.log(df - terms + 1) + gammas))


def count_likelihood(
    family: GroupedCountFamily, rows: Rows, sampler: Blueprint[EffectSampler], draws: Array
) -> Callable[[Array], Array]:
    """By adaptive Gauss-Hermite quadrature in each group, with the nodes that some `draws` need."""
    terms = rows.matrices["random"].shape[1]
    if family.overdispersed or terms not in MOST_NODES:
        raise InputError(
            f"With overdispersion, or more than {max(MOST_NODES)} random terms, the effects cannot "
            "be integrated out for a marginal likelihood. Use mf.compare instead."
        )
    constant = float(rows.weights @ family.log_constants(rows))

    def log_likelihood(parameters: Array, rule: Array) -> Array:
        # A block fills the kernel's lanes, unless that would keep Ctrl-C waiting.
        cells = len(rows.x) * len(rule)
        blocks = spans(len(parameters), cells, max(min(64 * cells, 1 << 27), 8 * cells, 1 << 22))
        parts = in_parallel(lambda at: sampler.build().log_likelihood(parameters[at], rule), blocks)
        return np.concatenate(list(parts)) + constant

    sample, most = draws[:: -(-len(draws) // 24)].copy(), MOST_NODES[terms]
    best = log_likelihood(sample, _rule(most, terms))
    for nodes in (4, 5, 6, 8, 12, 16, 32, 64):
        rule = _rule(nodes, terms)
        errors = log_likelihood(sample, rule) - best
        if nodes == most or errors.std() < TOLERANCE:
            break
    return lambda parameters: log_likelihood(parameters, rule) - errors.mean()


def _rule(count: int, terms: int) -> Array:
    """A grid of `count` nodes a side as `EffectSampler` takes it."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(count)
    logs = np.log(weights / np.sqrt(2 * np.pi)) + nodes**2 / 2
    grid = np.indices([count] * terms).reshape(terms, -1).T
    return np.column_stack([nodes[grid], logs[grid].sum(1)]).copy()
