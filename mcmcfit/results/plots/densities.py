"""Plots of each parameter's values: traces, and densities with their priors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy

from mcmcfit._errors import InputError, suggestion
from mcmcfit._types import Array
from mcmcfit.results.chain import Chain
from mcmcfit.results.plots.layout import Panels, title
from mcmcfit.results.plots.style import BLUE, VERMILION, colour

BINS = 400
MOST_TRACE_POINTS = 2500
PRIOR = {"color": VERMILION, "linestyle": "--", "linewidth": 1.3}


def trace(fit: Chain, parameters: Any = None, *, most: int = 12, ax: Any = None) -> Any:
    """Each chain's trace beside its density. Given one axes a parameter, just the traces."""
    panels = Panels(fit, parameters, most)
    names, labels = panels.chain.names, np.array(fit.iterations)
    columns = 1 if ax is not None and np.size(ax) < 2 * len(names) else 2
    size = 9, 1.3 * len(names) + 1.4
    panels.take(ax, (len(names), 2), size, columns * len(names), (0.4, 0.5), width_ratios=[5, 2])
    for k, name in enumerate(names):
        values, left = panels.chain[name], panels.axes[columns * k]
        title(left, name, 70)
        for c, series in enumerate(values):
            shown = _extremes(series)
            left.plot(labels[shown], series[shown], color=colour(c), linewidth=0.4, alpha=0.75)
        left.margins(x=0.005)
        if columns == 2:
            right, span = panels.axes[2 * k + 1], view(values)
            for c, series in enumerate(values):
                draw_density(right, series, span, colour(c))
            right.set(yticks=[], ylim=(0, None))
            right.spines["left"].set_visible(False)
    left.set_xlabel("Iteration", fontsize=9)
    return panels.chain_key()


def _extremes(series: Array) -> Array:
    """The places of the least and greatest draw of each stretch, so that no excursion is lost."""
    if len(series) <= MOST_TRACE_POINTS:
        return np.arange(len(series))
    width = -(-2 * len(series) // MOST_TRACE_POINTS)
    stretches = np.pad(series, (0, -len(series) % width), "edge").reshape(-1, width)
    starts = width * np.arange(len(stretches))
    return np.union1d(starts + stretches.argmin(1), starts + stretches.argmax(1))


def density(
    fit: Chain,
    parameters: Any = None,
    *,
    prior: bool | Mapping[str, Any] = True,
    most: int = 16,
    ax: Any = None,
) -> Any:
    """The posterior densities, with each prior that the fit knows or that `prior` gives.

    `prior` maps names to scipy.stats distributions or density functions; False leaves priors out.
    """
    if not isinstance(prior, bool | Mapping):
        raise InputError("prior must be True, False, or a dict such as {'x': stats.norm(0, 1)}.")
    for name in set(prior if isinstance(prior, Mapping) else ()) - set(fit.names):
        raise InputError(f"prior has no parameter {name!r}. {suggestion(name, fit.names)}")
    panels, overlaid = Panels(fit, parameters, most), False
    panels.lay_out(ax, "", "Density")
    for panel, name in panels:
        low, high = span = view(panels.chain[name])
        peak = draw_density(panel, panels.chain[name], span, BLUE, filled=True)
        grid = np.linspace(low - (high - low) / 10, high + (high - low) / 10, BINS)
        heights = None if prior is False or not peak else _prior_heights(fit, prior, name, grid)
        if heights is not None:
            panel.plot(grid, heights, **PRIOR)
            peak, overlaid = np.clip(np.nanmax(heights, initial=0), peak, 3 * peak), True
        panel.set_ylim(0, 1.05 * peak or None)
    return panels.key([("posterior", {"color": BLUE}), ("prior", PRIOR)] if overlaid else [])


def _prior_heights(fit: Chain, prior: Any, name: str, grid: Array) -> Array | None:
    with np.errstate(all="ignore"):
        if prior is True or name not in prior:
            return fit._prior_density(name, grid)
        function = getattr(prior[name], "pdf", prior[name])
        if not callable(function):
            raise InputError(f"prior[{name!r}] must be a distribution or a density function.")
        heights = np.asarray(function(grid), float)
    if heights.shape not in {(), grid.shape} or (heights < 0).any():
        raise InputError(f"prior[{name!r}] must give a density, not its log, for each of an array.")
    return np.broadcast_to(heights, grid.shape)


def view(values: Array) -> tuple[float, float]:
    """The range of the draws, less any tail so long that it would flatten the rest."""
    finite = values[np.isfinite(values)]
    if not finite.size:
        return 0.0, 0.0
    least, low, high, greatest = np.quantile(finite, [0, 0.025, 0.975, 1])
    reach = 0.75 * (high - low) or np.inf
    return max(least, low - reach), min(greatest, high + reach)


def draw_density(
    ax: Any, values: Array, span: tuple[float, float], ink: str, filled: bool = False
) -> float:
    """A smooth curve, whose height is returned, or stems if the draws take only a few values."""
    finite = np.sort(values[np.isfinite(values)])
    starts = np.flatnonzero(np.diff(finite, prepend=-np.inf))
    levels = finite[starts]
    if len(levels) <= 10 or (len(levels) <= 60 and (levels % 1 == 0).all()):
        shares = np.diff(starts, append=len(finite)) / len(finite)
        ax.vlines(levels, 0, shares, ink, linewidth=1)
        ax.plot(levels, shares, "o", color=ink, markersize=3)
        return 0
    width = span[1] - span[0]
    counts, edges = np.histogram((finite - span[0]) / width, BINS, (0, 1))
    quartiles = np.quantile(finite, [0.25, 0.75]) / width
    spread = min(np.std((finite - span[0]) / width), np.ptp(quartiles) / 1.34 or np.inf)
    bandwidth = np.clip(BINS * spread * len(finite) ** -0.2, 1, BINS)
    # Mirroring at the ends keeps the density right beside a bound, such as a variance's 0.
    smooth = scipy.ndimage.gaussian_filter1d(counts / len(finite), bandwidth, mode="reflect")
    centres, heights = span[0] + width * (edges[1:] + edges[:-1]) / 2, smooth * BINS / width
    ax.plot(centres, heights, color=ink, linewidth=1.2 if filled else 0.9)
    if filled:
        ax.fill_between(centres, heights, color=ink, alpha=0.15, linewidth=0)
    return float(heights.max())
