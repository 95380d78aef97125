"""Marginal effects, and the predicted mean along one variable: averages over the fitted rows."""

import itertools
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mcmcfit._engine.machine import one_blas_thread
from mcmcfit._errors import InputError, listed
from mcmcfit._inputs.arguments import number
from mcmcfit._inputs.scenarios import Scenarios
from mcmcfit._types import Array
from mcmcfit.results.analysis.averages import Averager, difference
from mcmcfit.results.analysis.blocks import pick
from mcmcfit.results.analysis.intervals import describe, headings

if TYPE_CHECKING:
    from mcmcfit.results.regression import RegressionFit

Results = list[tuple[tuple[Any, ...], Array]]


class Effects:
    """The tables of `marginal_effects` and `predict_along`."""

    @one_blas_thread()
    def __init__(
        self, fit: "RegressionFit", at: Any, level: float, draws: int | None, tolerance: float
    ) -> None:
        self.fit, self.level, self.columns = fit, level, headings(level)
        self.scenarios = Scenarios(fit._formula, fit._rows.weights, fit._covariates)
        self.fixed, self.grid = self.scenarios.settings(at)
        tolerance = number("tolerance", tolerance, least=0)
        self.averager = Averager(fit, pick(fit.draws.shape, draws), tolerance)

    @one_blas_thread()
    def marginal(self, variables: Any) -> pd.DataFrame:
        chosen = self.scenarios.chosen(variables)
        results = [
            ((label, *point), effect)
            for point, at in self._points(self.grid)
            for label, effect in self._effects(chosen, at)
        ]
        if not results:
            raise InputError(
                f"{listed(chosen)} holds dates, which have no effect per unit. Use predict_along."
            )
        place = {label: j for j, label in enumerate(dict.fromkeys(key[0] for key, _ in results))}
        results.sort(key=lambda result: place[result[0][0]])
        return self._frame(results, ["variable", *self.grid])

    @one_blas_thread()
    def along(self, variable: str, by: str | None) -> pd.DataFrame:
        if not isinstance(variable, str) or not isinstance(by, str | None) or by == variable:
            raise InputError("Give the name of one variable, and as by= that of another or None.")
        grid, averager = dict(self.grid), self.averager
        for name in self.scenarios.chosen([variable] if by is None else [by, variable]):
            if name in self.fixed:
                grid[name] = [self.fixed[name]]
            elif name not in grid:
                grid[name] = self.scenarios.typical(name, few=name == by)
        grid[variable] = grid.pop(variable)
        results = [
            (point, averager.draws(averager.mean(self.scenarios.rows(at))))
            for point, at in self._points(grid)
        ]
        return self._frame(results, list(grid))

    def _points(self, grid: Mapping[str, Any]) -> Iterator[tuple[tuple[Any, ...], dict[str, Any]]]:
        """Each point of the grid, and all that is set there."""
        for point in itertools.product(*grid.values()):
            yield point, self.fixed | dict(zip(grid, point, strict=True))

    def _effects(self, variables: list[str], at: Mapping[str, Any]) -> Iterator[tuple[str, Array]]:
        scenarios, averager = self.scenarios, self.averager
        smooth = [name for name in variables if scenarios.is_continuous(name)]
        base = scenarios.rows(at) if at else self.fit._rows
        slopes = averager.derivatives(base, ((name, scenarios.step(name, at)) for name in smooth))
        seen = set()
        for name in variables:
            if name in smooth:
                yield name, slopes[name]
            for label, levels in scenarios.contrasts(name, at).items():
                if label not in seen:
                    seen.add(label)
                    reference = averager.mean(next(levels)[1])
                    for row, rows in levels:
                        yield row, averager.draws(difference(averager.mean(rows), reference))

    def _frame(self, results: Results, names: list[str]) -> pd.DataFrame:
        """A row for each key, and for each category if there are any."""
        keys = [key for key, _ in results]
        if categories := self.fit.categories:
            keys, names = [(*key, c) for key in keys for c in categories], [*names, "category"]
        values = np.reshape([describe(draws, self.level) for _, draws in results], (-1, 4))
        index = pd.MultiIndex.from_tuples(keys, names=names)
        table = pd.DataFrame(
            values, index if len(names) > 1 else index.get_level_values(0), self.columns
        )
        table.attrs["approximation_error"] = self.averager.error
        table.columns.name = "approximate" if self.averager.error else None
        return table
