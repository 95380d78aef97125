"""A factor model's coordinates, and the names of its parameters."""

from dataclasses import replace
from typing import Any

import numpy as np

from mcmcfit._errors import InputError, listed
from mcmcfit._inputs.constraints import Constraints
from mcmcfit._types import Array
from mcmcfit.models.measurement._identification import identify, most_factors
from mcmcfit.models.measurement.factors._data import FactorData
from mcmcfit.models.measurement.factors._guess import guess
from mcmcfit.models.measurement.factors._prior import FactorPrior
from mcmcfit.models.measurement.factors._standins import StandIns
from mcmcfit.models.measurement.procrustes import procrustes


class FactorModel:
    """Values are a (variable, intercept and loadings) table, variances, then cutpoints' gaps.

    The sampler sees one image of each solution: free rotations are held by a gauge, and free
    reflections by a wall through the origin. Draws are turned back as they are recorded. It also
    sees each ordinal variable in units that keep its extent near 1; `Loadings` says why.
    """

    def __init__(
        self, data: FactorData, prior: FactorPrior, names: tuple[str, ...], factors: int
    ) -> None:
        self.data, self.prior, self.factors = data, prior, factors
        self.variables = [names[j] for j in data.order]
        self.user_order = np.argsort(data.order)
        _require_enough_variables(prior.constraints[:, 1:], factors)
        self.standins = StandIns.of(data)
        rough = guess(data, self.standins, factors)
        self.identification = identify(
            "lambda_constraints",
            prior.constraints[:, 1:],
            rough.table[:, 1:],
            self.variables,
            mean=prior.mean[:, 1:],
            precision=prior.precision[:, 1:],
        )
        self.rough = replace(rough, table=turned(rough.table, self.identification.turn))
        self._lay_out()
        self._fit_extents()
        self._name_columns()

    def _lay_out(self) -> None:
        """Set which values are coordinates, in what order, and how the positive ones are coded."""
        data, prior, count = self.data, self.prior, len(self.variables)
        self.held, each = prior.constraints.fixed, np.arange(count)
        self.cells = self.held.size
        self.owners = np.concatenate([each.repeat(self.factors + 1), each, data.gap_owners])
        if self.held.all() and (data.levels == 2).all():
            raise InputError("lambda_constraints fix every parameter; leave at least one free.")
        free = np.flatnonzero(np.r_[~self.held.ravel(), np.ones(len(self.rough.logs), bool)])
        self.free = free[np.argsort(self.owners[free], kind="stable")]
        self.ungapped = np.flatnonzero(self.free < self.cells + count)  # among the coordinates
        # The prior keeps a variance above about its scale, and the data know it to 1 / sqrt(rows).
        scales = np.r_[prior.variance_scales, np.full(count - data.continuous, 0.1)]
        knees = np.where(data.levels, 5, 1.2) * np.sqrt(scales / data.seen.sum(1))
        self.knees = np.r_[knees, self.standins.gaps / 4]
        self.bends = np.r_[np.maximum(np.log(0.3 / scales) / 2, 1), 1 + 5 / (data.between() + 1)]

    def _fit_extents(self) -> None:
        """Set how ordinal variables are measured, which depends on how strong the factors are."""
        rough, (count, rows) = self.rough, self.data.seen.shape
        # Chance alone gives a factor up to about 3 sqrt(variables / rows) of information.
        information = rough.least_information
        self.weak = information < max(1, 3 * np.sqrt(count / rows))
        self.nearly_normal = not self.weak and (rows >= 150 or information > 20)
        # Otherwise an ordinal variable can come close to a factor, and its loadings then soar.
        self.growth = 1 / (1 + information) if self.nearly_normal else 1.0
        variances, squares = np.exp(rough.logs[:count]), (rough.table[:, 1:] ** 2).sum(1)
        totals = variances + squares
        self.shares = self.standins.shares * np.sqrt(totals / (variances + self.growth * squares))
        self.scaled_guess = self.rescaled(rough.table, rough.logs, totals**-0.5)[0]
        self.axes = self.identification.axes(np.where(self.held, 0, self.scaled_guess)[:, 1:])

    def _name_columns(self) -> None:
        """Set each stored parameter's name, its place among the values, and its shift and scale."""
        prior, continuous = self.prior, self.data.continuous
        columns: dict[str, tuple[Any, ...]] = {}
        for j in self.user_order:
            for k in np.flatnonzero(~prior.hidden[j]):
                fixed = prior.given.values[j, k]
                units = (prior.shift[j, k], prior.units[j, 0]) if np.isnan(fixed) else (fixed, 0)
                columns[f"Lambda[{self.variables[j]}, {k}]"] = (j * (self.factors + 1) + k, *units)
        first_gap = self.cells + len(self.variables)
        for j in self.user_order[self.user_order >= continuous]:
            for level, place in enumerate(first_gap + np.flatnonzero(self.data.gap_owners == j), 2):
                columns[f"gamma[{self.variables[j]}, {level}]"] = (place, 0, 1)
        for j in self.user_order[self.user_order < continuous]:
            columns[f"Psi[{self.variables[j]}]"] = (self.cells + j, 0, prior.units[j, 0] ** 2)
        self.names = tuple(columns)
        shown, self.shift, self.scale = np.array(list(columns.values()), float).T
        self.shown = shown.astype(int)

    def coordinates(self, table: Array, rest: Array | float = 0) -> Array:
        """The part of a table and the other values that the sampler moves."""
        rest = np.broadcast_to(rest, len(self.owners) - self.cells)
        return np.concatenate([table.ravel(), rest])[self.free]

    def coded(self, logs: Array) -> Array:
        """Log variances and log gaps as the sampler has them."""
        return np.sinh((logs - np.log(self.knees)) / self.bends)

    def logs(self, coded: Array) -> Array:
        return self.bends * np.arcsinh(coded) + np.log(self.knees)

    def rescaled(self, table: Array, logs: Array, units: Array) -> tuple[Array, Array]:
        """With the normal variable behind each ordinal one multiplied by its `units`."""
        units = np.where(self.data.levels, units, 1)
        return table * units[:, None], logs + np.log(np.r_[units**2, units[self.data.gap_owners]])

    def extents(self, table: Array, logs: Array) -> Array:
        """The size of each ordinal variable, which the sampler holds near 1."""
        variances, gaps = np.split(np.exp(logs), [len(table)])
        spans = np.bincount(self.data.gap_owners, self.standins.spans * gaps, len(table))
        sds = np.sqrt(variances + self.growth * (table[:, 1:] ** 2).sum(1))
        return np.where(self.data.levels, spans + self.shares * sds, 1)

    def turn_like_guess(self, table: Array) -> Array:
        """The Procrustes turn of a table's loadings towards those of the guess."""
        return procrustes(table[:, 1:], self.rough.table[:, 1:]).R

    def into_gauge(self, table: Array) -> Array:
        """The turn that takes a table to the image of it that the sampler sees."""
        return self.identification.turn_into(table[:, 1:], self.axes)

    def sign_walls(self) -> Array:
        """For the sign constraints that no reflection meets."""
        signs = np.column_stack([self.prior.constraints.signs[:, 0], self.identification.signs])
        direction = self.coordinates(signs)
        zero = self.coordinates(self.prior.shift / self.prior.units)
        signed = np.flatnonzero(direction)
        walls = np.zeros((len(signed), len(self.free) + 1))
        walls[range(len(signed)), signed] = direction[signed]
        walls[:, -1] = (direction * zero)[signed]
        return walls

    def reflections(self) -> tuple[Array, Array]:
        """For each factor that has an exact mirror image, the wall before it, and its loadings."""
        columns = np.eye(self.factors)[self.identification.groups >= 0]
        walls = [np.r_[self.coordinates(with_intercept(self.axes * k)), 0] for k in columns]
        members = [self.coordinates(with_intercept(np.ones_like(self.axes) * k)) for k in columns]
        size = len(self.free)
        return np.reshape(walls, (-1, size + 1)), np.reshape(members, (-1, size))

    def walls(self) -> Array:
        return np.vstack([self.sign_walls(), self.reflections()[0]])

    def mirrors(self, rows: int) -> Array:
        """For each factor with no exact mirror image, the signs that give the nearest thing.

        They are for the parameters, and then for the scores of so many rows.
        """
        loose = self.identification.signs == 0
        flipped = [
            np.r_[self.coordinates(with_intercept(loose & chosen)), chosen.repeat(rows)]
            for chosen in np.eye(self.factors, dtype=bool)[self.identification.groups < 0]
        ]
        return 1 - 2.0 * np.reshape(flipped, (-1, len(self.free) + self.factors * rows))


def with_intercept(loadings: Array) -> Array:
    return np.column_stack([np.zeros(len(loadings), loadings.dtype), loadings])


def turned(table: Array, turn: Array) -> Array:
    return np.column_stack([table[:, 0], table[:, 1:] @ turn])


def _require_enough_variables(constraints: Constraints, factors: int) -> None:
    count = len(constraints.values)
    unknowns = count * factors - max(constraints.fixed.sum(), factors * (factors - 1) // 2)
    correlations = count * (count - 1) // 2
    if unknowns > correlations:
        raise too_many_factors(count, factors)
    lonely = ((constraints.values != 0).sum(0) < 2) & ~np.nan_to_num(constraints.values).any(0)
    if lonely.any():
        raise InputError(
            f"lambda_constraints leave factor {listed(np.flatnonzero(lonely) + 1)} unidentified: "
            "fewer than two variables load on it. Free more loadings, or lower factors."
        )


def too_many_factors(count: int, factors: int) -> InputError:
    most = most_factors(count)
    return InputError(
        f"factors={factors} is more than {count} variables can carry: the model is unidentified, "
        "having more free loadings than there are correlations. "
        + (f"Use at most {most}, add" if most else "Add")
        + " variables, or fix more loadings with lambda_constraints."
    )
