"""The fit of an ecological model."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from mcmcfit._kernels.hypergeometric import Hypergeometric
from mcmcfit._types import Array, Generator
from mcmcfit.diagnostics.summary import quantiles_of
from mcmcfit.models.ecological import tomography
from mcmcfit.models.ecological._margins import Margins
from mcmcfit.results.analysis.blocks import in_parallel, spans, streams
from mcmcfit.results.chain import Chain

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

    def _rates(self, tables: slice, rng: "Generator | None") -> Array:
        """As (draw, row, table); with `rng`, the realised ones, which are NaN in an empty row."""
        rows, c0 = self._margins.rows[:, tables], self._margins.c0[tables]
        flat = self.draws.reshape(-1, len(self.names))
        chances = flat[:, :-4].reshape(len(flat), 2, -1)[:, :, tables]
        if rng is None:
            return chances
        odds = (inside := chances.clip(1e-150, 1 - 1e-16)) / (1 - inside)
        gaps = np.ascontiguousarray(np.log(odds[:, 0] / odds[:, 1]))
        cells = Hypergeometric({}, r0=rows[0], r1=rows[1], c0=c0).draw_cells(gaps, rng)
        return np.stack([cells, c0 - cells], axis=1) / np.where(rows > 0, rows, np.nan)

    def _by_blocks(self, work: Callable[[slice, Array], Array], realised: bool) -> Iterator[Array]:
        """`work` on slices of the tables, each with its `_rates`."""
        stream = streams(self.info["seed"])

        def block(tables: slice) -> Array:
            return work(tables, self._rates(tables, stream(tables.start) if realised else None))

        return in_parallel(block, spans(len(self._margins.c0), self.draws[..., 0].size))

    def rates(self, *, realised: bool = True) -> pd.DataFrame:
        """A row for each table. Under "p0" and "p1" are the posterior and the rate's bounds."""
        parts = list(self._by_blocks(lambda _, rates: _described(rates), realised))
        values = np.concatenate([np.concatenate(parts, axis=2), self._margins.bounds])
        columns = pd.MultiIndex.from_product([["p0", "p1"], COLUMNS])
        return pd.DataFrame(values.T.reshape(-1, len(columns)), self._margins.index, columns)

    def pooled(self, *, realised: bool = True) -> Chain:
        """Draws of p0 and p1 over all the tables together, each weighted by its row's total."""
        rows = self._margins.rows
        people = np.where(rows.any(1), rows.sum(1), np.nan)
        counts = sum(self._by_blocks(lambda at, rates: np.nansum(rates * rows[:, at], 2), realised))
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
    quantiles = quantiles_of(draws.reshape(1, len(draws), -1), [0.025, 0.5, 0.975])
    return np.stack([draws.mean(0), draws.std(0), *quantiles.T.reshape(3, *draws.shape[1:])])
