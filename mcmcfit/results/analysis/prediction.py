"""Quantities that have a value for each draw and row."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mcmcfit._errors import InputError, choice
from mcmcfit._inputs.design import Rows
from mcmcfit._types import Array, Generator
from mcmcfit.results.analysis.blocks import (
    BLOCK_CELLS,
    distinct,
    in_parallel,
    pick,
    require_room,
    spans,
    streams,
)
from mcmcfit.results.analysis.intervals import describe, headings
from mcmcfit.results.analysis.projections import describe_by_projection
from mcmcfit.results.family import Family

if TYPE_CHECKING:
    from mcmcfit.results.regression import RegressionFit

# From the linear predictor, the parameters, some rows, and a maker of random numbers.
Quantity = Callable[[Array, Array, Rows, Callable[[], Generator]], Array]


def simulated(family: Family, eta: Array, parameters: Array, rows: Rows, rng: Generator) -> Array:
    try:
        return family.simulate(eta, parameters, rows, rng)
    except InputError:
        raise
    except ValueError as error:  # NumPy's counts end near 9e18
        raise InputError(
            f"No response can be simulated where the linear predictor reaches {eta.max():.3g}. "
            "Check the units of the predictors, and that any offset is on the link's scale."
        ) from error


def predictor(fit: "RegressionFit", kind: str) -> Quantity:
    family = fit._family
    kinds: dict[str, Quantity] = {
        "mean": lambda eta, theta, rows, rng: family.mean(eta, theta, rows),
        "link": lambda eta, theta, rows, rng: eta,
        "response": lambda eta, theta, rows, rng: simulated(family, eta, theta, rows, rng()),
    }
    return kinds[choice("kind", kind, kinds)]


def residual(fit: "RegressionFit", kind: str) -> Quantity:
    family = fit._family

    def plain(eta: Array, theta: Array, rows: Rows, rng: Any) -> Array:
        assert rows.y is not None
        mean = family.mean(eta, theta, rows)
        if family.categories:
            return (rows.y[:, None] == np.arange(len(family.categories))) - mean
        trials = rows.columns["trials"].to_numpy(float) if "trials" in rows.columns else 1
        return rows.y - trials * mean

    def latent(eta: Array, theta: Array, rows: Rows, rng: Any) -> Array:
        return family.latent_residuals(eta, theta, rows, rng())

    return plain if choice("kind", kind, ["response", "latent"]) == "response" else latent


def weighted_log_density(fit: "RegressionFit") -> Quantity:
    def quantity(eta: Array, theta: Array, rows: Rows, rng: Any) -> Array:
        values = fit._family.log_density(eta, theta, rows)
        if (rows.weights == 1).all():
            return values
        return np.where(rows.weights > 0, rows.weights * values, 0.0)

    return quantity


class Blockwise:
    """A quantity at some draws, for one span of the rows at a time."""

    def __init__(
        self, fit: "RegressionFit", quantity: Quantity, rows: Rows, picked: Array, seed: Any = 0
    ) -> None:
        self.fit, self.quantity, self.rows, self.picked = fit, quantity, rows, picked
        self._parameters, self._stream = fit._parameters(picked), streams(seed)
        across = len(picked) * max(len(fit._family.categories), 1)
        # With fewer than 16 rows, reading the draws would cost more than using them.
        self.spans = spans(len(rows.x), across, max(BLOCK_CELLS, 16 * across))

    def __call__(self, span: slice) -> Array:
        rows = self.rows[span]
        eta = self.fit._link(self.picked, rows)
        return self.quantity(eta, self._parameters, rows, lambda: self._stream(span.start))

    def summarise(self, function: Callable[[Array], Array]) -> Array:
        """The rows of `function(block)` for every block."""
        return np.concatenate(list(in_parallel(lambda span: function(self(span)), self.spans)))

    def array(self, kept: Array | None = None, otherwise: str = "") -> Array:
        """By chain, draw and row, with NaN in the rows that were not `kept`."""
        places = np.arange(len(self.rows.x)) if kept is None else np.flatnonzero(kept)
        count = len(places) if kept is None else len(kept)
        with np.errstate(all="ignore"):
            further = self(slice(0, 1)).shape[2:]
        require_room(len(self.picked), count * int(np.prod(further)), otherwise)
        # Each row's draws lie together, so that a block is written in one piece.
        result = np.empty((count, len(self.picked), *further))
        if kept is not None:
            result[~kept] = np.nan

        def fill(span: slice) -> None:
            result[places[span]] = self(span).swapaxes(0, 1)

        list(in_parallel(fill, self.spans))
        chains = len(self.fit.draws)
        return np.moveaxis(
            result.reshape(count, chains, len(self.picked) // chains, *further), 0, 2
        )


def predict(fit: "RegressionFit", newdata: Any, kind: str, draws: int | None, seed: Any) -> Array:
    quantity, picked = predictor(fit, kind), pick(fit.draws.shape, draws)
    rows, _, kept = fit._rows_of(newdata, kind)
    otherwise = ", or use predict_frame, which keeps only each row's summary"
    return Blockwise(fit, quantity, rows, picked, seed).array(kept, otherwise)


def _follows_eta(fit: "RegressionFit", quantity: Quantity, kind: str) -> bool:
    """Whether the prediction is a function of x times the coefficients, and of no other draw."""
    if kind == "response" or not fit._has_plain_link or not fit._family.additive:
        return False
    unknown = np.full((1, len(fit.names)), np.nan)
    value = quantity(np.zeros((1, 1)), unknown, fit._rows[:1], np.random.default_rng)
    return value.ndim == 2 and bool(np.isfinite(value).all())


def predict_frame(
    fit: "RegressionFit", newdata: Any, kind: str, level: float, draws: int | None, seed: Any
) -> pd.DataFrame:
    quantity, picked, columns = predictor(fit, kind), pick(fit.draws.shape, draws), headings(level)
    categories = fit._family.categories
    if categories and kind == "response":
        raise InputError(
            'Simulated categories have no mean. Use kind="mean" for their probabilities, or '
            'predict(kind="response") for the draws.'
        )
    rows, index, kept = fit._rows_of(newdata, kind)
    which: Any = slice(None)
    if kind != "response":
        rows, which = distinct(replace(rows, y=None))

    def in_full(rows: Rows) -> Array:
        return Blockwise(fit, quantity, rows, picked, seed).summarise(lambda b: describe(b, level))

    if _follows_eta(fit, quantity, kind):
        theta = fit._parameters(picked)
        parts = describe_by_projection(
            lambda eta, part: quantity(eta, theta[:1], part, np.random.default_rng),
            theta[:, : rows.x.shape[1]],
            rows,
            level,
        )
        left = np.flatnonzero(np.isnan(parts).any(1))
        parts[left] = in_full(rows[left])
    else:
        parts = in_full(rows)
    table = np.full((len(index), *parts.shape[1:]), np.nan)
    table[kept] = parts[which]
    if table.ndim == 2:
        return pd.DataFrame(table, index, columns)
    both = pd.MultiIndex.from_product([columns, categories], names=[None, "category"])
    return pd.DataFrame(table.swapaxes(1, 2).reshape(len(index), len(both)), index, both)
