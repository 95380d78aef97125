"""Pictures of predictive checks and of predicted means."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mcmcfit._types import Array
from mcmcfit.results.plots.style import BLUE, canvas, colour, literal

MOST_BARS = 40
_STYLES = (("-", "o"), ("--", "s"), (":", "^"), ("-.", "D"))
_ABOVE = {
    "loc": "lower left",
    "bbox_to_anchor": (0, 1),
    "ncols": 2,
    "frameon": False,
    "fontsize": 9,
}


def _edges(values: Array, low: float, high: float, bins: int) -> Array:
    """Bins from low to high; for whole numbers, each holds as many of them as the others."""
    if (values == np.rint(values)).all():
        width = np.ceil((np.ceil(high) - np.floor(low) + 1) / bins)
        return np.arange(np.floor(low), np.ceil(high) + width + 0.5, width) - 0.5
    return np.histogram_bin_edges([low, high], bins)


def statistic(name: str, observed: float, replicated: Array, p_value: float, ax: Any) -> Any:
    figure, ax = canvas(ax)
    distinct = np.unique(replicated)
    # A statistic on a lattice, such as a share, would beat against bins of any other width.
    gap = np.diff(distinct).min() if len(distinct) > 1 else abs(observed) / 100 or 1.0
    places = (replicated - distinct[0]) / gap
    places = np.rint(places) if np.allclose(places, np.rint(places), rtol=0, atol=1e-6) else places
    edges = distinct[0] + gap * _edges(places, 0, places.max(), MOST_BARS)
    ax.hist(replicated, edges, color=BLUE, alpha=0.6, label="replicated")
    ax.axvline(observed, color="black", linewidth=2, label=f"observed: p = {p_value:.3f}")
    ax.set(xlabel=literal(name), ylabel="replications")
    ax.legend(**_ABOVE)
    return figure


def distribution(
    name: str, observed: Array, simulated: Iterable[Array], categories: Sequence[str], ax: Any
) -> Any:
    """The observed histogram, with each bin's central 95% over the replications."""
    figure, ax = canvas(ax)
    low, high = observed.min(), observed.max()
    whole = bool((observed == np.rint(observed)).all())
    separate = bool(categories) or (whole and high - low < MOST_BARS)
    bins = int(high - low + 1) if separate else int(np.clip(len(observed) ** 0.5, 8, MOST_BARS))
    inner = _edges(observed, low, high, bins)
    # Room on both sides, to show values that the model makes and the data lack.
    margin = (inner[1] - inner[0]) * np.arange(1, max(bins // 3, 2) + 1)
    edges = np.concatenate([inner[0] - margin[::-1], inner, inner[-1] + margin])

    def count(values: Array) -> Array:
        return np.histogram(values.clip(edges[0], edges[-1]), edges)[0]

    seen = count(observed)
    lower, middle, upper = np.quantile([count(y) for y in simulated], [0.025, 0.5, 0.975], axis=0)
    first, last = np.flatnonzero(seen + upper)[[0, -1]]
    shown, centres = slice(first, last + 1), (edges[1:] + edges[:-1]) / 2
    width = 0.92 * (edges[1] - edges[0])
    ax.bar(centres[shown], seen[shown], width, color="0.8", label="observed")
    spread = [(middle - lower)[shown], (upper - middle)[shown]]
    label = "replicated: median and 95%"
    ax.errorbar(centres[shown], middle[shown], spread, fmt="o", color=BLUE, ms=4, label=label)
    if categories:
        ax.set_xticks(range(len(categories)), [literal(label, 20) for label in categories])
    elif separate:
        ax.xaxis.get_major_locator().set_params(integer=True)
    ax.set(xlabel=literal(name), ylabel="rows")
    ax.legend(**_ABOVE)
    return figure


def curve(table: pd.DataFrame, variable: str, response: str, ax: Any) -> Any:
    """`table` is from `predict_along`. Its other index levels tell the curves apart."""
    figure, ax = canvas(ax)
    others = [name for name in table.index.names if name != variable]
    keys = [table.index.get_level_values(name) for name in others] or [np.zeros(len(table))]
    groups = list(table.groupby(keys, sort=False))
    handles, labels = [], []
    # A category keeps its colour, and the dashes or markers tell the other variables' values.
    categories = table.index.unique("category").tolist() if "category" in others else []
    for k, (key, part) in enumerate(groups):
        style, shade = divmod(k, len(categories)) if categories else (0, k)
        ink, (dashes, marker) = colour(shade), _STYLES[style % len(_STYLES)]
        x = part.index.get_level_values(variable)
        mean, _, low, high = part.to_numpy().T
        if x.dtype.kind in "fiumM" and len(x) > 2 and (x.dtype.kind != "i" or len(x) > 12):
            ax.fill_between(x, low, high, color=ink, alpha=0.2, linewidth=0)
            handles += ax.plot(x, mean, color=ink, linestyle=dashes)
        else:
            places = np.arange(len(x)) + 0.4 * ((k + 0.5) / len(groups) - 0.5)
            ax.vlines(places, low, high, color=ink)
            handles += ax.plot(places, mean, marker, color=ink)
            ax.set_xticks(range(len(x)), [literal(_short(value), 20) for value in x])
            ax.tick_params(axis="x", labelrotation=90 * (len(x) > 8))
            ax.set_xlim(-0.5, len(x) - 0.5)
        labels.append(literal(", ".join(map(_short, key))))
    if others:
        # Matplotlib would hide a label that starts with an underscore.
        labels = [f" {label}" for label in labels]
        beside = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if len(labels) > 4 else {}
        ax.legend(handles, labels, title=literal(", ".join(others)), frameon=False, **beside)
    what = "probability of" if "category" in others else "mean of"
    ax.set(xlabel=literal(variable), ylabel=f"predicted {what} {literal(response, 40)}")
    return figure


def _short(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)
