"""The fit of a regression."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mcmcfit._errors import InputError
from mcmcfit._inputs.design import Formula, Rows
from mcmcfit._types import Array
from mcmcfit.results.analysis import checks, loo, marginal, prediction
from mcmcfit.results.analysis.blocks import pick, streams
from mcmcfit.results.analysis.effects import Effects
from mcmcfit.results.analysis.evidence import Evidence, Joint, integrate
from mcmcfit.results.chain import Chain
from mcmcfit.results.family import Family
from mcmcfit.results.inference_data import Groups, Variable
from mcmcfit.results.plots.predictions import curve


class RegressionFit(Chain):
    """A regression's draws, with predictions, effects, checks and comparisons.

    Throughout, `draws` thins the fit evenly to about that many draws in all, `level` is the mass of
    a central interval, and `seed` fixes whatever is simulated.
    """

    # Its details are the `family`, the `prior`, the `formula` and the coded response `y`.

    def predict(
        self, newdata: Any = None, kind: str = "mean", *, draws: int | None = None, seed: Any = None
    ) -> Array:
        """Predictions by (chain, draw, row), for the fitted rows or for `newdata`.

        `kind` is "mean", "link" (the linear predictor) or "response" (a simulated outcome). For a
        categorical response, the mean has a last axis with the probabilities of `categories`, and
        an outcome is a position among them. A row with a missing value gives NaN.
        """
        return prediction.predict(self, newdata, kind, draws, seed)

    def predict_frame(
        self,
        newdata: Any = None,
        kind: str = "mean",
        *,
        level: float = 0.95,
        draws: int | None = None,
        seed: Any = None,
    ) -> pd.DataFrame:
        """The mean, sd and interval of each row's `predict`, on the data's own index.

        kind="response" gives prediction intervals. For a categorical response, each statistic has
        a column for each category.
        """
        return prediction.predict_frame(self, newdata, kind, level, draws, seed)

    def marginal_effects(
        self,
        variables: str | Iterable[str] | None = None,
        *,
        at: Any = None,
        level: float = 0.95,
        draws: int | None = None,
        tolerance: float = 0.01,
    ) -> pd.DataFrame:
        """Each variable's effect on the predicted mean, averaged over the fitted rows.

        It is a derivative through every term that holds the variable; for a factor or a 0/1
        variable, the difference from the reference level. `at` sets variables to one value in all
        rows, as `{"age": 30}`, or to each of a list in turn; "mean" sets the continuous ones.

        With many rows the table may be headed "approximate": each draw's average then has a root
        mean square error of `attrs["approximation_error"]` sds, below `tolerance`. 0 is exact.
        """
        return Effects(self, at, level, draws, tolerance).marginal(variables)

    def predict_along(
        self,
        variable: str,
        by: str | None = None,
        *,
        at: Any = None,
        level: float = 0.95,
        draws: int | None = 1000,
        tolerance: float = 0.01,
    ) -> pd.DataFrame:
        """The predicted mean, averaged over the fitted rows, as `variable` crosses its range.

        `by` repeats it for each level, or each quartile, of another variable. `at` may list the
        values of these two; it and `tolerance` are as in `marginal_effects`.
        """
        return Effects(self, at, level, draws, tolerance).along(variable, by)

    def plot_effect(
        self, variable: str, by: str | None = None, *, ax: Any = None, **options: Any
    ) -> Any:
        """A Matplotlib figure of `predict_along`, which takes the `options`."""
        table = self.predict_along(variable, by, **options)
        return curve(table, variable, self._response_name, ax)

    def predictive_check(
        self,
        statistic: str | Callable[[Array], Any] = "mean",
        *,
        draws: int | None = 2000,
        seed: Any = None,
    ) -> checks.PredictiveCheck:
        """A statistic of the response against its replications, with `p_value` and `plot()`.

        It is a function from an array of responses to a number, or one of "mean", "sd", "min",
        "median", "max" and "zeros".
        """
        return checks.predictive_check(self, statistic, draws, seed)

    def plot_predictive(self, *, draws: int = 400, seed: Any = None, ax: Any = None) -> Any:
        """A Matplotlib figure of the response's histogram against those that the fit simulates."""
        return checks.plot_predictive(self, draws, seed, ax)

    def residuals(
        self, kind: str = "response", *, draws: int | None = None, seed: Any = None
    ) -> Array:
        """Bayesian residuals by (chain, draw, row).

        "response" is the response less its expected value. "latent", for probit, oprobit and
        tobit, is the latent normal variable less the linear predictor (Albert and Chib 1995).
        """
        quantity, picked = prediction.residual(self, kind), pick(self.draws.shape, draws)
        return prediction.Blockwise(self, quantity, self._rows, picked, seed).array()

    def log_likelihood(self, *, draws: int | None = None) -> Array:
        """Each fitted row's log density times its weight, by (chain, draw, row)."""
        quantity, picked = prediction.weighted_log_density(self), pick(self.draws.shape, draws)
        return prediction.Blockwise(self, quantity, self._rows, picked).array()

    def loo(self, *, draws: int | None = None) -> loo.Loo:
        """Leave-one-out cross-validation by PSIS: `elpd`, `se`, `p_loo` and `pareto_k`."""
        return loo.loo(self, draws)

    def log_marginal_likelihood(self, method: str = "bridge", *, seed: Any = None) -> Evidence:
        """The log evidence under a proper prior: a float whose `error` is its Monte Carlo sd.

        `method` is "bridge", "chib", or the approximation "laplace". By default the fit's own seed
        is used, so that asking twice gives one answer.
        """
        stream = streams(self.info.get("seed") if seed is None else seed)
        return integrate(self._joint(), method, stream(2**32))

    @property
    def _reported(self) -> list[str]:
        """The parameters that a table shows unless others are asked for."""
        return list(self.names)

    @property
    def categories(self) -> tuple[str, ...]:
        """The labels of a categorical response, in the order of the last axis of `predict`."""
        return self._family.categories

    def _arviz_groups(
        self, log_likelihood: bool = False, posterior_predictive: bool = False, seed: Any = None
    ) -> Groups:
        index = self._formula.data.index
        axes = {
            "row": index.to_numpy() if index.is_unique and index.nlevels == 1 else range(len(index))
        }
        groups = {"observed_data": np.array(self._details["y"])}
        if log_likelihood:
            groups["log_likelihood"] = self.log_likelihood()
        if posterior_predictive:
            groups["posterior_predictive"] = self.predict(kind="response", seed=seed)
        name = self._response_name
        name = "y" if "/" in name or name in {"chain", "draw", "row"} else name
        return {group: {name: Variable(values, axes)} for group, values in groups.items()}

    # What a model's subclass may override.

    def _link(self, picked: Array, rows: Rows) -> Array:
        """The linear predictor by (draw, row), at increasing indices into the flattened draws.

        It is called on blocks of draws and of rows, from several threads, and must give a draw and
        row the same value in any block. What it adds to the family's link may not depend on `x`.
        """
        return self._family.link(self._parameters(picked), rows)

    def _optional(self, kind: str) -> set[str]:
        """The keys of the model's columns that new data may lack, for that kind of prediction."""
        return set() if kind == "response" else {"trials"}

    @property
    def _covariates(self) -> list[str]:
        """Columns outside the formulas that have marginal effects."""
        sources = (self._formula.arguments[key] for key in self._family.covariates)
        return [source for source in sources if isinstance(source, str)]

    def _joint(self) -> Joint:
        """What the marginal likelihood integrates."""
        if not self._has_plain_link:
            raise InputError("This model has no marginal likelihood here. Use mf.compare instead.")
        return marginal.joint(self._family, self._details["prior"], self._rows, self.draws)

    # What the methods above share.

    @property
    def _family(self) -> Family:
        return self._details["family"]

    @property
    def _formula(self) -> Formula:
        return self._details["formula"]

    @property
    def _response_name(self) -> str:
        return self._formula.text.partition("~")[0].strip().strip("`") or "y"

    @property
    def _has_plain_link(self) -> bool:
        return type(self)._link is RegressionFit._link

    @functools.cached_property
    def _rows(self) -> Rows:
        return replace(self._formula.rows(), y=self._details["y"])

    @functools.cached_property
    def _flat(self) -> Array:
        return self.draws.reshape(-1, len(self.names))

    def _parameters(self, picked: Array) -> Array:
        """(draw, parameter) values, without a copy if the draws are consecutive."""
        if picked[-1] - picked[0] + 1 == len(picked):
            return self._flat[picked[0] : picked[-1] + 1]
        return self._flat[picked]

    def _rows_of(self, newdata: Any, kind: str) -> tuple[Rows, pd.Index, Array]:
        """The complete rows, the index of all the rows, and which of those are complete."""
        if newdata is None:
            return self._rows, self._rows.index, np.ones(len(self._rows.x), bool)
        if isinstance(newdata, str):
            raise InputError(f"newdata must be a DataFrame. Did you mean kind={newdata!r}?")
        return self._formula.new_rows(newdata, self._optional(kind))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in {"_rows", "_flat"}}
