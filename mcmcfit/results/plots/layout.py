"""Choosing which parameters a plot has room for, and giving each a panel."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mcmcfit._engine.settings import whole_number
from mcmcfit._errors import InputError
from mcmcfit.diagnostics.ranks import rank_mixings
from mcmcfit.results.chain import Chain
from mcmcfit.results.plots.style import GREY, PALETTE, colour, literal, pyplot, tidy


class Panels:
    """The `chain` of parameters to show: those asked for, or the `most` of them that mix worst."""

    def __init__(self, fit: Chain, parameters: Any, most: int) -> None:
        self.chain = fit if parameters is None else fit.select(parameters)
        self.caption = ""
        count = len(self.chain.names)
        if count > (most := whole_number("most", most, 1)):
            worst = np.sort(rank_mixings(self.chain.draws)[:, 0].argsort(kind="stable")[:most])
            self.chain = self.chain.select([self.chain.names[j] for j in worst])
            self.caption = (
                f"The {most} of {count:,} parameters with the smallest effective sample size"
            )

    def lay_out(self, ax: Any, x_label: str, y_label: str) -> None:
        """A grid of new axes, or the user's."""
        count = len(self.chain.names)
        columns = count if count <= 3 else min(math.ceil(math.sqrt(count)), 4)
        rows = math.ceil(count / columns)
        size = max(2.9 * columns + 0.3, 7), max(2.1 * rows + 1, 3.4)
        self.take(ax, (rows, columns), size, count)
        for panel, name in zip(self.axes, self.chain.names, strict=True):
            title(panel, name)
        for k, panel in enumerate(self.axes):
            if not self.own or k + columns >= count:
                panel.set_xlabel(x_label, fontsize=9)
            if not self.own or k % columns == 0:
                panel.set_ylabel(y_label, fontsize=9)

    def take(
        self,
        ax: Any,
        grid: tuple[int, int],
        size: tuple[float, float],
        count: int,
        gaps: tuple[float, float] = (0.6, 0.65),
        **options: Any,
    ) -> None:
        """`size` is the figure's, and `gaps` are between its columns and its rows, in inches."""
        self.own = ax is None
        if self.own:
            spacing = _spacing(grid, size, gaps, top=0.35 + 0.3 * bool(self.caption))
            ax = pyplot().subplots(*grid, figsize=size, gridspec_kw=spacing | options)[1]
        every = list(np.ravel(ax))
        if len(every) < count:
            raise InputError(
                f"This plot needs {count} axes, but ax has {len(every)}. Give an array of axes, or "
                "name fewer parameters."
            )
        self.axes, self.figure = every[:count], every[0].figure.figure
        if self.own:
            for panel in self.axes:
                tidy(panel).locator_params(nbins=5)
                panel.ticklabel_format(scilimits=(-3, 5))  # longer labels would run together
            for spare in every[count:]:
                spare.remove()
            if self.caption:
                top = 1 - 0.08 / size[1]
                self.figure.suptitle(self.caption, y=top, fontsize=10, color=GREY)

    def __iter__(self) -> Iterator[tuple[Any, str]]:
        return zip(self.axes, self.chain.names, strict=True)

    def key(self, entries: Sequence[tuple[str, dict[str, Any]]]) -> Any:
        """Add a legend of labelled line styles, and return the figure."""
        handles = [pyplot().Line2D([], [], label=label, **style) for label, style in entries]
        style = {"handles": handles, "frameon": False, "fontsize": 8}
        if handles and self.own:
            columns = min(len(handles), int(self.figure.get_figwidth() / 1.1))
            self.figure.legend(loc="lower center", ncols=columns, **style)
        elif handles:
            self.axes[0].legend(**style)
        return self.figure

    def chain_key(self, *further: tuple[str, dict[str, Any]]) -> Any:
        chains = len(self.chain.draws)
        named = range(chains if 1 < chains <= len(PALETTE) else 0)
        return self.key([*((f"chain {c}", {"color": colour(c)}) for c in named), *further])


def _spacing(
    grid: tuple[int, int], size: tuple[float, float], gaps: tuple[float, float], top: float
) -> dict[str, float]:
    """Fixed room for labels and a legend. Matplotlib's own layouts would double the time."""
    (rows, columns), (width, height), left, right, bottom = grid, size, 0.85, 0.25, 0.9
    across = (width - left - right + gaps[0]) / columns - gaps[0]
    down = (height - top - bottom + gaps[1]) / rows - gaps[1]
    edges = {"left": left / width, "right": 1 - right / width}
    edges |= {"bottom": bottom / height, "top": 1 - top / height}
    return edges | {"wspace": gaps[0] / across, "hspace": gaps[1] / down}


def title(ax: Any, name: str, most: int = 32) -> None:
    ax.set_title(literal(name, most), loc="left", fontsize=9)
