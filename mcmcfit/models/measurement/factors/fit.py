"""What the factor models return."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mcmcfit._errors import InputError
from mcmcfit._types import Array
from mcmcfit.results.chain import Chain

# Scores are averaged over about this many evenly spaced draws.
SCORE_DRAWS = 1000


class FactorFit(Chain):
    """A `Chain` from `factanal`, `ordfactanal` or `mixfactanal`."""

    @property
    def _variables(self) -> list[str]:
        return list(self._details["variables"])

    @property
    def _factors(self) -> pd.RangeIndex:
        return pd.RangeIndex(1, self._details["factors"] + 1, name="factor")

    def _block(self, names: Sequence[str], absent: float, step: int = 1) -> Array:
        """(chain, draw, name), with `absent` for what the model holds fixed and does not store."""
        if not self._draws.shape[1]:
            raise InputError("This fit has no draws yet; continue it with fit.extend().")
        place = {name: j for j, name in enumerate(self.names)}
        block = self._draws[:, ::step, [place.get(name, 0) for name in names]]
        block[:, :, [name not in place for name in names]] = absent
        return block

    def _tables(self, step: int = 1) -> tuple[Array, Array]:
        """Draws of the (variable, intercept and loadings) table and of the error variances."""
        names = [f"Lambda[{name}, {k}]" for name in self._variables for k in (0, *self._factors)]
        variances = self._block([f"Psi[{name}]" for name in self._variables], 1, step)
        return self._block(names, 0, step).reshape(*variances.shape, -1), variances

    def loadings(self, standardised: bool = False) -> pd.DataFrame:
        """Posterior mean loadings, by variable and factor.

        `standardised` gives the correlation of each variable (if ordinal, of the normal variable
        behind it) with each factor.
        """
        tables, variances = self._tables()
        loadings = tables[..., 1:]
        if standardised:
            loadings = loadings / np.sqrt((loadings**2).sum(-1) + variances)[..., None]
        return pd.DataFrame(loadings.mean((0, 1)), self._variables, self._factors)

    def communalities(self) -> pd.DataFrame:
        """The share of each variable's variance that the factors explain, as `summary` has it.

        For an ordinal variable, it is the variance of the normal variable behind it.
        """
        tables, variances = self._tables()
        common = (tables[..., 1:] ** 2).sum(-1)
        return Chain(common / (common + variances), self._variables).summary()

    def scores(self) -> pd.DataFrame:
        """Each row's posterior "mean" and "sd" on each factor: `fit.scores()["mean"][1]`.

        They need no `store_scores`, which is for the draws themselves. Without it, a model with
        ordinal variables averages over the whole run, even after `window`.
        """
        rows, factors = self._details["rows"], len(self._factors)
        assert self._run is not None
        if self._details["store_scores"]:
            draws = self._block(self.names[-len(rows) * factors :], np.nan)
            moments = np.array([draws.mean((0, 1)), (draws**2).mean((0, 1))])
            moments = moments.reshape(2, -1, factors).transpose(0, 2, 1)
        elif self._details["scorer"] is None:
            self._block((), np.nan)
            sums = self._run.total("score_sums")
            moments = sums[:-1].reshape(2, factors, -1) / sums[-1]
        else:
            moments = self._integrated_moments()
        mean, sd = moments[0], np.sqrt((moments[1] - moments[0] ** 2).clip(0))
        columns = pd.MultiIndex.from_product([["mean", "sd"], self._factors])
        return pd.DataFrame(np.vstack([mean, sd]).T, rows, columns)

    def _integrated_moments(self) -> Array:
        """Given the parameters, scores are normal, so their moments need no draws of their own."""
        chains, length, _ = self._draws.shape
        tables, variances = self._tables(max(chains * length // SCORE_DRAWS, 1))
        order, shift, units = (self._details[key] for key in ("order", "shift", "units"))
        tables = (tables.reshape(-1, *shift.shape)[:, order] - shift) / units
        variances = variances.reshape(-1, len(order))[:, order] / units[:, 0] ** 2
        scorer = self._details["scorer"].build()
        sums = scorer.score_moments(np.ascontiguousarray(tables), np.ascontiguousarray(variances))
        return sums / len(tables)
