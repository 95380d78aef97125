"""Plots of how well each parameter's chains mix and agree."""

from typing import Any

import numpy as np

from mcmcfit._engine.settings import whole_number
from mcmcfit._types import Array
from mcmcfit.diagnostics import autocorr as autocorrelations
from mcmcfit.diagnostics import gelman_diag, geweke_diag
from mcmcfit.diagnostics.sample import as_sample, probability
from mcmcfit.diagnostics.summary import quantiles_of
from mcmcfit.results.chain import Chain
from mcmcfit.results.plots.layout import Panels
from mcmcfit.results.plots.style import BLUE, GREY, ORANGE, colour

GUIDE = {"color": GREY, "linewidth": 0.7, "linestyle": "--"}


def rank(
    fit: Chain, parameters: Any = None, *, bins: int = 20, most: int = 16, ax: Any = None
) -> Any:
    """Each chain's histogram of its draws' ranks among all draws; flat if the chains agree."""
    panels, bins = Panels(fit, parameters, most), whole_number("bins", bins, 2)
    panels.lay_out(ax, "Rank among all draws", "Chain")
    for panel, name in panels:
        heights = _rank_counts(panels.chain[name], bins)
        unit, edges = 0.9 / heights.max(), np.linspace(0, panels.chain[name].size, bins + 1)
        for c, own in enumerate(heights):
            panel.stairs(c + unit * own, edges, baseline=c, fill=True, color=colour(c), alpha=0.8)
            panel.axhline(c + unit * own.mean(), **(GUIDE | {"color": "black"}))
        named = np.arange(0, len(heights), -(-len(heights) // 8))
        panel.set_yticks(named + 0.4, map(str, named))
        panel.set(xlim=(0, edges[-1]), ylim=(0, len(heights)))
    return panels.figure


def _rank_counts(values: Array, bins: int) -> Array:
    """(chain, bin) counts. Tied draws are spread evenly over the ranks that they share."""
    _, which, ties = np.unique(values, return_inverse=True, return_counts=True)
    ranks, edges = np.cumsum([0, *ties]), np.linspace(0, values.size, bins + 1)
    below = (
        np.bincount(own + 1, minlength=len(ranks)).cumsum() for own in which.reshape(values.shape)
    )
    return np.diff([np.interp(edges, ranks, own) for own in below])


def autocorr(
    fit: Chain, parameters: Any = None, *, lags: int = 40, most: int = 16, ax: Any = None
) -> Any:
    """Each chain's autocorrelation, up to `lags` draws apart."""
    panels = Panels(fit, parameters, most)
    steps = range(min(whole_number("lags", lags, 1) + 1, len(fit.iterations)))
    tables = [
        autocorrelations(Chain(own[None], panels.chain.names, fit.iterations), steps)
        for own in panels.chain.draws
    ]
    panels.lay_out(ax, "Lag in iterations", "Autocorrelation")
    floor = np.nan_to_num(tables).min(initial=-0.05) - 0.05
    for panel, name in panels:
        panel.axhline(0, **GUIDE)
        for c, table in enumerate(tables):
            panel.plot(table.index, table[name], color=colour(c), linewidth=1)
        panel.set_ylim(floor, 1.05)
    return panels.chain_key()


def _checkpoints(fit: Chain, least: int) -> list[int]:
    """Up to 50 evenly spaced iterations, each with `least` draws or more up to it."""
    length = len(as_sample(fit, least).iterations)
    counts = np.unique(np.linspace(max(least, length // 50), length, 50).astype(int))
    return [fit.iterations[count - 1] for count in counts]


def running(
    fit: Chain, parameters: Any = None, *, level: float = 0.95, most: int = 16, ax: Any = None
) -> Any:
    """Each chain's median and central `level` interval, from the draws up to each iteration."""
    panels, ends = Panels(fit, parameters, most), _checkpoints(fit, 2)
    shares = [0.5 + sign * probability("level", level) / 2 for sign in (-1, 0, 1)]
    panels.lay_out(ax, "Iteration", "Running quantiles")
    for panel, name in panels:
        columns = Chain(panels.chain[name].T[None], None, fit.iterations)  # a column a chain
        paths = np.array([quantiles_of(columns.window(end=end).draws, shares) for end in ends])
        for c in range(paths.shape[1]):
            panel.plot(ends, paths[:, c, 1], color=colour(c), linewidth=1.1)
            panel.plot(ends, paths[:, c, ::2], color=colour(c), linewidth=0.8, linestyle="--")
    outer = f"{100 * shares[0]:.3g}% and {100 * shares[2]:.3g}%"
    return panels.chain_key(("median", {"color": GREY}), (outer, GUIDE))


def gelman(
    fit: Chain, parameters: Any = None, *, confidence: float = 0.95, most: int = 16, ax: Any = None
) -> Any:
    """The shrink factor of `gelman_diag`, from the draws up to each iteration."""
    panels, ends = Panels(fit, parameters, most), _checkpoints(fit, 20)
    windows = (panels.chain.window(end=end) for end in ends)
    factors = np.array([gelman_diag(part, confidence, multivariate=False) for part in windows])
    panels.lay_out(ax, "Last iteration", "Shrink factor")
    upper = {"color": ORANGE, "linestyle": "--"}
    for j, (panel, _) in enumerate(panels):
        panel.axhline(1, color=GREY, linewidth=0.7)
        panel.plot(ends, factors[:, j, 0], color=BLUE, linewidth=1.2)
        panel.plot(ends, factors[:, j, 1], linewidth=1, **upper)
    return panels.key([("estimate", {"color": BLUE}), (f"{50 + 50 * confidence:g}% limit", upper)])


def geweke(
    fit: Chain,
    parameters: Any = None,
    *,
    frac1: float = 0.1,
    frac2: float = 0.5,
    most: int = 16,
    ax: Any = None,
) -> Any:
    """Each chain's `geweke_diag` z, as more and more of its first half is dropped."""
    panels, length = Panels(fit, parameters, most), len(as_sample(fit, 20).iterations)
    starts = [fit.iterations[k] for k in np.unique(np.linspace(0, length // 2, 20).astype(int))]
    scores = np.array([geweke_diag(panels.chain.window(start), frac1, frac2) for start in starts])
    scores = scores.reshape(len(starts), len(panels.chain.names), -1)
    panels.lay_out(ax, "First iteration", "Geweke z")
    band = {"color": GREY, "alpha": 0.15}
    for j, (panel, _) in enumerate(panels):
        panel.axhspan(-1.96, 1.96, linewidth=0, **band)
        for c, own in enumerate(scores[:, j].T):
            panel.plot(starts, own, "o", color=colour(c), markersize=2.5)
        reach = 1.1 * abs(scores[:, j]).max(initial=3, where=np.isfinite(scores[:, j]))
        panel.set_ylim(-reach, reach)
    return panels.chain_key(("95% band", band | {"linewidth": 8}))
