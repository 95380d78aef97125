"""The part of a prior that only Python can evaluate."""

import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mcmcfit._errors import InputError
from mcmcfit._types import Array


@dataclass(frozen=True)
class PriorFunction:
    """The user's `function` of the coefficients, and uncompiled distributions by position.

    `steps` holds a small change for each coefficient.
    """

    function: Callable[[Array], float] | None
    distributions: tuple[tuple[int, Any], ...]
    steps: Array

    def log_densities(self, parameters: Array) -> Array:
        total = np.zeros(len(parameters))
        with np.errstate(divide="ignore", over="ignore"):
            if self.function is not None:
                rows = parameters[:, : len(self.steps)].copy()
                sane = np.isfinite(rows.sum(1))  # unless a trajectory ran away
                total += [
                    self._call(row) if ok else -np.inf for row, ok in zip(rows, sane, strict=True)
                ]
            for index, distribution in self.distributions:
                total += distribution.logpdf(parameters[:, index])
        return total

    def _call(self, coefficients: Array) -> float:
        assert self.function is not None
        try:
            value: Any = self.function(coefficients)
        except Exception as error:
            error.add_note(f"Raised by the prior at the coefficients {coefficients}.")
            raise
        if isinstance(value, float) and value < np.inf:
            return value
        if isinstance(value, np.ndarray) and value.size == 1:
            value = value.item()
        if not isinstance(value, numbers.Real) or isinstance(value, bool) or not value < np.inf:
            raise InputError(
                f"The prior returned {value!r} at the coefficients {coefficients}. It must return "
                "one number, the log density summed over coefficients, or -inf outside its support."
            )
        return float(value)

    def slopes(self, parameters: Array) -> Array:
        """Central differences, taken as 0 beside an edge of the support."""
        further = 1e-3 * abs(parameters[len(self.steps) :]) + 1e-300
        steps = np.concatenate([self.steps, further])
        shifts = np.concatenate([np.diag(steps), -np.diag(steps)])
        above, below = self.log_densities(parameters + shifts).reshape(2, -1)
        both = np.isfinite(above + below)
        return np.subtract(above, below, np.zeros(len(steps)), where=both) / (2 * steps)
