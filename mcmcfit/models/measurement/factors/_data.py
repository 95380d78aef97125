"""A factor model's data as the kernels take them."""

from dataclasses import dataclass

import numpy as np

from mcmcfit._errors import InputError
from mcmcfit._inputs.variables import Variables
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.indicators import Indicators
from mcmcfit._kernels.ratings import LANES, Ratings
from mcmcfit._types import Array
from mcmcfit.models.measurement._cells import pack

# Of those that every sweep visits; beyond this, one sweep can take seconds.
MOST_CELLS = 5_000_000


@dataclass(frozen=True)
class FactorData:
    """Variables in the kernels' order: continuous with holes, continuous, binary, other ordinal."""

    order: Array  # each one's place among the user's
    values: Array  # (variable, row); continuous ones standardised, and 0 where missing
    seen: Array
    levels: Array  # 0 if continuous
    means: Array  # of the user's numbers; 0 if ordinal
    sds: Array  # 1 if ordinal

    @classmethod
    def of(cls, variables: Variables) -> "FactorData":
        seen, levels = ~np.isnan(variables.values), variables.levels
        order = np.argsort(np.where(levels, np.minimum(levels, 3), seen.all(1)), kind="stable")
        values, seen, levels = variables.values[order], seen[order], levels[order]
        values[~seen] = 0
        means, sds = np.zeros(len(order)), np.ones(len(order))
        for j in np.flatnonzero(levels == 0):
            row, count = values[j], np.count_nonzero(seen[j])
            size = 2.0 ** np.frexp(max(row.max(), -row.min()))[1]  # so that no square overflows
            row /= size
            mean = row.sum() / count
            np.subtract(row, mean, out=row, where=seen[j])
            sd = np.sqrt(row @ row / (count - 1))
            row /= sd
            means[j], sds[j] = mean * size, sd * size
        return cls(order, values, seen, levels, means, sds)

    @property
    def continuous(self) -> int:
        return int(np.count_nonzero(self.levels == 0))

    @property
    def holed(self) -> int:
        return int(np.count_nonzero(~self.seen[: self.continuous].all(1)))

    @property
    def gap_owners(self) -> Array:
        """The variable of each gap between two cutpoints."""
        return np.arange(len(self.levels)).repeat((self.levels - 2).clip(0))

    def level_counts(self, j: int) -> Array:
        return np.bincount(self.values[j, self.seen[j]].astype(int), minlength=self.levels[j])

    def between(self) -> Array:
        """How many cells lie in each gap between two cutpoints."""
        ordinal = range(self.continuous, len(self.levels))
        return np.concatenate([np.zeros(0), *(self.level_counts(j)[1:-1] for j in ordinal)])

    def indicators(self, factors: int) -> Blueprint[Indicators]:
        """The continuous variables, row by row."""
        ones = np.ones(self.values.shape[1])
        values, seen = self.values[: self.continuous], self.seen[: self.holed].astype(float)
        return Blueprint(
            Indicators, values=values, seen=seen, ones=ones, counts=ones, factors=factors
        )

    def condensed(self, factors: int) -> Blueprint[Indicators]:
        """As `indicators`, with rows that lack the same cells replaced by a few like them."""
        values, seen = self.values, self.seen[: self.holed]
        count, rows = values.shape
        parts, left = [], np.ones(rows, bool)
        for members in _common_patterns(seen, count + 1):
            block, left[members] = values[:, members], False
            size, mean = block.shape[1], block.mean(1)
            spectrum, axes = np.linalg.eigh(block @ block.T - size * np.outer(mean, mean))
            root = np.column_stack([axes * np.sqrt(spectrum.clip(0)), np.sqrt(size) * mean])
            root *= self.seen[:, members][:, :1]
            last = np.arange(count + 1) == count
            pattern = seen[:, members][:, :1].repeat(count + 1, 1)
            parts.append(np.vstack([root, pattern, np.sqrt(size) * last, size * last]))
        _require_few_cells(left.sum() * count, "in rows with rare patterns of missing cells")
        parts.append(np.vstack([values[:, left], seen[:, left], np.ones((2, left.sum()))]))
        # Rows that count for nothing fill the last vector.
        parts.append(np.zeros((len(parts[0]), -sum(part.shape[1] for part in parts) % 8)))
        table = np.hstack(parts)
        return Blueprint(
            Indicators,
            values=table[:count],
            seen=table[count:-2],
            ones=table[-2],
            counts=table[-1],
            factors=factors,
        )

    def ratings(self, factors: int) -> Blueprint[Ratings]:
        """The ordinal variables."""
        _require_few_cells(self.seen.sum(), "observed in a model with ordinal variables")
        binary, many = self.levels == 2, np.flatnonzero(self.levels > 2)
        signs = ((2 * self.values[binary] - 1) * self.seen[binary]).astype(np.int8)
        runs = [
            np.flatnonzero(self.seen[j] & (self.values[j] == level))
            for j in many
            for level in range(self.levels[j])
        ]
        sizes = np.array([len(run) for run in runs], int)
        padded = sizes + -sizes % LANES
        order = np.zeros(padded.sum(), np.intc)
        for first, run in zip(np.cumsum(padded) - padded, runs, strict=True):
            order[first : first + len(run)] = run
        return Blueprint(
            Ratings,
            rows=self.values.shape[1],
            factors=factors,
            binary=pack(signs.T, factors) if binary.any() else None,
            levels=self.levels[many],
            sizes=sizes,
            order=order,
        )


def _require_few_cells(cells: int, which: str) -> None:
    if cells > MOST_CELLS:
        raise InputError(
            f"There are {cells:,} cells {which}, and the limit is {MOST_CELLS:,}. Fit a random "
            "sample of the rows."
        )


def _common_patterns(seen: Array, least: int) -> list[Array | slice]:
    """The rows of each pattern of observed cells that more than `least` rows have."""
    if not len(seen):
        return [slice(None)] if seen.shape[1] > least else []
    packed = np.packbits(seen, axis=0)
    order = np.lexsort(packed)
    edges = np.flatnonzero(np.diff(packed[:, order]).any(0)) + 1
    edges = np.r_[0, edges, len(order)]
    return [order[edges[k] : edges[k + 1]] for k in np.flatnonzero(np.diff(edges) > least)]
