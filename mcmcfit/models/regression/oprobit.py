"""Ordered probit regression."""

from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import scipy

from mcmcfit._engine.machine import one_blas_thread
from mcmcfit._engine.settings import Options, Settings
from mcmcfit._inputs import responses
from mcmcfit._inputs.design import Rows, build_design
from mcmcfit._inputs.priors import ByName, PriorChoice, regression_prior, weak_normal
from mcmcfit._kernels import special
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.oprobit import OrderedProbit
from mcmcfit._types import Array, Generator
from mcmcfit.models.regression._categories import weighted_counts
from mcmcfit.models.regression._coordinates import standardise, triangle
from mcmcfit.models.regression._cutpoints import (
    WEAK_CUTPOINT,
    OrderedPrior,
    cutpoints_within,
    require_held_cutpoints,
    require_mixed_categories,
)
from mcmcfit.models.regression._fitting import fit, plan
from mcmcfit.models.regression._panels import pack
from mcmcfit.models.regression.probit import ProbitFamily
from mcmcfit.results.family import Family, truncated_normal
from mcmcfit.results.regression import RegressionFit

# With more rows than this in every category, the gaps between cutpoints are far from 0.
WELL_FILLED = 150


@dataclass(frozen=True)
class OrderedFamily(Family):
    """The category in which N(eta, 1) falls. The means are the categories' probabilities."""

    labels: tuple[str, ...]

    @property
    def categories(self) -> tuple[str, ...]:
        return self.labels

    def _cuts(self, parameters: Array) -> Array:
        cuts = np.zeros((len(parameters), len(self.labels) + 1))
        cuts[:, 0], cuts[:, -1] = -np.inf, np.inf
        cuts[:, 2:-1] = parameters[:, parameters.shape[1] - len(self.labels) + 2 :]
        return cuts

    def mean(self, eta: Array, parameters: Array, rows: Rows) -> Array:
        return special.ordered_chances(eta, self._cuts(parameters)[:, 1:-1])

    def slope(self, eta: Array, parameters: Array, rows: Rows) -> Array:
        return special.ordered_slopes(eta, self._cuts(parameters)[:, 1:-1])

    def simulate(self, eta: Array, parameters: Array, rows: Rows, rng: Generator) -> Array:
        latent, codes = eta + rng.standard_normal(eta.shape), np.zeros(eta.shape)
        for cut in self._cuts(parameters).T[1:-1]:
            codes += latent > cut[:, None]
        return codes

    def _bounds(self, eta: Array, parameters: Array, rows: Rows) -> tuple[Array, Array]:
        assert rows.y is not None
        cuts, codes = self._cuts(parameters), rows.y.astype(int)
        return cuts[:, codes] - eta, cuts[:, codes + 1] - eta

    def latent_residuals(self, eta: Array, parameters: Array, rows: Rows, rng: Generator) -> Array:
        return truncated_normal(*self._bounds(eta, parameters, rows), rng)

    def log_density(self, eta: Array, parameters: Array, rows: Rows) -> Array:
        return special.log_normal_mass(*self._bounds(eta, parameters, rows))


@one_blas_thread()
def oprobit(
    formula: str,
    data: Any,
    *,
    offset: Any = None,
    weights: Any = None,
    b0: ByName = 0,
    B0: ByName = 0,
    prior: PriorChoice = None,
    **options: Unpack[Options],
) -> RegressionFit:
    """Ordered probit regression: P(y <= c) = Phi(gamma[c] - x'beta), with gamma[1] = 0.

    The response is numbers or an ordered Categorical, and its categories are those that occur.
    The cutpoints `gamma[2]`, `gamma[3]`, ... are in order, and otherwise flat unless `prior` names
    them. The arguments are those of `regress`.
    """
    settings = Settings(**options)
    design = build_design(formula, data, offset=offset, weights=weights)
    rows, (y, labels) = design.rows, responses.ordered_categories(design.response)
    counts = weighted_counts(y, labels, rows.weights, design.response.name)
    # The cutpoints, and each category's median, if the latent response were standard normal.
    cuts = scipy.special.ndtri(counts.cumsum()[:-1] / counts.sum())
    scores = scipy.special.ndtri((counts.cumsum() - counts / 2) / counts.sum()) - cuts[0]
    level = -cuts[0] - np.average(rows.offset, weights=rows.weights)

    names = [f"gamma[{c}]" for c in range(2, len(labels))]
    belief = regression_prior(
        design.names,
        b0,
        B0,
        prior,
        lambda: weak_normal(rows.x, rows.weights, unit=ProbitFamily.unit, level=level),
        dict.fromkeys(names, WEAK_CUTPOINT if isinstance(prior, str) else None),
    )
    belief = OrderedPrior(**vars(belief))
    place = standardise(
        triangle(rows.x, scores[y] - rows.offset, rows.weights), counts.sum(), belief
    )
    eta = rows.x @ place.shift + rows.offset
    likelihood = Blueprint(
        OrderedProbit,
        panels=pack(rows.x, place.basis, eta, rows.weights, response=y),
        shift=place.shift,
        basis=place.basis,
        gaps=np.diff(cutpoints_within(belief, cuts[1:] - cuts[0]), prepend=0),
        straight=belief.bounds_a_cutpoint or counts.min() > WELL_FILLED,
    )
    require_held_cutpoints(rows, y, place.basis, belief)
    planned = plan(
        likelihood,
        belief,
        rows.weights,
        settings,
        lambda: require_mixed_categories(rows, y, place.basis, belief),
    )
    divisions = zip(["0", *names], labels, labels[1:], strict=False)
    notes = [f"Cutpoints: {'; '.join(f'{c} divides {a!r} from {b!r}' for c, a, b in divisions)}."]
    family = OrderedFamily(labels)
    return fit("Ordered probit regression", design, y, family, belief, planned, settings, notes)
