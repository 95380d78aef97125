"""The sorted interval plot, which is the usual picture of ideal points."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from mcmcfit._errors import InputError
from mcmcfit.diagnostics.sample import probability
from mcmcfit.diagnostics.summary import quantiles_of
from mcmcfit.results.chain import Chain
from mcmcfit.results.names import blocks
from mcmcfit.results.plots.style import BLUE, GREY, canvas, colour, literal

MARKERS = "os^Dv<>P"


def interval(
    fit: Chain,
    parameters: Any = None,
    *,
    level: float = 0.95,
    sort: bool = True,
    groups: Mapping[Any, Any] | pd.Series | None = None,
    ax: Any = None,
) -> Any:
    """Each parameter's median, with its central 50% and `level` intervals.

    `groups` maps a parameter's name, or its label in a block, to what it is coloured by.
    """
    fit, level = fit if parameters is None else fit.select(parameters), probability("level", level)
    points = quantiles_of(fit.draws, [(1 - level) / 2, 0.25, 0.5, 0.75, (1 + level) / 2])
    order = np.argsort(points[:, 2], kind="stable") if sort else np.arange(len(points))[::-1]
    points, names = points[order], [fit.names[k] for k in order]
    block, labels = _shortened(names)
    count, rows = len(names), np.arange(len(names))
    figure, ax = canvas(ax, (6.4, min(1.1 + 0.26 * count, 4 + 0.085 * count, 14)))
    pitch = 72 * figure.get_figheight() * ax.get_position().height / count  # points a row
    weight = float(np.clip(pitch / 10, 0.35, 1.2))
    for k, (group, members) in enumerate(_members(groups, names, labels).items()):
        ink, at, own = BLUE if groups is None else colour(k), rows[members], points[members]
        ax.hlines(at, own[:, 0], own[:, 4], ink, linewidth=weight, alpha=0.7)
        ax.hlines(at, own[:, 1], own[:, 3], ink, linewidth=2.4 * weight)
        style = {"color": ink, "markersize": 4.5 * weight, "markerfacecolor": "white"}
        style |= {"markeredgewidth": weight, "label": f" {literal(group)}"}
        ax.plot(own[:, 2], at, MARKERS[k % len(MARKERS)], **style)
    if groups is not None:
        ax.legend(frameon=False, loc="lower right", markerscale=1.2 / weight)
    if (points[:, 0] < 0).any() and (points[:, 4] > 0).any():
        ax.axvline(0, color=GREY, linewidth=0.6, zorder=0)
    step = math.ceil(5.5 / pitch)
    named = np.unique(np.linspace(0, count - 1, math.ceil(count / step)).round().astype(int))
    size = float(np.clip(pitch * step, 6, 9))
    ax.set_yticks(named, [literal(labels[k], 40) for k in named], fontsize=size)
    ax.set_ylim(-0.7 - count / 200, count - 0.3 + count / 200)
    legend = f"median, 50% and {100 * level:g}% intervals"
    ax.set_xlabel(f"{literal(block)}: {legend}" if block else legend.capitalize(), fontsize=9)
    if len(named) < count:
        ax.set_ylabel(f"{len(named)} of the {count:,} are named", fontsize=8, color=GREY)
    return figure


def _shortened(names: list[str]) -> tuple[str, list[str]]:
    """The block and the labels within it, if all the names are of one block."""
    for block, members in blocks(names).items():
        if len(members) == len(names):
            return block, list(members)
    return "", names


def _members(groups: Any, names: list[str], labels: list[str]) -> dict[str, list[int]]:
    """The rows of each group."""
    if groups is None:
        return {"": list(range(len(names)))}
    if not isinstance(groups, Mapping | pd.Series):
        raise InputError("groups must be a dict or Series from a parameter's name or label.")
    known = {str(key): str(value) for key, value in groups.items() if not pd.isna(value)}
    found: dict[str, list[int]] = {value: [] for value in sorted(set(known.values()))}
    if known.keys().isdisjoint(names + labels):
        raise InputError(f"groups has none of the parameters; its keys are like {labels[0]!r}.")
    for row, (name, label) in enumerate(zip(names, labels, strict=True)):
        found.setdefault(known.get(name, known.get(label, "(no group)")), []).append(row)
    return {group: rows for group, rows in found.items() if rows}
