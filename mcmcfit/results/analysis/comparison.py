"""Several fits against each other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy

from mcmcfit._engine.machine import one_blas_thread
from mcmcfit._errors import InputError
from mcmcfit._inputs.arguments import per_name
from mcmcfit._types import Array
from mcmcfit.results.analysis.loo import loo
from mcmcfit.results.chain import Chain
from mcmcfit.results.regression import RegressionFit


def gather(fits: Sequence[Any], named: Mapping[str, Any]) -> dict[str, Any]:
    """Fits given one by one, in a list, in a dict or by keyword. Unnamed ones are "(1)", "(2)"."""
    every: list[tuple[str | None, Any]] = []
    for item in (*fits, named):
        if isinstance(item, Mapping):
            every += [(str(name), fit) for name, fit in item.items()]
        else:
            every += [(None, fit) for fit in (item if isinstance(item, list | tuple) else [item])]
    result = {name or f"({j})": fit for j, (name, fit) in enumerate(every, 1)}
    for name, fit in result.items():
        if not isinstance(fit, Chain):
            raise InputError(f"Model {name} must be a fit, not {type(fit).__name__}.")
    if len(result) < len(every) or not result:
        raise InputError("Give one or more fits, each with a name of its own if it has one.")
    return result


def _outcomes(fit: RegressionFit) -> list[Array]:
    """What a fit's likelihood is the probability of."""
    rows = fit._rows
    y = np.asarray(rows.y)
    trials = rows.columns.get("trials", np.ones(len(y)))
    # Two models may count the same categories in different orders.
    return [pd.factorize(y)[0] if fit.categories else y, rows.weights, np.asarray(trials)]


def _comparable(fits: Sequence[Any], named: Mapping[str, Any]) -> dict[str, RegressionFit]:
    models = gather(fits, named)
    if len(models) < 2:
        raise InputError("A comparison needs two or more fits.")
    for name, fit in models.items():
        if not isinstance(fit, RegressionFit):
            raise InputError(
                f"Model {name} is not a regression's whole fit, so it has no likelihood to "
                "compare. After select or derive, pass the original."
            )
    (first_name, first), *others = models.items()
    for name, fit in others:
        ours, theirs = first._rows.index, fit._rows.index
        if not ours.equals(theirs):
            raise InputError(
                f"Models {first_name} and {name} were fitted to different rows ({len(ours):,} and "
                f"{len(theirs):,}, told apart by their index and order). Fit both to one frame, "
                "after dropping the rows that are incomplete for either."
            )
        left, right = _outcomes(first), _outcomes(fit)
        if bool(first.categories) != bool(fit.categories):
            left[0], right[0] = pd.factorize(left[0])[0], pd.factorize(right[0])[0]
        if not all(map(np.array_equal, left, right)):
            raise InputError(
                f"Models {first_name} and {name} were fitted to different responses, weights or "
                "trials, so their likelihoods cannot be compared. Fit both to the same data."
            )
        mixed = first._family.continuous(first._rows) != fit._family.continuous(fit._rows)
        if count := np.count_nonzero(mixed * first._rows.weights):
            raise InputError(
                f"In {count:,} rows, one of models {first_name} and {name} gives the response a "
                "density and the other a probability, which cannot be compared. Compare models "
                "for counts or categories with each other, and tobit models with the same bounds."
            )
    return models


def _titles(models: Mapping[str, Chain]) -> list[str]:
    infos = [fit.info for fit in models.values()]
    several = len({info["model"] for info in infos}) > 1
    return [f"{info['model']}: " * several + info["formula"] for info in infos]


