"""Leave-one-out cross-validation, by Pareto-smoothed importance sampling."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mcmcfit._errors import InputError, listed, warn
from mcmcfit._kernels.pareto import leave_one_out
from mcmcfit._types import Array
from mcmcfit.diagnostics.ranks import mean_ess
from mcmcfit.results.analysis.blocks import distinct, pick
from mcmcfit.results.analysis.intervals import smallest
from mcmcfit.results.analysis.prediction import Blockwise

if TYPE_CHECKING:
    from mcmcfit.results.regression import RegressionFit

LEAST_DRAWS = 100


@dataclass(frozen=True, eq=False)
class Loo:
    """The expected log predictive density `elpd` of new data like the fitted rows.

    `pointwise` has each row's `elpd`, `p_loo`, `pareto_k` and `weight`. A row of weight w counts
    as w rows, of which one is left out. Estimates with `pareto_k` above `good_k` are unreliable.
    """

    pointwise: pd.DataFrame
    good_k: float

    def total(self, values: pd.Series | Array) -> tuple[float, float]:
        """The sum of one value for each row, and its standard error."""
        each, weights = np.asarray(values), self.pointwise["weight"].to_numpy()
        total = float(weights @ each)
        count = weights.sum()
        variance = weights @ (each - total / count) ** 2 / (count - 1) if count > 1 else np.nan
        return total, float(np.sqrt(count * variance))

    @property
    def elpd(self) -> float:
        return self.total(self.pointwise["elpd"])[0]

    # Its name in R's loo and in ArviZ 0.
    elpd_loo = elpd

    @property
    def se(self) -> float:
        return self.total(self.pointwise["elpd"])[1]

    @property
    def p_loo(self) -> float:
        """The effective number of parameters."""
        return self.total(self.pointwise["p_loo"])[0]

    @property
    def pareto_k(self) -> pd.Series:
        return self.pointwise["pareto_k"]

    @property
    def unreliable(self) -> pd.Index:
        """The labels of the rows whose estimates cannot be trusted."""
        return self.pointwise.index[self.pareto_k > self.good_k]

    def __repr__(self) -> str:
        return (
            f"Leave-one-out elpd {self.elpd:.2f} (se {self.se:.2f}), p_loo {self.p_loo:.2f}; "
            f"Pareto k above {self.good_k:.2f} in {len(self.unreliable):,} of "
            f"{len(self.pointwise):,} rows"
        )


def loo(fit: "RegressionFit", draws: int | None, name: str = "") -> Loo:
    """`name` tells the fit from others in a warning."""
    picked, rows, family = pick(fit.draws.shape, draws), fit._rows, fit._family
    if family.no_likelihood:
        raise InputError(family.no_likelihood)
    if len(picked) < LEAST_DRAWS:
        raise InputError(f"loo needs at least {LEAST_DRAWS} draws, but has {len(picked)}.")
    if not rows.weights.all():
        rows = rows[rows.weights > 0]
    parameters = fit._parameters(picked).reshape(len(fit.draws), -1, len(fit.names))
    sizes = np.array([mean_ess(parameters[:, :, j]) for j in range(min(len(fit.names), 100))])
    efficiency = sizes[sizes > 0].mean() / len(picked) if (sizes > 0).any() else 1.0
    tail = math.ceil(min(len(picked) / 5, 3 * math.sqrt(len(picked) / efficiency)))

    def smoothed(block: Array) -> Array:
        logs = np.ascontiguousarray(block.T)
        return leave_one_out(logs, np.ascontiguousarray(next(smallest(logs, tail + 1))))

    once, which = distinct(rows)
    if fit._has_plain_link:  # a family's work on each value of y is then shared within a block
        order = np.argsort(np.asarray(once.y), kind="stable")
        once, which = once[order], order.argsort()[which]
    blocks = Blockwise(
        fit, lambda eta, theta, part, _: family.log_density(eta, theta, part), once, picked
    )
    fitted, elpd, shapes = blocks.summarise(smoothed)[which].T
    table = pd.DataFrame({"elpd": elpd, "p_loo": fitted - elpd, "pareto_k": shapes}, rows.index)
    result = Loo(table.assign(weight=rows.weights), min(1 - 1 / np.log10(len(picked)), 0.7))
    if len(result.unreliable):
        warn(
            f"Leave-one-out estimates{name and f' of model {name}'} are unreliable for rows "
            f"{listed(result.unreliable)} (Pareto k above {result.good_k:.2f}): they move the "
            "posterior too far. Refit without each to score it, or use a more robust model.",
            UserWarning,
        )
    return result
