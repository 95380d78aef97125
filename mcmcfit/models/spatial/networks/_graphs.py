"""Graphs as users give them: NetworkX's, adjacency matrices and frames of ties."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mcmcfit._errors import InputError, listed
from mcmcfit._inputs.frames import as_frame
from mcmcfit._types import Array
from mcmcfit.models.spatial._ragged import require_rectangle

MOST_NODES = 5000
END_NAMES = (("source", "target"), ("from", "to"), ("tail", "head"), ("sender", "receiver"))


@dataclass(frozen=True)
class Graph:
    """Attributes indexed by node, and (tail, head) positions; an undirected tie appears once."""

    nodes: pd.DataFrame
    ties: Array
    directed: bool
    ordered: bool = True  # whether the user has put the nodes in this order

    @property
    def dyads(self) -> int:
        return len(self.nodes) * (len(self.nodes) - 1) // (1 if self.directed else 2)

    @property
    def text(self) -> str:
        kind = "directed" if self.directed else "undirected"
        return f"{len(self.nodes):,} nodes, {len(self.ties):,} {kind} ties"

    def adjacency(self, ties: Array | None = None) -> Array:
        matrix = np.zeros((len(self.nodes),) * 2, bool)
        matrix[tuple((self.ties if ties is None else ties).T)] = True
        return matrix if self.directed else matrix | matrix.T


def read_graph(graph: Any, nodes: Any, directed: Any) -> Graph:
    if directed is not None and not isinstance(directed, bool):
        raise InputError(f"directed must be True, False or None, not {directed!r}.")
    if hasattr(graph, "is_directed") and hasattr(graph, "adj"):
        if directed not in (None, graph.is_directed()):
            raise InputError(
                f"directed={directed} contradicts the graph. Convert it with to_directed() or "
                "to_undirected()."
            )
        directed = graph.is_directed()
        own, ties = _from_networkx(graph)
    elif (matrix := _as_matrix(graph)) is not None:
        own, ties = _from_matrix(matrix, directed)
        directed = bool(not _reciprocated(ties).all() if directed is None else directed)
        ties = ties if directed else ties[ties[:, 0] <= ties[:, 1]]
    else:
        return replace(_checked(*_from_tie_list(graph, nodes, directed)), ordered=nodes is not None)
    return _checked(own if nodes is None else _joined(own, nodes), ties, directed)


def _require_size(count: int) -> None:
    if not 2 <= count <= MOST_NODES:
        raise InputError(f"The graph has {count:,} node(s), and must have 2 to {MOST_NODES:,}.")


def _checked(nodes: pd.DataFrame, ties: Array, directed: bool) -> Graph:
    _require_size(len(nodes))
    if (loops := ties[:, 0] == ties[:, 1]).any():
        raise InputError(
            f"The graph has self-loops, at {listed(nodes.index[ties[loops, 0]])}. Remove them; in "
            "a matrix, set the diagonal to 0."
        )
    ties, counts = np.unique(ties if directed else np.sort(ties), axis=0, return_counts=True)
    if (counts > 1).any():
        tail, head = nodes.index[ties[counts.argmax()]]
        raise InputError(
            f"The tie between {listed([tail])} and {listed([head])} is repeated. Keep one of each."
        )
    return Graph(nodes, ties.astype(np.intc), bool(directed))


def _reciprocated(ties: Array) -> Array:
    return np.isin(ties @ [1 << 20, 1], ties @ [1, 1 << 20])


def _from_networkx(graph: Any) -> tuple[pd.DataFrame, Array]:
    _require_size(len(graph))
    place = {node: i for i, node in enumerate(graph)}
    index = pd.Index(list(place), tupleize_cols=False)
    ties = [(place[tail], place[head]) for tail, head in graph.edges()]
    attributes = pd.DataFrame([graph.nodes[node] for node in place], index)
    return attributes, np.array(ties, int).reshape(-1, 2)


def _as_matrix(graph: Any) -> pd.DataFrame | None:
    """The adjacency matrix with its nodes' labels, or None if this is a list of ties."""
    if hasattr(graph, "toarray"):
        _require_size(graph.shape[0])
        graph = graph.toarray()
    require_rectangle("graph", graph)
    frame = as_frame(list(graph) if isinstance(graph, tuple) else graph, "graph")
    rows, columns = frame.shape
    names = frame.columns.map(str)
    if rows == columns - 1 and rows > 2 and set(frame.iloc[:, 0].map(str)) == set(names[1:]):
        frame, names = frame.set_index(frame.columns[0]), names[1:]  # labels read as a column
    elif rows != columns or _end_columns(frame):
        return None
    labels = frame.index.map(str)
    two_ties = len(frame) == 2 and not frame.isin((0, 1)).all(axis=None)
    if two_ties and isinstance(frame.index, pd.RangeIndex):
        return None
    if labels.is_unique and set(labels) == set(names):
        return frame.set_axis(names, axis=1)[labels]
    if two_ties:
        return None
    if isinstance(frame.index, pd.RangeIndex):
        return frame.set_axis(frame.columns)
    if isinstance(frame.columns, pd.RangeIndex):
        return frame
    raise InputError(
        "The rows and columns of an adjacency matrix must name the same nodes, but "
        f"{listed(set(labels) ^ set(names) or labels[labels.duplicated()], 3)} do not match."
    )


