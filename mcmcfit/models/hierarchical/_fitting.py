"""From a grouped likelihood and its priors to a fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mcmcfit._engine.modes import Mode, clearances
from mcmcfit._engine.planning import overdispersed
from mcmcfit._engine.run import Recipe
from mcmcfit._engine.settings import Settings
from mcmcfit._errors import InputError
from mcmcfit._inputs.design import Design
from mcmcfit._inputs.priors import Prior
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.grouped import Grouped
from mcmcfit._kernels.posterior import Posterior
from mcmcfit._kernels.with_effects import WithEffects
from mcmcfit._types import Array
from mcmcfit.models.hierarchical._effects import effect_sampler
from mcmcfit.models.hierarchical._groups import Groups
from mcmcfit.models.hierarchical._normal_model import NormalModel
from mcmcfit.models.hierarchical.fit import HierarchicalFit
from mcmcfit.models.regression._edges import climb_within_edges
from mcmcfit.models.regression._parts import find_parts
from mcmcfit.models.regression._starts import first_point, walls_of
from mcmcfit.results.family import Family


@dataclass(frozen=True)
class Summit:
    """A normal model's posterior, with its walls and its mode."""

    posterior: Blueprint[Posterior]
    walls: Array
    mode: Mode
    prior: Prior

    @classmethod
    def of(cls, likelihood: Blueprint[Grouped], prior: Prior, settings: Settings) -> "Summit":
        posterior = Blueprint(Posterior, likelihood=likelihood, prior=prior.density)
        target = posterior.build()
        walls, point = walls_of(target, prior), np.zeros(target.dim)
        with np.errstate(all="ignore"):
            if (clearances(walls, point) <= 1e-9).any() or target.log_density(point)[0] == -np.inf:
                point = first_point(target, prior, walls, settings)
            mode, walls = climb_within_edges(target, prior, point, walls, settings.rng, 1e-3)
        if find_parts(posterior, prior, mode, settings.rng):
            raise InputError(
                "The prior splits the posterior into separate parts or leaves a hole in it, which "
                "a hierarchical model's sampler may not cross. Give a prior with one peak, whose "
                "constraints are signs, orders or another convex region, and fit each part alone."
            )
        return cls(posterior, walls, mode, prior)

    def starts(self, given: Array, settings: Settings) -> list[Array]:
        """Overdispersed points; where the user gave some values, the mode supplies the others."""
        target, size, points = self.posterior.build(), self.prior.coefficients, []
        terms = int(np.sqrt(target.width - size - ("sigma2" in self.prior.marginals)))
        for values in given[:, : target.width].copy():
            point = overdispersed(target, self.mode, self.walls, settings.rng)
            if not np.isnan(values).all():
                matrix = values[size : size + terms**2].reshape(terms, terms)
                matrix[:] = np.where(np.isnan(matrix), matrix.T, matrix)
                usual = target.parameters(self.mode.point)[0]
                usual[size : size + terms**2] *= np.eye(terms).ravel()
                with np.errstate(all="ignore"):
                    point = target.likelihood.point_of(np.where(np.isnan(values), usual, values))
                if not (np.isfinite(point).all() and target.log_density(point)[0] > -np.inf):
                    raise InputError(
                        "The posterior density is 0 at start. Keep it within the prior's range, "
                        "with VCV positive definite and any sigma2 above 0."
                    )
            points.append(point)
        return points


@dataclass(frozen=True)
class SetUp:
    """`y` is the response as `family` codes it. For counts, `normal` is the working model."""

    design: Design
    y: Array
    family: Family
    model: NormalModel
    groups: Groups
    normal: Blueprint[Grouped]
    notes: list[str]

    def storing(self, recipe: Recipe, held: Array) -> Recipe:
        """With the effects after its own parameters; its position has those of groups `held`."""
        terms, labels = self.design.matrix_names["random"], self.groups.labels.astype(str).tolist()
        sampler = None
        if not held.all():
            sampler = effect_sampler(self.family, self.groups, self.design.rows, self.y)
        kernel = Blueprint(
            WithEffects, kernel=recipe.kernel, terms=len(terms), held=held, sampler=sampler
        )
        names = tuple(f"b[{term}, {label}]" for term in terms for label in labels)
        return replace(recipe, kernel=kernel, names=recipe.names + names)

    def fit(
        self, title: str, recipe: Recipe, positions: Sequence[Array], settings: Settings
    ) -> HierarchicalFit:
        design, prior, sizes = self.design, self.model.prior, self.groups.sizes
        terms = design.matrix_names["random"]
        span = " to ".join(f"{size:,}" for size in sorted({sizes.min(), sizes.max()}))
        grouping = (
            f"Effects of {', '.join(terms)} vary over the {len(sizes):,} groups of "
            f"{design.rows.columns['group'].name}, which have {span} row{'s' * (span != '1')}."
        )
        info = {
            "model": title,
            **design.info,
            "groups": len(sizes),
            "priors": [*prior.texts, self.model.covariance.text],
            "notes": [grouping, *self.notes],
        }
        return HierarchicalFit._sample(
            replace(recipe, serial=prior.function is not None),
            [{"position": position} for position in positions],
            settings,
            info,
            family=self.family,
            prior=prior,
            formula=design.formula,
            y=self.y,
            terms=terms,
            normal_model=self.normal,
        )
