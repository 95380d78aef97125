"""The fit of an item response model: ranks, medians and fitted probabilities."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mcmcfit._engine.settings import whole_number
from mcmcfit._engine.worker import Worker
from mcmcfit._errors import InputError, suggestion
from mcmcfit._inputs.votes import texts
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.item_response import mean_probabilities
from mcmcfit._types import Array
from mcmcfit.results.analysis.intervals import tails
from mcmcfit.results.chain import Chain

MOST_FITTED_CELLS = 50_000_000
_VALUES_AT_ONCE = 1 << 21


@dataclass(frozen=True)
class VoteTable:
    """The votes that were fitted. An ideal point belongs to one subject and one period."""

    subjects: pd.Index
    items: pd.Index
    dimensions: int
    point_subjects: Array
    point_periods: Array
    item_periods: Array
    period_labels: Array | None  # None for a static model
    cells: tuple[Array, Array, Array]  # signs, items and subjects' edges, as a CSR matrix has them
    all_columns: Array  # what the kernel records if it stores everything

    @property
    def points(self) -> pd.Index:
        subjects = self.subjects.to_flat_index()[self.point_subjects].rename("subject")
        if self.period_labels is None:
            return subjects
        periods = self.period_labels[self.point_periods]
        return pd.MultiIndex.from_arrays([subjects, periods], names=["subject", "period"])

    def points_of(self, subjects: Array, items: Array) -> Array:
        """The ideal point behind each pair, or -1 outside the subject's periods."""
        edges = np.searchsorted(self.point_subjects, np.arange(len(self.subjects) + 1))
        points = (edges[:-1] - self.point_periods[edges[:-1]])[subjects] + self.item_periods[items]
        return np.where((edges[subjects] <= points) & (points < edges[subjects + 1]), points, -1)


