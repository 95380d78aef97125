"""The fit of an ecological model."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import scipy

from mcmcfit._kernels.hypergeometric import Hypergeometric
from mcmcfit._types import Array
from mcmcfit.models.ecological import tomography
from mcmcfit.models.ecological._margins import Margins
from mcmcfit.results.chain import Chain

BLOCK_CELLS = 1 << 18
MOST_PRINTED_VALUES = 4_000_000
COLUMNS = ["mean", "sd", "2.5%", "50%", "97.5%", "lower_bound", "upper_bound"]
TOTALS = "All tables together, weighted by population, as realised shares:"


class EcologicalFit(Chain):
    """A `Chain` that also reports rates beside their bounds, and draws tomography plots.

    Its methods report realised rates: shares of the table's own people, which keep within the
    bounds. With `realised=False` they report the parameters p0 and p1, which are chances and in a
    small table may stray outside.
    """

    @property
    def _margins(self) -> Margins:
        return self._details["margins"]

    def _rates(self, tables: slice, rng: "np.random.Generator | None") -> Array:
        """As (draw, row, table); with `rng`, the realised ones, which are NaN in an empty row."""
        rows, c0 = self._margins.rows[:, tables], self._margins.c0[tables]
        flat = self.draws.reshape(-1, len(self.names))
        chances = flat[:, :-4].reshape(len(flat), 2, -1)[:, :, tables]
        if rng is None:
            return chances
        logits = scipy.special.logit(chances.clip(1e-300, 1 - 1e-16))
        cells = Hypergeometric({}, r0=rows[0], r1=rows[1], c0=c0).draw_cells(
            np.ascontiguousarray(logits[:, 0] - logits[:, 1]), rng
        )
        return np.stack([cells, c0 - cells], axis=1) / np.where(rows > 0, rows, np.nan)

    def _blocks(self, realised: bool) -> Iterator[tuple[slice, Array]]:
        """Slices of the tables, each with its `_rates`."""
        rng = np.random.default_rng(self.info["seed"]) if realised else None
        step = BLOCK_CELLS // max(self.draws[..., 0].size, 1) + 1
        for start in range(0, len(self._margins.c0), step):
            tables = slice(start, start + step)
            yield tables, self._rates(tables, rng)

    def rates(self, *, realised: bool = True) -> pd.DataFrame:
        """A row for each table. Under "p0" and "p1" are the posterior and the rate's bounds."""
        parts = [_described(rates) for _, rates in self._blocks(realised)]
        values = np.concatenate([np.concatenate(parts, axis=2), self._margins.bounds])
        columns = pd.MultiIndex.from_product([["p0", "p1"], COLUMNS])
        return pd.DataFrame(values.T.reshape(-1, len(columns)), self._margins.index, columns)

    def pooled(self, *, realised: bool = True) -> Chain:
        """Draws of p0 and p1 over all the tables together, each weighted by its row's total."""
        rows = self._margins.rows
        people = np.where(rows.any(1), rows.sum(1), np.nan)
        counts = sum(
            np.nansum(rates * rows[:, tables], axis=2) for tables, rates in self._blocks(realised)
        )
        return self._plain((counts / people).reshape(*self.draws.shape[:2], 2), ["p0", "p1"])

    def totals(self, *, realised: bool = True) -> pd.DataFrame:
        """The `pooled` rates, with their bounds and the number of people in each row."""
        people = self._margins.rows.sum(1)
        bounds = self._margins.cell_bounds.sum(2) / np.where(people > 0, people, np.nan)
        values = np.vstack(
            [_described(self.pooled(realised=realised).draws.reshape(-1, 2)), bounds]
        )
        return pd.DataFrame(values.T, ["p0", "p1"], COLUMNS).assign(people=people.astype(np.int64))

    def plot(self, kind: str = "trace", parameters: Any = None, **options: Any) -> Any:
        """As `Chain.plot`; the kind "tomography" adds each table's posterior mean to its line.

        That takes `ax`, and `over_time=True` to colour the tables in order.
        """
        if kind != "tomography":
            return super().plot(kind, parameters, **options)
        means = self.draws[:, :, :-4].mean((0, 1)).reshape(2, -1)
        return tomography.draw(self._margins, means, **options)

    def __repr__(self) -> str:
        if not self.draws.size:
            return super().__repr__()
        totals = self._printed_totals.to_string(float_format="{:#.3g}".format)
        return f"{super().__repr__()}\n\n{TOTALS}\n{totals}"

    def _repr_html_(self) -> str:
        if not self.draws.size:
            return super()._repr_html_()
        totals = self._printed_totals.to_html(border=0, float_format="{:#.3g}".format)
        return f"{super()._repr_html_()}<p>{TOTALS}</p>{totals}"

    @functools.cached_property
    def _printed_totals(self) -> pd.DataFrame:
        """From fewer draws, if there are very many tables."""
        stride = min(self.draws.size // MOST_PRINTED_VALUES, self.draws.shape[1] // 250) + 1
        return self.window(thin=stride * self.iterations.step).totals()


def _described(draws: Array) -> Array:
    """The first five `COLUMNS`, along a new first axis in place of the draws."""
    quantiles = np.quantile(draws, [0.025, 0.5, 0.975], axis=0)
    return np.stack([draws.mean(0), draws.std(0), *quantiles])
