"""Checking draws against the density that they should have, after Ritter and Tanner (1992)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mcmcfit._engine.machine import one_blas_thread
from mcmcfit._engine.mixture import fit_to_draws, weigh
from mcmcfit._engine.proposal import normalised
from mcmcfit._errors import InputError, listed
from mcmcfit._kernels.target import Target
from mcmcfit._types import Array
from mcmcfit.diagnostics.ranks import mean_ess
from mcmcfit.generic._problem import pose
from mcmcfit.generic._search import fixed_rng
from mcmcfit.results.chain import Chain
from mcmcfit.results.names import positions

LEAST_DRAWS = 200  # in a window, over all chains
MOST_DRAWS = 4000
MOST_Z = 4.5
LEAST_WEIGHT_ESS = 50


@dataclass(frozen=True, repr=False)
class Stopper:
    """A row of `table` for each window of draws; the last decides whether the check has `passed`.

    `spread` is the standard deviation of the log weights, density over draws' density. It falls as
    the chains converge, to a floor set by the error in the latter. `gap` is the largest difference
    between a region's share of the draws and its share once they are reweighted, and `z` the
    largest such difference in standard errors. `weight_ess` is what the reweighting is worth.
    """

    table: pd.DataFrame
    passed: bool

    def __repr__(self) -> str:
        last = self.table.iloc[-1]
        if self.passed:
            verdict = "Passed: where the chains have been, they agree with the density."
        elif last["weight_ess"] < LEAST_WEIGHT_ESS:
            verdict = "NOT PASSED: the weights are too uneven; the draws may be far from the mass."
        else:
            verdict = f"NOT PASSED: some region's share of the draws is off by {last['gap']:.2f}."
        return f"{self.table.round(3)}\n\n{verdict}"


@one_blas_thread()
def gibbs_stopper(
    fit: Chain,
    fun: Any,
    *,
    names: Sequence[str] | None = None,
    args: Any = (),
    vectorized: bool = False,
) -> Stopper:
    """Check any chain against its log density, by the ratio of that to the draws' own density.

    The ratio is constant once the chains have converged. Unlike R-hat, it sees a wrong conditional,
    and chains that agree on the wrong shares for two modes. It misses a mode far from all draws.
    The draws' density is a fitted Student t mixture or, for whole numbers, their frequencies.

    Parameters
    ----------
    fun, args, vectorized
        As for `metrop1r`.
    names
        The parameters or blocks of `fit` that `fun` takes, in order; by default all.
    """
    if not isinstance(fit, Chain):
        raise InputError("fit must be a Chain; wrap an array as mf.Chain(draws, names).")
    chosen = positions(fit.names, fit.names if names is None else names)
    draws, labels = fit.draws[:, :, chosen], np.array(fit.names)[chosen]
    chains, length, _ = draws.shape
    ends = [length >> k for k in (3, 2, 1, 0) if chains * (length >> k) >= 2 * LEAST_DRAWS]
    if not ends or length < 16:
        raise InputError(f"The check needs {2 * LEAST_DRAWS} draws in all, and 16 in each chain.")
    target = pose(fun, draws[0, -1], list(labels), args, vectorized, "a draw").blueprint().build()
    whole, constant = (draws % 1 == 0).all((0, 1)), np.ptp(draws, axis=(0, 1)) == 0
    if not whole.all() and (whole | constant).any():
        raise InputError(
            f"{listed(labels[whole | constant])} are discrete or constant while others are not. "
            "Sum them out of fun, and leave them out of names."
        )
    rows = []
    for end in ends:
        window = draws[:, end // 2 : end : max(chains * end // (2 * MOST_DRAWS), 1)]
        rows.append(_counted(target, window) if whole.all() else _smoothed(target, window))
    index = pd.Index([f"{end // 2 + 1}-{end}" for end in ends], name="draws")
    table = pd.DataFrame(rows, index, ["spread", "gap", "z", "weight_ess"])
    last = table.iloc[-1]
    return Stopper(table, bool(last["z"] < MOST_Z and last["weight_ess"] >= LEAST_WEIGHT_ESS))


def _smoothed(target: Target, window: Array) -> tuple[float, ...]:
    points = window.reshape(-1, target.dim)
    if not np.ptp(points, axis=0).all():
        return np.inf, 1, np.inf, 0
    components = int(np.clip(len(points) // (20 * target.dim**2), 1, 6))
    mixture = fit_to_draws(points, components, df=max(10, 2 * target.dim))
    sample, heights = (
        weigh(target, mixture.guarded(), fixed_rng(), 8192),
        target.log_density(points),
    )
    seen, fresh = np.column_stack([points, heights]), np.c_[sample.points, sample.log_target]
    with np.errstate(invalid="ignore"):
        spread = np.std(heights - mixture.log_density(points))
    return spread, *_gaps(seen, len(window), fresh, sample.weights, sampled=True)


def _counted(target: Target, window: Array) -> tuple[float, ...]:
    points = window.reshape(-1, target.dim)
    cells, which, counts = np.unique(points, axis=0, return_inverse=True, return_counts=True)
    if (counts == 1).sum() > len(points) / 4:
        raise InputError(
            "Too many of these whole-number draws occur only once to tell their frequencies. Check "
            "fewer parameters, against their marginal density."
        )
    heights, which = target.log_density(cells), which.ravel()
    values = np.column_stack([cells, heights])
    with np.errstate(invalid="ignore"):
        spread = np.std((heights - np.log(counts))[which])
    return spread, *_gaps(values[which], len(window), values, normalised(heights), sampled=False)


def _gaps(
    seen: Array, chains: int, fresh: Array, weights: Array, sampled: bool
) -> tuple[float, float, float]:
    """Compare the regions below five quantiles of each column: the parameters and the density."""
    gaps, scores = [0.0], [0.0]
    for own, other in zip(seen.T, fresh.T, strict=True):
        for edge in np.quantile(own, [0.05, 0.25, 0.5, 0.75, 0.95], method="lower"):
            below, weighted = own <= edge, other <= edge
            share, right = below.mean(), weights @ weighted
            # Each chain's own ESS, for that of chains which disagree would excuse any gap.
            sizes = [mean_ess(chain[None]) for chain in below.reshape(chains, -1)]
            variance = max(share * (1 - share), right * (1 - right), 1 / len(own))
            variance /= np.minimum(np.nan_to_num(sizes, nan=np.inf), len(own) / chains).sum()
            variance += sampled * weights**2 @ (weighted - right) ** 2
            gaps.append(abs(share - right))
            scores.append(gaps[-1] / variance**0.5)
    worth = 1 / (weights @ weights) if weights.any() else 0
    return max(gaps), max(scores), worth if sampled else len(seen)