def _from_matrix(matrix: pd.DataFrame, directed: bool | None) -> tuple[pd.DataFrame, Array]:
    _require_size(len(matrix))
    values = matrix.to_numpy()
    missing = pd.isna(values)
    values = np.where(missing, False, values)
    np.fill_diagonal(missing, False)
    if (wrong := missing | ((values != 0) & (values != 1))).any():
        i, j = np.argwhere(wrong)[0]
        raise InputError(
            f"An adjacency matrix must hold only 0 and 1, but has {matrix.iat[i, j]} in row "
            f"{listed(matrix.index[[i]])} and column {listed(matrix.index[[j]])}. Weighted and "
            "missing ties are not modelled; recode them, as matrix > 0 does."
        )
    ties = np.argwhere(values == 1)
    if directed is not None and not directed and not _reciprocated(ties).all():
        raise InputError("directed=False needs a symmetric matrix, such as (a + a.T) > 0.")
    if directed is None and len(ties) > 2 and len(set(np.sign(ties[:, 0] - ties[:, 1]))) == 1:
        raise InputError(
            "The adjacency matrix is triangular. If the ties are undirected, pass a + a.T; if not, "
            "pass directed=True."
        )
    return pd.DataFrame(index=matrix.index), ties


def _end_columns(frame: pd.DataFrame) -> list[Any]:
    named = {str(column).casefold(): column for column in frame.columns}
    return next(([named[a], named[b]] for a, b in END_NAMES if {a, b} <= named.keys()), [])


def _from_tie_list(
    graph: Any, nodes: Any, directed: bool | None
) -> tuple[pd.DataFrame, Array, bool]:
    frame = as_frame(list(graph) if isinstance(graph, tuple) else graph, "graph")
    ends = _end_columns(frame) or list(frame.columns[:2])
    others = frame.drop(columns=ends)
    zeros = others.select_dtypes(["number", "bool"]).eq(0).any()
    if len(ends) < 2 or (isinstance(frame.columns, pd.RangeIndex) and others.shape[1]):
        raise InputError(
            f"graph has shape {frame.shape}. It must be a square adjacency matrix, a list of ties "
            "in two columns, or a NetworkX graph."
        )
    if zeros.any():
        raise InputError(
            f"Every row of graph is read as a tie, but {listed(zeros.index[zeros], 3)} is 0 in "
            f"some. Keep the rows that are ties, and just the columns {listed(ends)}."
        )
    if others.shape[1] and not _end_columns(frame):
        raise InputError(
            f"It is not clear which of the columns {listed(frame.columns)} are the ends of each "
            "tie. Name them source and target, or pass just those two."
        )
    labels = pd.Index(pd.concat([frame[end].astype(object) for end in ends])).infer_objects()
    if labels.hasnans:
        raise InputError("Some ties lack an end. List isolated nodes in nodes= instead.")
    tied = labels.unique()
    known = pd.DataFrame(index=tied) if nodes is None else _node_frame(nodes, tied)
    _require_size(len(known))
    places = known.index.get_indexer(labels)
    if (places < 0).any():
        raise InputError(
            f"nodes lacks {listed(labels[places < 0].unique())}, which have ties. It must be "
            "indexed by every node's label."
        )
    ties = places.reshape(2, -1).T
    if not directed:
        both = _reciprocated(ties) & (ties[:, 0] != ties[:, 1])
        if directed is None and both.any():
            raise InputError(
                "Some ties are listed in both directions. Say which is meant, with directed=True "
                "or directed=False."
            )
        ties = ties[~both | (ties[:, 0] < ties[:, 1])]
    return known, ties, bool(directed)


def _node_frame(nodes: Any, labels: pd.Index) -> pd.DataFrame:
    """Attributes by label, for a graph that has these `labels`. A plain list is labels alone."""
    if isinstance(nodes, list | tuple | range | pd.Index) or getattr(nodes, "ndim", 2) == 1:
        if isinstance(nodes, pd.Series) and not isinstance(nodes.index, pd.RangeIndex):
            nodes = nodes.to_frame()
        else:
            nodes = pd.DataFrame(index=pd.Index(nodes))
    frame = as_frame(nodes, "nodes")
    if not frame.index.is_unique:
        raise InputError(f"nodes repeats {listed(frame.index[frame.index.duplicated()])}.")
    rows = pd.RangeIndex(len(frame))
    if frame.index.name is None and frame.index.equals(rows) and len(labels):
        for name, column in frame.items():
            if labels.isin(column).all() and column.is_unique and list(column) != list(rows):
                raise InputError(
                    f"nodes is indexed by row number, but its column {name!r} holds every node's "
                    f"label. Pass nodes.set_index({name!r}); or if the row numbers are the "
                    "labels, nodes.rename_axis('node')."
                )
    return frame


def _joined(own: pd.DataFrame, nodes: Any) -> pd.DataFrame:
    """Matched by label, or by position if the graph's nodes are only numbered."""
    given = _node_frame(nodes, own.index)
    if own.index.isin(given.index).all():
        given = given.loc[own.index]
    elif len(given) != len(own) or not isinstance(own.index, pd.RangeIndex):
        raise InputError(
            f"nodes lacks {listed(own.index.difference(given.index, sort=False))}. It must be "
            "indexed by every node's label: use set_index."
        )
    index = given.index if isinstance(own.index, pd.RangeIndex) else own.index
    kept = own.drop(columns=given.columns, errors="ignore")
    return pd.concat([kept.set_axis(index), given.set_axis(index)], axis=1)
