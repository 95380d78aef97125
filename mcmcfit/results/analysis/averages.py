"""Averages over the fitted rows of the predicted mean, or of its derivative, at each draw.

With many rows, an average is a smooth function of draws that lie close together. It is then
computed in full at a few anchor draws only. At the others, it is predicted by least squares from
the parameters and from the same average over a sample of the rows. The sample grows until the
anchors are predicted well enough, and so at worst takes in every row, which is exact.
"""

import functools
import itertools
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import scipy

from mcmcfit._inputs.design import Rows
from mcmcfit._inputs.scenarios import Step
from mcmcfit._types import Array
from mcmcfit.results.analysis.blocks import in_parallel, spans

if TYPE_CHECKING:
    from mcmcfit.results.regression import RegressionFit

TILE_ROWS = 1024
FIRST_SAMPLE = 128
OUTLYING_ANCHORS = 16


class Stage(NamedTuple):
    """Places among the chosen draws, and among the rows."""

    draws: Array
    rows: Array | slice


# From a stage's number to the (draw, ...) sums over its rows.
Total = Callable[[int], Array]


def difference(first: Total, second: Total) -> Total:
    return lambda stage: first(stage) - second(stage)


class _Anchors:
    """Evenly spaced draws and the most outlying ones, from which to predict the rest."""

    def __init__(self, parameters: Array, count: int) -> None:
        standard = (parameters - parameters.mean(0)) / np.maximum(parameters.std(0), 1e-300)
        outlying = abs(standard).max(1).argsort()[-OUTLYING_ANCHORS:]
        self.places = np.union1d(np.arange(count) * len(parameters) // count, outlying)
        design = np.column_stack([np.ones(len(standard)), standard])
        left, sizes, right = np.linalg.svd(design[self.places], full_matrices=False)
        kept = sizes > 1e-10 * sizes[0]
        # A basis for linear functions of the parameters, orthonormal at the anchors.
        self._basis, self._own = design @ (right[kept].T / sizes[kept]), left[:, kept]

    @np.errstate(all="ignore")
    def predict(self, exact: Array, sampled: Array) -> tuple[Array, float]:
        """(draw, output) values from the `exact` ones, and their error in posterior sds."""
        trend = self._own.T @ exact
        curve = sampled - self._basis @ (self._own.T @ sampled[self.places])
        curve = np.nan_to_num(curve / np.linalg.norm(curve[self.places], axis=0))
        residuals, own = exact - self._own @ trend, curve[self.places]
        slopes = (own * residuals).sum(0)
        values = self._basis @ trend + slopes * curve
        values[self.places] = exact
        # Each anchor's error, had it been left out of the fit.
        missed = (residuals - slopes * own) / (1 - (self._own**2).sum(1)[:, None] - own**2)
        # A long tail would inflate the sd, and so hide errors in the rest.
        spread = np.minimum(values.std(0), np.ptp(np.quantile(values, [0.16, 0.84], 0), 0) / 2)
        errors = np.sqrt((missed**2).mean(0)) / np.maximum(spread, 1e-300)
        return values, float(errors.max()) if np.isfinite(sampled).all() else np.inf


class Averager:
    """`mean` and `derivatives` say what is to be summed, and `draws` sums it.

    `error` is the largest so far: the root mean square error of a draw, in posterior sds.
    """

    def __init__(self, fit: "RegressionFit", picked: Array, tolerance: float) -> None:
        self.fit, self.picked, self.family = fit, picked, fit._family
        self.tolerance, self.error = tolerance, 0.0
        self.shares = fit._rows.weights / fit._rows.weights.sum()
        self.parameters = fit._parameters(picked)
        probe = np.zeros((1, 1))
        with np.errstate(all="ignore"):
            self.linear = self.family.additive and (
                self.family.mean(probe, self.parameters[:1], fit._rows[:1]) is probe
            )
        self._plan()

    def _plan(self) -> None:
        """The first stage has every row; any others have every draw, and share out the rows."""
        every, count = np.arange(len(self.picked)), len(self.shares)
        anchors = 2 * self.parameters.shape[1] + 64
        self.stages = [Stage(every, slice(None))]
        smooth = self.fit._has_plain_link and not self.linear
        if smooth and self.tolerance and count > 4 * FIRST_SAMPLE and len(every) > 3 * anchors:
            self.anchors = _Anchors(self.parameters, anchors)
            # In random order, the heavier rows tending to come first.
            order = np.argsort(-self.shares / np.random.default_rng(0).exponential(size=count))
            ends = [FIRST_SAMPLE << k for k in range((count // (2 * FIRST_SAMPLE)).bit_length())]
            self.stages = [Stage(self.anchors.places, slice(None))]
            self.stages += [Stage(every, np.sort(part)) for part in np.split(order, ends)]

    def draws(self, total: Total) -> Array:
        """The sum over all the rows, for each draw."""
        exact, last = total(0), len(self.stages) - 1
        if not last:
            return exact
        sampled = total(1)
        for stage in range(2, last + 1):
            flat = (values.reshape(len(values), -1) for values in (exact, sampled))
            values, error = self.anchors.predict(*flat)
            if error <= self.tolerance:
                self.error = max(self.error, error)
                return values.reshape(sampled.shape)
            sampled = sampled + total(stage)
        return sampled

    def _total(self, function: Callable[..., Array], rows: Rows, weights: Array) -> Total:
        """Of a family's `function` times (row, ...) `weights`, whose further axis comes last."""

        @functools.cache
        def total(stage: int) -> Array:
            draws, which = self.stages[stage]
            chosen, factors = rows[which], weights[which]
            tiles = [(chosen[span], factors[span]) for span in spans(len(factors), 1, TILE_ROWS)]
            across = len(tiles[0][1]) * max(len(self.family.categories), 1)

            def work(job: tuple[slice, slice]) -> Any:
                picked, theta = self.picked[draws[job[0]]], self.parameters[draws[job[0]]]
                return sum(
                    _weighted(function(self.fit._link(picked, tile), theta, tile), factor)
                    for tile, factor in tiles[job[1]]
                )

            groups = spans(len(tiles), 1, 8)
            jobs = list(itertools.product(spans(len(draws), across), groups))
            parts = in_parallel(work, jobs)
            return np.concatenate(
                [sum(itertools.islice(parts, len(groups) - 1), first) for first in parts]
            )

        return total

    def mean(self, rows: Rows, shares: Array | None = None) -> Total:
        shares = self.shares if shares is None else shares
        if self.linear:
            rows, shares = _merged(rows, shares)
        return self._total(self.family.mean, rows, shares)

    @np.errstate(all="ignore")
    def derivatives(self, rows: Rows, steps: Iterable[tuple[str, Step]]) -> dict[str, Array]:
        """For each draw, the average derivative along each named step from the `rows`."""
        result, moving, rates = {}, {}, []
        for name, step in steps:
            above, below, shares = step.above, step.below, self.shares / step.length
            if self.family.additive and _differ_only_in_x(above, below):
                change = np.column_stack([above.x - below.x, above.offset - below.offset])
                moving[name] = np.flatnonzero(change.any(0))
                rates.append(change[:, moving[name]] * shares[:, None])
            else:
                ends = (self.mean(end, shares) for end in (above, below))
                result[name] = self.draws(difference(*ends))
        if moving:
            values = self.draws(self._through_eta(rows, list(moving.values()), np.hstack(rates)))
            result.update(zip(moving, np.moveaxis(values, -1, 0), strict=True))
        return result

    def _through_eta(self, rows: Rows, moving: list[Array], rates: Array) -> Total:
        """One pass serves many variables: the mean's slope in eta, times eta's in each of them.

        Each moves some columns of x, or the offset after them, at its columns of `rates`.
        """
        size, ends = rows.x.shape[1], np.cumsum([len(places) for places in moving])
        coefficients = np.insert(self.parameters[:, :size], size, 1, axis=1)
        slopes = self._total(self.family.slope, rows, rates)

        def total(stage: int) -> Array:
            own = coefficients[self.stages[stage].draws]
            sums = np.tile(rates.sum(0), (len(own), 1)) if self.linear else slopes(stage)
            parts = zip(np.split(sums, ends[:-1], -1), moving, strict=True)
            return np.stack([np.einsum("d...j,dj->d...", s, own[:, at]) for s, at in parts], -1)

        return total


def _merged(rows: Rows, shares: Array) -> tuple[Rows, Array]:
    """One average row for each group, or for them all, which is as good where the mean is eta."""
    groups = rows.columns.get("group")
    codes = np.zeros(len(shares), np.intp) if groups is None else groups.factorize()[0]
    totals = np.bincount(codes, shares)
    parts = shares / np.where(totals != 0, totals, 1)[codes]
    if groups is None:
        average, members = parts[None], rows[:1]
    else:
        average = scipy.sparse.csc_array((parts, codes, np.arange(len(codes) + 1)))
        members = rows[np.unique(codes, return_index=True)[1]]
    x, offset = average @ rows.x, average @ rows.offset
    matrices = {key: average @ matrix for key, matrix in rows.matrices.items()}
    return replace(members, x=x, offset=offset, matrices=matrices), totals


def _weighted(values: Array, weights: Array) -> Array:
    """The sum over rows of (draw, row, ...) values. Categories lie furthest apart in memory."""
    if values.ndim == 2:
        return values @ weights
    return (values.transpose(2, 0, 1) @ weights).swapaxes(0, 1)


def _differ_only_in_x(first: Rows, second: Rows) -> bool:
    """Or in the offset."""
    return all(column.equals(second.columns[key]) for key, column in first.columns.items()) and all(
        np.array_equal(matrix, second.matrices[key]) for key, matrix in first.matrices.items()
    )
