"""What Laplace's method and quadrature both return."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from mcmcfit._engine.machine import one_blas_thread
from mcmcfit._errors import InputError, suggestion
from mcmcfit._inputs.arguments import finite_array
from mcmcfit._types import Array
from mcmcfit.generic._problem import Problem


class Approximation:
    """A posterior's moments, marginal densities and normalising constant, without sampling.

    Attributes
    ----------
    names
        The parameters.
    log_evidence
        The log of the density's integral: the log marginal likelihood, if `fun` has every constant.
    covariance
        A labelled frame.
    """

    def __init__(self, problem: Problem, log_evidence: float, covariance: Array) -> None:
        self._problem = problem
        self.names = problem.names
        self.log_evidence = log_evidence
        self.covariance = pd.DataFrame(covariance, list(self.names), list(self.names))

    def _moments(self) -> Array:
        """(parameter, 2): each mean and standard deviation."""
        raise NotImplementedError

    def _grid(self, j: int) -> Array:
        """Values that cover parameter j's mass."""
        raise NotImplementedError

    def _marginal(self, j: int, grid: Array) -> Array:
        raise NotImplementedError

    def _heading(self) -> str:
        raise NotImplementedError

    def expect(self, g: Callable[[Array], Any]) -> Any:
        """The posterior mean of `g(theta)`."""
        raise NotImplementedError

    @functools.cached_property
    @one_blas_thread()
    def _summary(self) -> pd.DataFrame:
        with np.errstate(all="ignore"):
            return pd.DataFrame(self._moments(), list(self.names), ["mean", "sd"])

    def summary(self) -> pd.DataFrame:
        """Each parameter's mean and standard deviation."""
        return self._summary.copy()

    @property
    def mean(self) -> pd.Series:
        return self.summary()["mean"]

    @property
    def sd(self) -> pd.Series:
        return self.summary()["sd"]

    @one_blas_thread()
    def marginal(self, name: str, grid: Any = None) -> pd.Series:
        """One parameter's marginal density, indexed by `grid` or by values that cover its mass."""
        if name not in self.names:
            raise InputError(f"There is no parameter {name!r}. {suggestion(name, self.names)}")
        j = self.names.index(name)
        with np.errstate(all="ignore"):
            values = self._grid(j) if grid is None else finite_array("grid", grid).ravel()
            return pd.Series(self._marginal(j, values), pd.Index(values, name=name), name="density")

    def __repr__(self) -> str:
        table = self._summary.to_string(float_format="{:.5g}".format)
        return f"{self._heading()}\nLog evidence {self.log_evidence:.4f}\n\n{table}"


def weighted_mean(g: Callable[[Array], Any], points: Array, weights: Array) -> Any:
    """Of the user's function, which is not called where the weight is nothing."""
    used = weights > 1e-18
    values = np.array([g(point) for point in points[used]], dtype=float)
    return np.tensordot(weights[used], values, 1)[()]
