"""Fitting one t to pilot runs, where there are too many parameters for weights to do it."""

from dataclasses import replace

import numpy as np
import scipy

from mcmcfit._engine.mixture import Mixture
from mcmcfit._engine.modes import lower_root
from mcmcfit._engine.pilot import pilot
from mcmcfit._types import Array, Generator
from mcmcfit.generic import _moves as moves
from mcmcfit.generic._problem import Problem

BLOCKS = 12  # of a pilot's draws, whose means give standard errors
KEPT = 240 * BLOCKS  # draws of a pilot, however long it is
MOST_PILOTS = 6


def piloted(problem: Problem, t: Mixture, point: Array, rng: Generator) -> tuple[Mixture, int]:
    """The t, refitted to ever longer runs from `point` until they agree; and a fitting burn-in."""
    for thin in (1 << doublings for doublings in range(MOST_PILOTS)):
        with np.errstate(all="ignore"):
            kernel = moves.reverting(problem, t, forgiving=True)
            draws = pilot(kernel, {"position": point.copy()}, rng, 500, KEPT, thin)
            if len(np.unique(draws[:, 0])) < BLOCKS:
                break
            (t, doubt), point = _refitted(t, draws), draws[-1]
        if doubt < 0.3:
            break
    return t, max(1000, 250 * thin)


def _refitted(t: Mixture, draws: Array) -> tuple[Mixture, float]:
    """A step of EM that makes only those changes that stand clear of the draws' noise.

    It comes with the largest change or standard error, in standard deviations.
    """
    z = t.standardised(t.freed(draws))[0]
    squares, dim = (z * z).sum(1), z.shape[1]
    df, variance = _tails(squares, dim)
    z /= np.sqrt(variance)
    pulls = ((df + dim) / (df + squares / variance))[:, None]
    # Axes chosen from the same draws would make much of their noise.
    early = (z * np.sqrt(pulls))[: KEPT // 3]
    axes = np.linalg.eigh(early.T @ early)[1]
    z = z @ axes
    shift, shift_error = _clear(z * pulls, 0)
    spread, spread_error = _clear(((z - shift) ** 2 * pulls)[KEPT // 3 :], 1)
    widths = np.sqrt(spread.clip(0.1))
    frame = np.sqrt(variance) * t.roots[0] @ axes
    refit = replace(t, centres=t.centres + frame @ shift, roots=lower_root(frame * widths)[None])
    doubts = [abs(shift), abs(np.log(widths)), 2 * shift_error / widths, spread_error / widths**2]
    return replace(refit, df=df), float(np.max(doubts))


def _clear(values: Array, usual: float) -> tuple[Array, Array]:
    """Each column's mean, shrunk to `usual` unless it is well apart, and its standard error."""
    means = values.reshape(BLOCKS, -1, values.shape[1]).mean(1)
    gaps, errors = means.mean(0) - usual, means.std(0, ddof=1) / BLOCKS**0.5
    return usual + gaps * (1 - 2 * errors**2 / (gaps**2 + 1e-300)).clip(0), errors


def _tails(squares: Array, dim: int) -> tuple[float, float]:
    """The likeliest degrees of freedom and squared scale of a t, for these squared distances."""
    dfs = np.geomspace(3, 2 * dim, 8)[:, None]
    variances = np.exp(np.log(squares / dim).mean()) * np.geomspace(0.7, 1.3, 9)
    ratios = squares[::4] / variances[:, None]
    heights = -(dfs + dim) / 2 * np.log1p(ratios / dfs[:, :, None]).mean(2)
    heights -= dim / 2 * np.log(dfs * variances) + scipy.special.betaln(dfs / 2, dim / 2)
    i, j = np.unravel_index(heights.argmax(), heights.shape)
    return float(dfs[i, 0]), float(variances[j])