@one_blas_thread()
def compare(*fits: Any, draws: int | None = None, **named: Any) -> pd.DataFrame:
    """Regressions on the same rows, ranked by leave-one-out cross-validation.

    Give the fits one by one, in a list, in a dict by name, or as keywords.

    Returns
    -------
    A row for each fit, best first: `elpd` and its `se`; `p_loo`; `elpd_diff`, by how much it falls
    short of the best, with that difference's `dse`; its stacking `weight`; and the number of
    `unreliable` rows.
    """
    models = _comparable(fits, named)
    results = [loo(fit, draws, name) for name, fit in models.items()]
    best = max(results, key=lambda result: result.elpd)
    pointwise = np.column_stack([result.pointwise["elpd"] for result in results])
    gaps = [best.total(best.pointwise["elpd"].to_numpy() - each) for each in pointwise.T]
    table = pd.DataFrame(
        {
            "elpd": [result.elpd for result in results],
            "se": [result.se for result in results],
            "p_loo": [result.p_loo for result in results],
            "elpd_diff": [gap for gap, _ in gaps],
            "dse": [error for _, error in gaps],
            "weight": _stacking(pointwise, best.pointwise["weight"].to_numpy()),
            "unreliable": [len(result.unreliable) for result in results],
        },
        list(models),
    )
    if any(name == f"({j})" for j, name in enumerate(models, 1)):  # which says nothing of it
        table["model"] = _titles(models)
    return table.sort_values("elpd", ascending=False, kind="stable")


def _stacking(pointwise: Array, counts: Array) -> Array:
    """The mixture of the models that predicts the left-out rows best (Yao et al. 2018)."""
    densities, size = scipy.special.softmax(pointwise, axis=1), pointwise.shape[1]
    shares = counts / counts.sum()

    def loss(weights: Array) -> tuple[float, Array]:
        mixed = densities @ weights + 1e-300
        return weights.sum() - shares @ np.log(mixed), 1 - (shares / mixed) @ densities

    # The first term of the loss makes its minimum sum to 1.
    options = {"ftol": 1e-15, "gtol": 1e-10}
    start, bounds = np.full(size, 1 / size), [(1e-12, 1)] * size
    weights = scipy.optimize.minimize(loss, start, jac=True, bounds=bounds, options=options).x
    return (weights / weights.sum()).round(9)


@dataclass(frozen=True, eq=False)
class BayesFactors:
    """`table` has each model's `log_marginal_likelihood`, its `error`, and its `probability`."""

    table: pd.DataFrame

    @property
    def probabilities(self) -> pd.Series:
        """The posterior probability of each model."""
        return self.table["probability"]

    @property
    def log_factors(self) -> pd.DataFrame:
        """The natural log of the Bayes factor for each row's model against each column's."""
        logs = self.table["log_marginal_likelihood"].to_numpy()
        return pd.DataFrame(logs[:, None] - logs, self.table.index, self.table.index)

    @property
    def factors(self) -> pd.DataFrame:
        """The Bayes factor for each row's model against each column's."""
        with np.errstate(over="ignore"):
            return np.exp(self.log_factors)

    def __repr__(self) -> str:
        table = self.table.to_string(float_format="{:.3f}".format)
        factors = self.factors.to_string(float_format="{:.3g}".format)
        return f"{table}\n\nBayes factors, row against column:\n{factors}"


def bayes_factor(
    *fits: Any, prior_probs: Any = 1, method: str = "bridge", seed: Any = None, **named: Any
) -> BayesFactors:
    """Bayes factors and posterior probabilities of regressions with proper priors on the same rows.

    Give the fits as to `compare`. `prior_probs` are in proportion to the models' prior
    probabilities, in order or by name. `method` and `seed` go to `log_marginal_likelihood`.
    """
    models = _comparable(fits, named)
    before = per_name("prior_probs", prior_probs, list(models))
    if not (before > 0).all():
        raise InputError(f"prior_probs needs a positive number for every model, not {prior_probs}.")
    logs = []
    for name, fit in models.items():
        try:
            logs.append(fit.log_marginal_likelihood(method, seed=seed))
        except InputError as error:
            raise InputError(f"Model {name}: {error}") from None
    columns = {
        "log_marginal_likelihood": np.array(logs, float),
        "error": [each.error for each in logs],
        "probability": scipy.special.softmax(np.log(before) + logs),
        "model": _titles(models),
    }
    return BayesFactors(pd.DataFrame(columns, list(models)))