class IdealPointFit(Chain):
    """A `Chain` of an item response model.

    Tables have a row for each subject, or in a dynamic model for each subject and period, and
    there a subject is ranked among those who served in that period.
    """

    def ideal_points(self, level: float = 0.95, dimension: int = 1) -> pd.DataFrame:
        """The mean, sd, median and central `level` interval of each ideal point."""
        theta, shares = self._theta(dimension), _shares(level)
        blocks = np.array_split(theta, theta.size // _VALUES_AT_ONCE + 1, axis=1)
        columns = list(np.hstack([_described(block, shares) for block in blocks]))
        return self._table(columns, ["mean", "sd", *_headings(shares)])

    def ranks(self, level: float = 0.95, dimension: int = 1) -> pd.DataFrame:
        """Each subject's mean and median rank and its central `level` interval; 1 is the lowest."""
        theta, shares = self._theta(dimension), _shares(level)
        ranks = np.empty(theta.shape, np.int32, order="F")
        for draws, order in self._orders(theta):
            np.put_along_axis(ranks[draws], order, 1 + np.arange(order.shape[1]), axis=1)
        means = ranks.mean(0)
        bounds = np.quantile(ranks, shares, axis=0, method="inverted_cdf", overwrite_input=True)
        return self._table([means, *bounds], ["mean", *_headings(shares)])

    def median_probability(self, dimension: int = 1) -> pd.Series:
        """The probability of being the median. Of an even number, the middle two share a draw."""
        return self._holds_rank(None, dimension).rename("median_probability")

    def pivot_probability(self, rank: int, dimension: int = 1) -> pd.Series:
        """The probability of holding one rank, such as the 60th of 100 for a filibuster."""
        return self._holds_rank(whole_number("rank", rank, 1), dimension).rename(
            "pivot_probability"
        )

    def fitted(self, subjects: Any = None, items: Any = None, *, draws: int = 1000) -> pd.DataFrame:
        """The posterior probability of a yes, for every subject and item or for those listed.

        It averages over about `draws` draws. If the items or the ideal points were not stored,
        those are further draws from the ends of the chains. It is NaN outside a subject's periods.
        """
        votes = self._votes
        rows = _chosen("subjects", subjects, votes.subjects)
        columns = _chosen("items", items, votes.items)
        if len(rows) * len(columns) > MOST_FITTED_CELLS:
            raise InputError(
                f"A table of {len(rows):,} subjects by {len(columns):,} items is over the limit of "
                f"{MOST_FITTED_CELLS:,} cells. List some of either, or use fitted_votes()."
            )
        values = self._probabilities(rows.repeat(len(columns)), np.tile(columns, len(rows)), draws)
        return pd.DataFrame(
            values.reshape(len(rows), len(columns)), votes.subjects[rows], votes.items[columns]
        )

    def fitted_votes(self, *, draws: int = 1000) -> pd.DataFrame:
        """A row for each observed vote: `subject`, `item`, `vote` and, as in `fitted`, `fitted`."""
        votes = self._votes
        signs, items, edges = votes.cells
        subjects = np.arange(len(votes.subjects)).repeat(np.diff(edges))
        return pd.DataFrame(
            {
                "subject": votes.subjects.to_flat_index()[subjects],
                "item": votes.items.to_flat_index()[items],
                "vote": (signs > 0).astype(int),
                "fitted": self._probabilities(subjects, items.astype(np.intp), draws),
            }
        )

    def plot(self, kind: str = "trace", parameters: Any = None, **options: Any) -> Any:
        """As `Chain.plot`. The "interval" plot of "theta" shows one `dimension`, by default 1."""
        if kind != "interval" or not (isinstance(parameters, str) and parameters == "theta"):
            return super().plot(kind, parameters, **options)
        dimension = options.pop("dimension", 1)
        theta = self._theta(dimension).reshape(*self.draws.shape[:2], -1)
        if self._votes.dimensions == 1:
            return super().plot(kind, parameters, **options)
        names = [f"theta {dimension}[{subject}]" for subject in texts(self._votes.subjects)]
        return Chain(theta, names).plot(kind, **options)

    @property
    def _votes(self) -> VoteTable:
        votes: VoteTable = self._details["votes"]
        return votes

    def _table(self, columns: list[Array], headings: list[str]) -> pd.DataFrame:
        return pd.DataFrame(dict(zip(headings, columns, strict=True)), self._votes.points)

    def _theta(self, dimension: int) -> Array:
        """One dimension's (draw, ideal point) values."""
        size, points = self._votes.dimensions, len(self._votes.point_subjects)
        if whole_number("dimension", dimension, 1) > size:
            raise InputError(f"dimension must be from 1 to {size}, not {dimension}.")
        if not self.names[0].startswith("theta["):
            raise InputError("The ideal points were not stored. Fit with store_ability=True.")
        return self.draws.reshape(-1, len(self.names))[:, int(dimension) - 1 : points * size : size]

    def _orders(self, theta: Array) -> Iterator[tuple[slice, Array]]:
        """For each period and batch of draws, its ideal points' places from lowest to highest."""
        ties = np.random.default_rng(0)  # subjects fixed at one value take its ranks in turn
        for period in np.unique(self._votes.point_periods):
            members = np.flatnonzero(self._votes.point_periods == period)
            step = _VALUES_AT_ONCE // len(members) + 1
            for start in range(0, len(theta), step):
                draws = slice(start, start + step)
                values = theta[draws].take(members, axis=1)
                fixed = np.flatnonzero(values[0] == values[-1])
                values[:, fixed] += ties.normal(0, 1e-10, (len(values), len(fixed)))
                yield draws, members[values.argsort(axis=1)]

    def _holds_rank(self, rank: int | None, dimension: int) -> pd.Series:
        theta = self._theta(dimension)
        counts, most = np.zeros(theta.shape[1]), np.bincount(self._votes.point_periods).max()
        if rank is not None and rank > most:
            raise InputError(f"rank must be from 1 to {most}, the number of subjects, not {rank}.")
        for _, order in self._orders(theta):
            size = order.shape[1]
            held = (
                order[:, (size - 1) // 2 : size // 2 + 1]
                if rank is None
                else order[:, rank - 1 : rank]
            )
            counts += np.bincount(held.ravel(), minlength=len(counts)) / max(held.shape[1], 1)
        return pd.Series(counts / len(theta), self._votes.points)

    def _probabilities(self, subjects: Array, items: Array, draws: int) -> Array:
        votes, size = self._votes, self._votes.dimensions
        points = votes.points_of(subjects, items)
        served = points >= 0
        points, items = points[served], items[served]
        split, count = len(votes.point_subjects) * size, len(votes.items)
        totals, seen = np.zeros(len(points)), 0
        for batch in self._whole_draws(whole_number("draws", draws, 1)):
            values = np.ascontiguousarray(batch.T)
            theta, alpha, beta, _ = np.split(values, np.cumsum([split, count, count * size]))
            theta, step = theta.reshape(-1, size, len(batch)), 32 * _VALUES_AT_ONCE // len(batch)
            loadings = np.concatenate([alpha[:, None], beta.reshape(count, size, -1)], axis=1)
            for start in range(0, len(points), step):  # short calls, so that Ctrl-C is prompt
                part = slice(start, start + step)
                totals[part] += len(batch) * mean_probabilities(
                    theta, loadings, points[part], items[part]
                )
            seen += len(batch)
        result = np.full(len(served), np.nan)
        result[served] = totals / seen
        return result

    def _whole_draws(self, wanted: int) -> Iterator[Array]:
        """Batches of (draw, parameter) values, with the ideal points and items both there."""
        columns = self._votes.all_columns
        each = math.ceil(wanted / len(self.draws))
        step = max(_VALUES_AT_ONCE // len(columns), 16)
        if len(self.names) == len(columns):
            for chain in self.draws[:, :: max(self.draws.shape[1] // each, 1)]:
                yield from np.split(chain, range(step, len(chain), step))
            return
        if self._run is None:
            raise InputError("These draws lack the items. Fit with store_item=True.")
        recipe = self._run.recipe
        kernel = Blueprint(recipe.kernel.part, **recipe.kernel.arguments | {"columns": columns})
        for checkpoint in self._run.checkpoints:
            worker = Worker(replace(recipe, kernel=kernel), checkpoint, self._run.burnin, 1)
            for start in range(0, each, step):
                batch = np.empty((min(step, each - start), len(columns)))
                worker.work(worker.burnin + worker.kept + len(batch), batch, math.inf)
                yield batch


def _described(draws: Array, shares: list[float]) -> Array:
    rows = np.array(draws.T, order="C")
    rows.sort()  # which is vectorised, and leaves `quantile` little to do
    return np.vstack([rows.mean(1), rows.std(1, ddof=1), np.quantile(rows, shares, axis=1)])


def _shares(level: float) -> list[float]:
    low, high = tails(level)
    return [low, 0.5, high]


def _headings(shares: list[float]) -> list[str]:
    return [f"{100 * share:g}%" for share in shares]


def _chosen(argument: str, wanted: Any, labels: pd.Index) -> Array:
    if wanted is None:
        return np.arange(len(labels))
    place = {name: j for j, name in enumerate(texts(labels))}
    names = [str(name) for name in ([wanted] if np.isscalar(wanted) else wanted)]
    for name in names:
        if name not in place:
            raise InputError(
                f"{name!r} is not among the fitted {argument}. {suggestion(name, place)}"
            )
    return np.array([place[name] for name in names], np.intp)
