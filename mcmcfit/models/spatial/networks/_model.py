"""A graph with its statistics: counting them, simulating them, and how long that must run."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy

from mcmcfit._errors import InputError
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.graph import Network
from mcmcfit._kernels.graph_chain import GraphSimulator
from mcmcfit._types import Array, Generator, State
from mcmcfit.models.spatial._pilots import Walker
from mcmcfit.models.spatial.networks._affinities import Affinities
from mcmcfit.models.spatial.networks._graphs import Graph, read_graph
from mcmcfit.models.spatial.networks._terms import ENDS, read_terms

ROOMY_DYADS = 5000  # a graph with no more pairs than this is simulated at every density
ROOM_TO_GROW = 6  # times the observed ties, in a larger one
TINY_DYADS = 300  # so few that the chain moves freely between a model's modes
MOST_STEPS = 5_000_000  # in one draw, so that Ctrl-C is prompt


@dataclass(frozen=True)
class GraphModel:
    """The observed graph, and its statistics in the form that `Network` takes."""

    graph: Graph
    names: tuple[str, ...]
    tables: Array
    mutual: Array
    cyclic: Array
    pairings: tuple[tuple[str, int, Array], ...]
    affinities: Affinities

    @classmethod
    def read(
        cls, formula: Any, graph: Any, nodes: Any, covariates: Any, directed: Any
    ) -> "GraphModel":
        if isinstance(graph, str) and not isinstance(formula, str):
            raise InputError("The formula comes first and the graph second; swap them.")
        whole = read_graph(graph, nodes, directed)
        statistics = read_terms(formula, whole, covariates)
        tables = np.zeros((len(statistics), 4, len(whole.nodes)))
        for rows, statistic in zip(tables, statistics, strict=True):
            rows[statistic.over] = statistic.table
        return cls(
            Graph(whole.nodes[[]], whole.ties, whole.directed),
            tuple(statistic.name for statistic in statistics),
            tables,
            np.array([statistic.mutual for statistic in statistics], float),
            np.array([statistic.cyclic for statistic in statistics], float),
            tuple((s.pairing[0], k, s.pairing[1]) for k, s in enumerate(statistics) if s.pairing),
            Affinities.even(len(whole.nodes)),
        )

    @property
    def independent(self) -> bool:
        """Whether no tie's chance depends on the others."""
        return not (self.tables[:, ENDS + 1 :].any() or self.mutual.any())

    def suited_to(self, theta: Array, root: Array) -> "GraphModel":
        """With a chain that mixes well under the normal of that mean and root."""
        size = len(self.graph.nodes)
        own = [np.arange(size) if kind == "matrix" else values for kind, _, values in self.pairings]
        traits = np.nan_to_num(np.vstack([self.tables[:, ENDS], *own]), nan=-1)
        empty = replace(self, graph=replace(self.graph, ties=self.graph.ties[:0]))
        return replace(self, affinities=Affinities.fitted(traits, empty.changes, theta, root))

    def state(self, capacity: int | None = None) -> State:
        """The observed graph, with room to grow to `capacity` ties."""
        ties = self.graph.ties
        capacity = max(capacity or ROOMY_DYADS, ROOM_TO_GROW * len(ties))
        room = np.zeros((min(capacity, self.graph.dyads), 2), np.intc)
        room[: len(ties)] = ties
        return {"ties": room, "tie_count": np.array([len(ties)], float)}

    @property
    def network(self) -> Blueprint[Network]:
        return Blueprint(
            Network,
            directed=self.graph.directed,
            tables=self.tables,
            mutual=self.mutual,
            cyclic=self.cyclic,
            pairings=self.pairings,
        )

    def observed(self) -> Array:
        return self.network.build(self.state()).statistics()

    def changes(self, pairs: Array) -> Array:
        """(pair, statistic): the observed graph's statistics with that tie, less those without."""
        return self.network.build(self.state()).changes(np.ascontiguousarray(pairs, np.intc))

    def far_side(self) -> Array:
        """The statistics of the further of the empty and complete graphs, less the observed."""
        if 2 * len(self.graph.ties) > self.graph.dyads:
            return -self.observed()
        size, dyads, directed = len(self.graph.nodes), self.graph.dyads, self.graph.directed
        ends, out_degrees, in_degrees, two_paths = self.tables.swapaxes(0, 1)
        total = ends.sum(1) * 2 * dyads / size + two_paths[:, size - 2] * dyads
        total += size * (out_degrees[:, -1] + directed * in_degrees[:, -1])
        total += directed * dyads * (self.mutual / 2 + self.cyclic * (size - 2) / 3)
        for kind, k, values in self.pairings:
            if kind == "match":
                counts = np.unique(values[~np.isnan(values)], return_counts=True)[1]
                ordered = counts @ (counts - 1)
            elif kind == "distance":
                ordered = 2 * np.sort(values) @ np.arange(1 - size, size, 2)
            else:
                ordered = values.sum()
            total[k] += ordered / (1 if directed else 2)
        return total - self.observed()

    def collapses(self, theta: Array) -> bool:
        """Whether that one far graph outweighs the observed times all others with as many ties."""
        dyads, ties = self.graph.dyads, len(self.graph.ties)
        others = -scipy.special.betaln(ties + 1, dyads - ties + 1)
        return dyads > TINY_DYADS and bool(theta @ self.far_side() > others + 10)

    def simulator(self, steps: int) -> Blueprint[GraphSimulator]:
        far_side = self.far_side() if self.graph.dyads <= ROOMY_DYADS else None
        return Blueprint(
            GraphSimulator,
            network=self.network,
            **vars(self.affinities),
            steps=steps,
            far_side=far_side,
        )

    @property
    def first_interval(self) -> int:
        """Steps in which independent ties about forget where they were."""
        ties, dyads = len(self.graph.ties), self.graph.dyads
        return 3 * min(ties, dyads // 2) + 20

    def walker(self, rng: Generator) -> Walker:
        """A chain from the observed graph, which is lost once its ties are far more or fewer.

        A mixture of sparse and dense graphs can match any means, yet resemble nothing.
        """
        ties, dyads = len(self.graph.ties), self.graph.dyads
        slack = np.inf if dyads <= TINY_DYADS else 8 * ties**0.5 + 30
        fewest, most = 0.7 * ties - slack, min(1.5 * ties + slack, (ties + dyads) / 2 + slack / 8)
        return Walker(
            self.simulator, self.state(), rng, lambda now: not fewest < now["tie_count"][0] < most
        )

    def draw_ties(self, thetas: Array, steps: int, rng: Generator) -> list[Array]:
        """A graph's ties at each theta, each by a run from the observed graph."""
        state, graphs = self.state(), []
        simulator = self.simulator(steps).build(state)
        for theta in thetas:
            for name, array in self.state().items():
                state[name][:] = array
            simulator.sample(rng, theta, 1)
            graphs.append(current_ties(state))
        return graphs

    def tie_frame(self, ties: Array) -> pd.DataFrame:
        ties = ties if self.graph.directed else np.sort(ties)
        tails, heads = ties[np.lexsort(ties.T[::-1])].T
        labels = self.graph.nodes.index
        return pd.DataFrame({"source": labels[tails], "target": labels[heads]})


def current_ties(state: State) -> Array:
    return state["ties"][: int(state["tie_count"][0])].copy()
