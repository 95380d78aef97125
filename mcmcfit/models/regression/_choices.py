"""The alternatives of a multinomial logit, and the columns that describe each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mcmcfit._errors import InputError, listed, suggestion
from mcmcfit._inputs import responses
from mcmcfit._inputs.design import Rows
from mcmcfit._kernels import special
from mcmcfit._types import Array, Generator
from mcmcfit.models.regression._categories import draw_categories
from mcmcfit.results.family import Family, cells, linear


def label_of(value: Any) -> str:
    """As the response's coder writes it, so that 2, 2.0 and "2" name one alternative."""
    whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value) if whole else value)


def key_of(argument: str, label: str) -> str:
    return f"{argument}[{label!r}]"


def by_alternative(argument: str, given: Any) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        raise InputError(
            f'{argument} must be a dict from alternative to column, such as {{"bus": "bus_column", '
            f'"car": "car_column"}}, not a {type(given).__name__}.'
        )
    return {label_of(label): column for label, column in given.items() if column is not None}


def code_choices(
    response: pd.Series, described: Mapping[str, Mapping[str, Any]]
) -> tuple[Array, tuple[str, ...]]:
    """The alternatives are those chosen, and any other level that an argument describes."""
    y, chosen = responses.categories(response)
    levels = [label_of(level) for level in getattr(response.dtype, "categories", chosen)]
    for argument, columns in described.items():
        for label in columns.keys() - set(levels):
            raise InputError(
                f"{argument} names {label!r}, which is not a value of {response.name!r}. "
                f"{suggestion(label, levels)} An alternative that nobody chose must be a level of "
                "a Categorical response."
            )
    named = set(chosen).union(*described.values())
    if len(named) == len(chosen):
        return y, chosen
    labels = tuple(level for level in levels if level in named)
    return np.array([labels.index(label) for label in chosen])[y], labels


@dataclass(frozen=True)
class Choices:
    """By row and alternative. `values` has a last axis of variables, and is 0 where not `open`."""

    open: Array
    values: Array
    offset: Array


@dataclass(frozen=True)
class MultinomialFamily(Family):
    """The link is (draw, row, alternative), and -inf where one is not available.

    The parameters are one for each of the `variables`, then for each term one for each alternative
    but the baseline.
    """

    labels: tuple[str, ...]
    baseline: int
    variables: tuple[str, ...]

    @property
    def categories(self) -> tuple[str, ...]:
        return self.labels

    @property
    def covariates(self) -> tuple[str, ...]:
        arguments = [key_of("choice_vars", variable) for variable in self.variables]
        return tuple(key_of(argument, label) for argument in arguments for label in self.labels)

    @property
    def others(self) -> list[int]:
        return [j for j in range(len(self.labels)) if j != self.baseline]

    def names(self, terms: Sequence[str]) -> tuple[str, ...]:
        return *self.variables, *(f"{t}[{self.labels[j]}]" for t in terms for j in self.others)

    def choices(self, rows: Rows) -> Choices:
        shape = len(rows.x), len(self.labels)
        is_open, values = np.ones(shape, bool), np.zeros((*shape, len(self.variables)))
        offset = np.zeros(shape)
        offset[:, self.others] = rows.offset[:, None]
        for j, label in enumerate(self.labels):
            if (flags := rows.columns.get(key_of("available", label))) is not None:
                is_open[:, j] = _flags(flags)
            where = is_open[:, j]
            if (column := rows.columns.get(key_of("offset", label))) is not None:
                offset[where, j] += responses.numbers(column[where])
            for m, variable in enumerate(self.variables):
                column = rows.columns[key_of(key_of("choice_vars", variable), label)]
                values[where, j, m] = responses.numbers(column if where.all() else column[where])
        if (empty := ~is_open.any(1)).any():
            raise InputError(
                f"No alternative is available in rows {listed(rows.index[empty], 3)}. Mend "
                "available, or drop those rows."
            )
        return Choices(is_open, values, offset)

    def link(self, parameters: Array, rows: Rows) -> Array:
        choices, shared = self.choices(rows), len(self.variables)
        # The alternatives come first in memory, since NumPy is slow to reduce a short last axis.
        eta = cells(len(parameters), len(rows.x), len(self.labels))
        offsets = np.where(choices.open, choices.offset, -np.inf)
        for j, values in enumerate(choices.values.swapaxes(0, 1)):
            used, x = list(range(shared)), values
            if j != self.baseline:
                used += range(shared + self.others.index(j), parameters.shape[1], len(self.others))
                x = np.hstack([values, rows.x])
            linear(parameters[:, used], x, offsets[:, j], eta[j])
        return np.moveaxis(eta, 0, -1)

    def mean(self, eta: Array, parameters: Array, rows: Rows) -> Array:
        return special.softmax(eta)

    def simulate(self, eta: Array, parameters: Array, rows: Rows, rng: Generator) -> Array:
        return draw_categories(self.mean(eta, parameters, rows), rng)

    def log_density(self, eta: Array, parameters: Array, rows: Rows) -> Array:
        assert rows.y is not None
        return eta[:, np.arange(len(rows.y)), rows.y.astype(int)] - special.log_sum_exp(eta)


def _flags(column: pd.Series) -> Array:
    if column.dtype.kind not in "fiub" or not column.isin([0, 1, False, True]).all():
        raise InputError(
            f"Availability must be True or False, or 1 or 0, but {column.name!r} holds "
            f"{listed(column.unique())}. Recode it."
        )
    return column.to_numpy(bool)
