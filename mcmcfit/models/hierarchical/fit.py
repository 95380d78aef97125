"""The fit of a regression with group effects."""

import functools
import itertools
from typing import Any

import numpy as np
import pandas as pd

from mcmcfit._errors import listed, warn
from mcmcfit._inputs.design import Rows
from mcmcfit._inputs.frames import as_frame
from mcmcfit._types import Array
from mcmcfit.models.hierarchical import _evidence
from mcmcfit.models.hierarchical._effects import Effects, effect_sampler
from mcmcfit.models.hierarchical._families import GroupedCountFamily, GroupedPoisson
from mcmcfit.models.hierarchical._groups import Groups
from mcmcfit.results.analysis.blocks import in_parallel, pick, spans
from mcmcfit.results.analysis.evidence import Joint
from mcmcfit.results.analysis.intervals import describe, headings
from mcmcfit.results.regression import RegressionFit

# A mean of thousands of draws is then in doubt by a tenth, or by far more if one dominates.
MOST_SD_PER_MEAN = 6


class HierarchicalFit(RegressionFit):
    """A `RegressionFit` in which each row's predictions include its group's effects.

    A group that the fit has not seen gets effects from N(0, VCV), the same for all its rows.
    """

    # Its further details are the random `terms`, and the `normal_model` that the sampler used.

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

        kind="response" gives prediction intervals. If few groups were fitted, a new one's count has
        so long a tail that it has no mean or sd. Those are then NaN, and "50%" gives the medians.
        """
        summarise = functools.partial(super().predict_frame, newdata, draws=draws, seed=seed)
        table = summarise(kind, level=level)
        if kind == "link" or not isinstance(self._family, GroupedPoisson):
            return table
        count = len(pick(self.draws.shape, draws))
        if (wild := _long_tailed(table, count)).any() and kind == "response":
            wild &= _long_tailed(summarise("mean"), count)  # not just rare
        if wild.any():
            table.insert(3, "50%", summarise(kind, level=1e-9).iloc[:, 2].to_numpy())
            table.iloc[wild, :2] = np.nan
            warn(
                f"The counts of rows {listed(table.index[wild])} have so long a tail that a few "
                'draws would set their mean and sd, which are left NaN. Use the median, "50%".',
                UserWarning,
            )
        return table

    def group_effects(self, *, level: float = 0.95, draws: int | None = None) -> pd.DataFrame:
        """The mean, sd and interval of each effect, stored or not, indexed by term and group."""
        effects, picked, columns = self._effects, pick(self.draws.shape, draws), headings(level)
        groups, terms = np.arange(len(effects.labels)), self._details["terms"]

        def summarise(span: slice) -> Array:
            return describe(effects.of_groups(picked, groups[span]).T, level)

        table = np.concatenate(list(in_parallel(summarise, spans(len(groups), len(picked)))))
        index = pd.MultiIndex.from_product([terms, effects.labels], names=["term", "group"])
        return pd.DataFrame(table.swapaxes(0, 1).reshape(len(index), -1), index, columns)

    @property
    def _reported(self) -> list[str]:
        """Without the groups' effects, and with each covariance once."""
        terms = self._details["terms"]
        mirrored = {f"VCV[{row}, {column}]" for column, row in itertools.combinations(terms, 2)}
        return [name for name in self._details["prior"].names if name not in mirrored]

    def _link(self, picked: Array, rows: Rows) -> Array:
        eta = super()._link(picked, rows)
        self._effects.add_to(eta, picked, rows)
        return eta

    def _rows_of(self, newdata: Any, kind: str) -> tuple[Rows, pd.Index, Array]:
        """New groups may have text for labels, even if the fitted ones had numbers."""
        name = self._formula.arguments["group"]
        if not isinstance(newdata, str | None) and isinstance(name, str):
            newdata = as_frame(newdata, "newdata")
            only_groups = name in newdata and name not in self._formula.known
            if only_groups and pd.api.types.is_string_dtype(newdata.dtypes[name]):
                newdata = newdata.astype({name: "category"})
        return super()._rows_of(newdata, kind)

    def _joint(self) -> Joint:
        family, counts = self._family, None
        if isinstance(family, GroupedCountFamily):
            counts = _evidence.count_likelihood(
                family, self._rows, self._effects.sampler, self._flat
            )
        model, prior = self._details["normal_model"], self._details["prior"]
        return _evidence.joint(model, prior, self.draws, counts)

    @functools.cached_property
    def _effects(self) -> Effects:
        groups = Groups.of(self._rows, self._details["normal_model"].arguments["effect_basis"])
        sampler = effect_sampler(self._family, groups, self._rows, self._details["y"])
        return Effects(sampler, groups.labels, self._flat, len(self._details["prior"].names))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_effects"}


def _long_tailed(table: pd.DataFrame, draws: int) -> Array:
    """One draw alone can make the sd no more than sqrt(`draws`) times the mean."""
    mean, sd = table.to_numpy().T[:2]
    limit = min(MOST_SD_PER_MEAN, 0.7 * draws**0.5) if draws > 10 else np.inf
    return np.isinf(mean) | (sd / limit > mean)
