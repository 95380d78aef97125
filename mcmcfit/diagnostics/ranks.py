"""Rank-normalised split R-hat, effective sizes and Monte Carlo errors (Vehtari et al. 2021)."""

import functools
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import scipy

from mcmcfit._errors import choice
from mcmcfit._kernels import mixing
from mcmcfit._kernels.series import moments
from mcmcfit._types import Array
from mcmcfit.diagnostics.sample import (
    Draws,
    as_sample,
    by_blocks,
    pooled,
    probability,
    sorted_quantiles,
)

_NO_QUANTILES = np.empty(0)


class Mixing(NamedTuple):
    ess_bulk: float
    ess_tail: float
    r_hat: float


@functools.lru_cache(maxsize=4)
def _score_table(size: int) -> Array:
    """Blom's normal score of every rank that `size` values with ties can have."""
    lower = scipy.special.ndtri((np.arange(size) / 2 + 0.625) / (size + 0.25))
    return np.concatenate([lower, -lower[-2::-1]])


def block_mixing(block: Array, probabilities: Array = _NO_QUANTILES) -> Array:
    """A row of `Mixing` and then quantiles for each (chain, draw) array of a block."""
    _, chains, length = block.shape
    if length >= 4:
        return mixing.rank_mixing(block, _score_table(2 * chains * (length // 2)), probabilities)
    rows = np.full((len(block), 3 + len(probabilities)), np.nan)
    if block.size:
        rows[:, 3:] = sorted_quantiles(np.sort(pooled(block)), probabilities)
    return rows


def rank_mixing(draws: Array) -> Mixing:
    """Of (chain, draw) values; all NaN if these are constant, not finite or under 4 a chain."""
    return Mixing(*block_mixing(np.asarray(draws, float)[None])[0].tolist())


def rank_mixings(draws: Array) -> Array:
    """A row of `Mixing` for each parameter of a (chain, draw, parameter) array."""
    return by_blocks(draws, lambda block, _: block_mixing(block))


def mean_ess(draws: Array) -> float:
    """The effective size of (chain, draw) values for estimating their mean."""
    return float(mixing.split_ess(np.asarray(draws, float)[None])[0])


def rhat(x: Draws) -> pd.DataFrame:
    """The larger of rank-normalised split R-hat for location and for spread; want it below 1.01.

    A single chain is judged by its two halves.
    """
    sample = as_sample(x, 4)
    return sample.table(rank_mixings(sample.draws)[:, 2], ["r_hat"])


def ess(
    x: Draws, method: Literal["bulk", "tail", "mean", "sd", "quantile"] = "bulk", prob: float = 0.5
) -> pd.DataFrame:
    """The effective sample size of all chains together, which is small if they disagree.

    "bulk" is that of the ranks, and "tail" the lesser of those for the 5% and 95% quantiles. The
    others are for estimating the mean, the sd, or the quantile at `prob`.
    """
    sample, prob = as_sample(x, 4), probability("prob", prob)
    choice("method", method, ["bulk", "tail", "mean", "sd", "quantile"])

    def sizes(block: Array, _: Array) -> Array:
        if method in ("bulk", "tail"):
            return block_mixing(block)[:, int(method == "tail")]
        if method == "quantile":
            return _quantile_ess(block, np.sort(pooled(block)), prob)
        return mixing.split_ess(block if method == "mean" else _squared_deviations(block))

    return sample.table(by_blocks(sample.draws, sizes), [f"ess_{method}"])


def mcse(
    x: Draws, method: Literal["mean", "sd", "quantile"] = "mean", prob: float = 0.5
) -> pd.DataFrame:
    """The Monte Carlo standard error of the posterior mean, sd, or quantile at `prob`."""
    sample, prob = as_sample(x, 4), probability("prob", prob)
    choice("method", method, ["mean", "sd", "quantile"])

    def errors(block: Array, units: Array) -> Array:
        if method == "quantile":
            return units * _quantile_error(block, prob)
        series = block if method == "mean" else _squared_deviations(block)
        mean, variance = moments(pooled(series))
        if method == "sd":  # by the delta method
            variance *= (1 - 1 / series[0].size) / (4 * mean)
        return units * np.sqrt(variance / mixing.split_ess(series))

    return sample.table(by_blocks(sample.draws, errors), [f"mcse_{method}"])


def _squared_deviations(block: Array) -> Array:
    block -= moments(pooled(block))[0][:, None, None]
    return np.square(block, out=block)


def _quantile_ess(block: Array, ordered: Array, prob: float) -> Array:
    edges = sorted_quantiles(ordered, np.array([prob]))
    sizes = mixing.split_ess(np.less_equal(block, edges[:, None], out=block))
    tied = np.isnan(sizes) & (ordered[:, 0] < ordered[:, -1])  # the quantile is the largest value
    return np.where(tied, block.shape[1] * (block.shape[2] // 2 * 2), sizes)


def _quantile_error(block: Array, prob: float) -> Array:
    """Half the distance between the order statistics one sd either side of the quantile."""
    ordered = np.sort(pooled(block))
    sizes, count = _quantile_ess(block, ordered, prob)[:, None], ordered.shape[1]
    levels = scipy.special.ndtr([-1, 1])
    shares = scipy.special.betaincinv(sizes * prob + 1, sizes * (1 - prob) + 1, levels)
    low, high = np.clip(np.nan_to_num(shares) * count - 1, 0, count - 1).T
    rows = np.arange(len(block))
    spans = ordered[rows, np.ceil(high).astype(int)] - ordered[rows, low.astype(int)]
    return np.where(sizes[:, 0] > 0, spans / 2, np.nan)
