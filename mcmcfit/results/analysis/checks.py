"""Posterior predictive checks: the observed response against ones simulated from the fit."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from mcmcfit._engine.machine import memory_limit
from mcmcfit._errors import InputError, suggestion
from mcmcfit._inputs.design import Rows
from mcmcfit._types import Array
from mcmcfit.results.analysis.blocks import in_parallel, pick, spans, streams
from mcmcfit.results.analysis.prediction import simulated
from mcmcfit.results.plots import predictions

if TYPE_CHECKING:
    from mcmcfit.results.regression import RegressionFit

STATISTICS: dict[str, Callable[[Array], Any]] = {
    "mean": np.mean,
    "sd": lambda y: np.std(y, ddof=1),
    "min": np.min,
    "median": np.median,
    "max": np.max,
    "zeros": lambda y: np.mean(y == 0),
}


@dataclass(frozen=True, eq=False)
class PredictiveCheck:
    """A statistic of the `observed` response, and of one `replicated` from each of many draws."""

    name: str
    observed: float
    replicated: Array

    @property
    def p_value(self) -> float:
        """The share of replications at or above the observed value."""
        # Equal statistics may differ in their last bits, having been summed in another order.
        return float(np.mean(self.replicated >= self.observed - 1e-13 * abs(self.observed)))

    def plot(self, ax: Any = None) -> Any:
        """A histogram of the replications with the observed value marked, as a figure."""
        return predictions.statistic(self.name, self.observed, self.replicated, self.p_value, ax)

    def __repr__(self) -> str:
        low, high = np.quantile(self.replicated, [0.025, 0.975])
        return (
            f"Predictive check of {self.name}: observed {self.observed:.4g}; 95% of "
            f"{len(self.replicated):,} replications in [{low:.4g}, {high:.4g}]; "
            f"P(replicated >= observed) = {self.p_value:.3f}"
        )


def unweighted(rows: Rows) -> Rows:
    """Each row as often as its weight says."""
    if (rows.weights == 1).all():
        return rows
    if (rows.weights != np.rint(rows.weights)).any():
        raise InputError(
            "A check repeats each row by its weight, so weights must be whole numbers."
        )
    if 32 * rows.weights.sum() * (rows.x.shape[1] + 4) > memory_limit():
        raise InputError(
            f"A check repeats each row by its weight, and {rows.weights.sum():,.0f} rows would not "
            'fit in memory. Compare predict(kind="response") with the response instead.'
        )
    return rows[np.repeat(np.arange(len(rows.x)), rows.weights.astype(int))]


def replications(fit: "RegressionFit", rows: Rows, draws: int | None, seed: Any) -> Iterator[Array]:
    """One simulated response for each chosen draw."""
    picked, stream = pick(fit.draws.shape, draws), streams(seed)

    def simulate(span: slice) -> Array:
        eta, parameters = fit._link(picked[span], rows), fit._parameters(picked[span])
        return simulated(fit._family, eta, parameters, rows, stream(span.start))

    blocks = spans(len(picked), len(rows.x))
    # A few at a time, since whoever reads them may be slower than the threads.
    for batch in spans(len(blocks), max(len(rows.x), 2**16), 2**22):
        for block in list(in_parallel(simulate, blocks[batch])):
            yield from block


def predictive_check(
    fit: "RegressionFit", statistic: Any, draws: int | None, seed: Any
) -> PredictiveCheck:
    function = STATISTICS.get(statistic) if isinstance(statistic, str) else statistic
    if not callable(function):
        raise InputError(
            f"statistic must be a function of the response, or a name, not {statistic!r}. "
            f"{suggestion(statistic, STATISTICS)}"
        )
    name = statistic if isinstance(statistic, str) else getattr(function, "__name__", "<lambda>")

    def measure(y: Array) -> float:
        value = np.asarray(function(y))
        if value.size != 1 or value.dtype.kind not in "fiub" or not np.isfinite(value):
            raise InputError(f"The statistic must return one finite number, not {value!r:.80}.")
        return float(value.item())

    rows = unweighted(fit._rows)
    observed = measure(np.array(rows.y, float))
    replicated = np.array([measure(y) for y in replications(fit, rows, draws, seed)])
    return PredictiveCheck("the statistic" if name == "<lambda>" else name, observed, replicated)


def plot_predictive(fit: "RegressionFit", draws: int, seed: Any, ax: Any) -> Any:
    rows = unweighted(fit._rows)
    observed, replicated = np.asarray(rows.y, float), replications(fit, rows, draws, seed)
    return predictions.distribution(
        fit._response_name, observed, replicated, fit._family.categories, ax
    )
