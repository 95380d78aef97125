"""What an ERGM's fit gives beyond its draws: simulated graphs, and their goodness of fit."""

from typing import Any

import numpy as np
import pandas as pd
import scipy

from mcmcfit._engine.settings import Settings, whole_number
from mcmcfit._errors import InputError
from mcmcfit._types import Array
from mcmcfit.models.spatial.networks._graphs import Graph
from mcmcfit.models.spatial.networks._model import GraphModel
from mcmcfit.results.chain import Chain

MOST_SOURCES = 250  # nodes from which distances are measured
QUANTILES = {"2.5%": 0.025, "25%": 0.25, "50%": 0.5, "75%": 0.75, "97.5%": 0.975}


class NetworkFit(Chain):
    """A fit of `ergm`."""

    @property
    def _model(self) -> GraphModel:
        return self._details["model"]

    @property
    def statistics(self) -> pd.Series:
        """The observed graph's value of each statistic."""
        return pd.Series(self._model.observed(), self._model.names)

    def _graphs(self, draws: Any, seed: Any) -> list[Array]:
        rng, pooled = Settings(seed=seed).rng, self.draws.reshape(-1, len(self.names))
        if len(pooled) == 0:
            raise InputError("There are no draws to simulate from; extend the fit.")
        thetas = rng.choice(pooled, whole_number("draws", draws, 1))
        # Twice the measured length, since these chains start from the real graph.
        return self._model.draw_ties(thetas, 2 * self._details["steps"], rng)

    def simulate(self, draws: int = 1, *, seed: Any = None) -> list[pd.DataFrame]:
        """Graphs from the posterior predictive, each as a frame of (source, target)."""
        return [self._model.tie_frame(ties) for ties in self._graphs(draws, seed)]

    def goodness_of_fit(self, draws: int = 200, *, seed: Any = None) -> pd.DataFrame:
        """The observed graph's counts beside quantiles of simulated graphs' counts.

        The rows are nodes by degree, ties by shared partners, and pairs by distance (infinite if
        there is no path). In a large graph, distances are those from an even sample of the nodes.
        """
        graph, tables = self._model.graph, {}
        profiles = [_profile(graph, ties) for ties in (graph.ties, *self._graphs(draws, seed))]
        for feature in profiles[0]:
            counts = pd.DataFrame([profile[feature] for profile in profiles]).fillna(0)
            counts = counts.sort_index(axis=1)
            table = counts[1:].quantile(list(QUANTILES.values())).set_axis(list(QUANTILES)).T
            table.insert(0, "observed", counts.iloc[0].astype(int))
            tables[feature] = table[(table["observed"] > 0) | (table["97.5%"] > 0)]
        return pd.concat(tables, names=["feature", "value"])

    def plot(self, kind: str = "trace", parameters: Any = None, **options: Any) -> Any:
        """As `Chain.plot`; kind="gof" draws `goodness_of_fit` and takes its arguments."""
        if kind != "gof":
            return super().plot(kind, parameters, **options)
        from mcmcfit.results.plots.style import pyplot

        features = list(self.goodness_of_fit(**options).groupby("feature", sort=False))
        figure, axes = pyplot().subplots(
            1, len(features), figsize=(3.5 * len(features), 3.4), layout="constrained"
        )
        for ax, (feature, table) in zip(axes, features, strict=True):
            _panel(ax, feature, table.droplevel("feature"))
        figure.legend(
            *axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False
        )
        return figure


def _profile(graph: Graph, ties: Array) -> dict[str, dict[float, int]]:
    size = len(graph.nodes)
    arcs = ties if graph.directed else np.vstack([ties, ties[:, ::-1]])
    matrix = scipy.sparse.csr_array((np.ones(len(arcs)), tuple(arcs.T)), shape=(size, size))
    sources = np.arange(0, size, -(-size // MOST_SOURCES))
    twice = not graph.directed and len(sources) == size
    distances = {
        k: count // (1 + twice) for k, count in _distances(matrix, sources).items() if count
    }
    degrees = {"degree": matrix.sum(1)}
    if graph.directed:
        degrees = {"in-degree": matrix.sum(0), "out-degree": matrix.sum(1)}
    features: dict[str, Any] = degrees | {
        "shared partners": (matrix @ matrix)[ties[:, 0], ties[:, 1]] if len(ties) else [],
    }
    return {
        name: dict(zip(*np.unique(values, return_counts=True), strict=True))
        for name, values in features.items()
    } | {"distance": distances}


def _distances(matrix: Any, sources: Array) -> dict[float, int]:
    """The pairs at each distance. All sources search at once, each with a bit at every node."""
    into, size = matrix.tocsc(), matrix.shape[0]
    entered = np.flatnonzero(np.diff(into.indptr))
    starts = np.zeros((size, -(-len(sources) // 64) * 64), bool)
    starts[sources, np.arange(len(sources))] = True
    reached = np.packbits(starts, axis=1).view(np.uint64)
    counts: dict[float, int] = {}
    for distance in range(1, size if len(entered) else 0):
        fresh = np.bitwise_or.reduceat(reached[into.indices], into.indptr[entered])
        fresh &= ~reached[entered]
        if not fresh.any():
            break
        reached[entered] |= fresh
        counts[float(distance)] = int(np.bitwise_count(fresh).sum())
    return counts | {np.inf: len(sources) * (size - 1) - sum(counts.values())}


def _panel(ax: Any, feature: str, table: pd.DataFrame) -> None:
    from mcmcfit.results.plots.style import BLUE, tidy

    finite = np.isfinite(table.index)
    last = int(table.index[finite].max()) if finite.any() else 0
    step = 1 + last // 10
    places = np.where(finite, table.index, last + 2 * step)
    for low, high, alpha, label in (("2.5%", "97.5%", 0.3, "95%"), ("25%", "75%", 0.7, "50%")):
        height = table[high] - table[low]
        ax.bar(
            places, height, bottom=table[low], color=BLUE, alpha=alpha, label=f"{label} simulated"
        )
    ax.plot(places, table["observed"], "ko", markersize=4, label="observed", clip_on=False)
    ticks = list(range(int(feature == "distance"), last + 1, step))
    apart = [] if finite.all() else [last + 2 * step]
    ax.set_xticks(ticks + apart, [*map(str, ticks), *["∞"] * len(apart)])
    counted = {"shared partners": "ties", "distance": "pairs"}.get(feature, "nodes")
    ax.use_sticky_edges = False
    tidy(ax).set(xlabel=feature, ylabel=counted, ylim=(0, 1.05 * table.max(axis=None)))
