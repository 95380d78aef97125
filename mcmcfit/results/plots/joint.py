"""Plots of how parameters vary together."""

import itertools
import math
from typing import Any

import numpy as np

from mcmcfit.diagnostics import crosscorr as correlations
from mcmcfit.results.chain import Chain
from mcmcfit.results.plots.densities import draw_density, view
from mcmcfit.results.plots.layout import Panels
from mcmcfit.results.plots.style import BLUE, GREY, canvas, colour, literal, pyplot

MOST_POINTS = 2000
MOST_TICKS = 60


def pairs(fit: Chain, parameters: Any = None, *, most: int = 6, ax: Any = None) -> Any:
    """Scatter plots coloured by chain below the diagonal, densities on it, correlations above."""
    panels = Panels(fit, parameters, most)
    names, draws = panels.chain.names, panels.chain.draws
    count, matrix = len(names), correlations(draws).to_numpy()
    side = max(1.5 * count + 1.1, 5)
    panels.take(ax, (count, count), (side, side), count**2, (0.12, 0.12))
    spans = [view(draws[:, :, j]) for j in range(count)]
    # Draw by draw, so that no chain is painted over the others.
    points = draws[:, :: math.ceil(draws[:, :, 0].size / MOST_POINTS)].swapaxes(0, 1)
    inks = [colour(c) for c in range(len(draws))] * len(points)
    for panel, (i, j) in zip(panels.axes, itertools.product(range(count), repeat=2), strict=True):
        if i < j:
            text = f"{matrix[i, j]:z.2f}".replace("-", "\N{MINUS SIGN}").replace("nan", "")
            size = 8 + 7 * abs(np.nan_to_num(matrix[i, j]))
            middle = {"ha": "center", "va": "center", "transform": panel.transAxes}
            panel.text(0.5, 0.5, text, fontsize=size, color=GREY, **middle)
            panel.set_axis_off()
            continue
        if i == j:
            draw_density(panel, draws[:, :, j], spans[j], BLUE, filled=True)
            panel.set(yticks=[], ylim=(0, None))
        else:
            panel.scatter(points[:, :, j], points[:, :, i], 4, inks, alpha=0.45, linewidths=0)
            _limit(panel.set_ylim, spans[i])
            panel.locator_params("y", nbins=3)
        _limit(panel.set_xlim, spans[j])
        panel.locator_params("x", nbins=3)
        panel.tick_params(labelbottom=i == count - 1, labelleft=j == 0)
        panel.xaxis.offsetText.set_visible(i == count - 1)
        panel.yaxis.offsetText.set_visible(j == 0)
        panel.set_xlabel(literal(names[j], 19) if i == count - 1 else "", fontsize=9, labelpad=11)
        panel.set_ylabel(literal(names[i], 19) if j == 0 else "", fontsize=9)
    return panels.chain_key()


def _limit(set_limits: Any, span: tuple[float, float]) -> None:
    if margin := (span[1] - span[0]) / 25:
        set_limits(span[0] - margin, span[1] + margin)


def crosscorr(fit: Chain, parameters: Any = None, *, ax: Any = None) -> Any:
    """The correlation matrix as an image; grey for a parameter that is constant."""
    table = correlations(fit if parameters is None else fit.select(parameters))
    count, matrix = len(table), table.to_numpy()
    side = float(np.clip(3.6 + 0.25 * count, 4.4, 9.5))
    figure, ax = canvas(ax, (side + 1, side))
    shades = pyplot().get_cmap("RdBu_r").with_extremes(bad="#BBBBBB")
    image = ax.imshow(matrix, shades, vmin=-1, vmax=1)
    figure.colorbar(image, ax=ax, shrink=0.7, label="Correlation", ticks=[-1, -0.5, 0, 0.5, 1])
    named = np.arange(0, count, math.ceil(count / MOST_TICKS))
    labels, size = [literal(table.index[k], 30) for k in named], 9 if count <= 25 else 7
    ax.set_xticks(named, labels, rotation=90, fontsize=size)
    ax.set_yticks(named, labels, fontsize=size)
    ax.spines[:].set_visible(False)
    for i, j in np.argwhere(np.isfinite(matrix)) if count <= 12 else ():
        ink = "white" if abs(matrix[i, j]) > 0.6 else "black"
        ax.text(j, i, f"{matrix[i, j]:z.2f}", ha="center", va="center", fontsize=8, color=ink)
    return figure
