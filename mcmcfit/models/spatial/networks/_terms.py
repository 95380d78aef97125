"""An ERGM's formula, as the tables from which the kernel counts its statistics."""

import ast
import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy

from mcmcfit._engine.settings import whole_number
from mcmcfit._errors import InputError, listed, suggestion
from mcmcfit._inputs import responses
from mcmcfit._inputs.arguments import finite_array, number
from mcmcfit._inputs.frames import as_labels, normalise
from mcmcfit._types import Array
from mcmcfit.models.spatial.networks._graphs import Graph

MOST_STATISTICS = 100
# What a statistic's table is summed over: each tie's ends, degrees, or each tie's two-paths.
ENDS, OUT_DEGREES, IN_DEGREES, TWO_PATHS = range(4)
FOR_UNDIRECTED = {"kstar": "istar or ostar", "gwdegree": "gwidegree or gwodegree"}
FOR_DIRECTED = ("mutual", "istar", "ostar", "gwidegree", "gwodegree")


@dataclass(frozen=True)
class Statistic:
    """The sum of whichever parts are given; `Network` defines them."""

    name: str
    over: int = ENDS
    table: Array | float = 0.0
    mutual: float = 0.0
    cyclic: float = 0.0
    pairing: tuple[str, Array] | None = None


@dataclass(frozen=True)
class Terms:
    """Each public method is a term, and gives its statistics under the names that R's ergm uses."""

    graph: Graph
    covariates: Mapping[str, Any]

    def edges(self) -> list[Statistic]:
        return [Statistic("edges", ENDS, 0.5)]

    def mutual(self) -> list[Statistic]:
        return [Statistic("mutual", mutual=1)]

    def kstar(self, k: Any) -> list[Statistic]:
        return self._stars("kstar", OUT_DEGREES, k)

    def ostar(self, k: Any) -> list[Statistic]:
        return self._stars("ostar", OUT_DEGREES, k)

    def istar(self, k: Any) -> list[Statistic]:
        return self._stars("istar", IN_DEGREES, k)

    def triangle(self) -> list[Statistic]:
        if self.graph.directed:  # transitive triples and cyclic ones
            return [Statistic("triangle", TWO_PATHS, self._counts, cyclic=1)]
        return [Statistic("triangle", TWO_PATHS, self._counts / 3)]

    def gwesp(self, decay: Any, fixed: Any = True) -> list[Statistic]:
        name = "gwesp.OTP" if self.graph.directed else "gwesp"
        return self._geometric(name, TWO_PATHS, decay, fixed)

    def gwdegree(self, decay: Any, fixed: Any = True) -> list[Statistic]:
        return self._geometric("gwdeg", OUT_DEGREES, decay, fixed)

    def gwodegree(self, decay: Any, fixed: Any = True) -> list[Statistic]:
        return self._geometric("gwodeg", OUT_DEGREES, decay, fixed)

    def gwidegree(self, decay: Any, fixed: Any = True) -> list[Statistic]:
        return self._geometric("gwideg", IN_DEGREES, decay, fixed)

    def nodematch(self, attr: Any, diff: Any = False) -> list[Statistic]:
        labels = as_labels(self._attribute(attr, labels=True))
        if not diff:
            return [Statistic(f"nodematch.{attr}", pairing=("match", labels.codes.astype(float)))]
        return [
            # NaN matches nothing.
            Statistic(
                f"nodematch.{attr}.{level}",
                pairing=("match", np.where(labels.codes == code, 1, np.nan)),
            )
            for code, level in enumerate(labels.categories)
        ]

    def nodefactor(self, attr: Any) -> list[Statistic]:
        labels = as_labels(self._attribute(attr, labels=True))
        if len(labels.categories) < 2:
            raise InputError(f"nodefactor: every node has the same {attr!r}. Drop the term.")
        return [
            Statistic(f"nodefactor.{attr}.{level}", ENDS, 1.0 * (labels.codes == code))
            for code, level in enumerate(labels.categories[1:], 1)
        ]

    def nodecov(self, attr: Any) -> list[Statistic]:
        return [Statistic(f"nodecov.{attr}", ENDS, responses.numbers(self._attribute(attr)))]

    def absdiff(self, attr: Any) -> list[Statistic]:
        values = responses.numbers(self._attribute(attr))
        return [Statistic(f"absdiff.{attr}", pairing=("distance", values))]

    def edgecov(self, x: Any) -> list[Statistic]:
        if not isinstance(x, str) or x not in self.covariates:
            advice = suggestion(x, self.covariates) if self.covariates else ""
            raise InputError(
                f"edgecov: there is no matrix {x!r}. Give it as covariates={{{x!r}: matrix}}. "
                f"{advice}".strip()
            )
        given, labels = self._aligned(x), self.graph.nodes.index
        if np.shape(given) != (len(labels),) * 2:
            raise InputError(f"covariates[{x!r}] must be a {len(labels)} x {len(labels)} matrix.")
        dense = given.toarray() if hasattr(given, "toarray") else given
        matrix = finite_array(f"covariates[{x!r}]", np.where(np.eye(len(labels)), 0, dense))
        if not self.graph.directed:
            if abs(matrix - matrix.T).max() > 1e-9 * abs(matrix).max():
                raise InputError(f"covariates[{x!r}] must be symmetric, as the graph is.")
            matrix = (matrix + matrix.T) / 2
        return [Statistic(f"edgecov.{x}", pairing=("matrix", matrix))]

    def _aligned(self, name: str) -> Any:
        """A covariate's matrix in the nodes' order, unless that would be a guess."""
        given, nodes = self.covariates[name], self.graph.nodes.index
        if isinstance(given, pd.DataFrame):
            frame, labels = given.rename(index=str, columns=str), nodes.map(str)
            numbered = isinstance(given.index, pd.RangeIndex) and len(given) == given.shape[1]
            if labels.isin(frame.columns).all():
                if labels.isin(frame.index).all():
                    return frame.loc[labels, labels]
                if numbered:
                    return frame.set_axis(frame.columns).loc[labels, labels]
            if not (numbered and isinstance(given.columns, pd.RangeIndex)):
                raise InputError(
                    f"The rows and columns of covariates[{name!r}] must name the nodes."
                )
        if not (nodes.is_monotonic_increasing or (self.graph.ordered and nodes.dtype.kind != "i")):
            raise InputError(
                f"covariates[{name!r}] does not say which row is which node, and the graph has "
                f"them in the order {listed(nodes)}. Give pd.DataFrame(matrix, labels, labels)."
            )
        return given

    @property
    def _counts(self) -> Array:
        return np.arange(len(self.graph.nodes), dtype=float)

    def _stars(self, name: str, over: int, sizes: Any) -> list[Statistic]:
        sizes = [whole_number(f"{name}'s size", k, 1) for k in np.array(sizes, object).flat]
        if not sizes or max(sizes) >= min(len(self._counts), 21):
            raise InputError(f"{name}'s size must be below the number of nodes, and at most 20.")
        tables = (np.rint(scipy.special.comb(self._counts, k)) for k in sizes)
        return [Statistic(f"{name}{k}", over, t) for k, t in zip(sizes, tables, strict=True)]

    def _geometric(self, name: str, over: int, decay: Any, fixed: Any) -> list[Statistic]:
        if not fixed:
            raise InputError(f"{name}: the decay is not estimated. Drop fixed=, and fix its value.")
        decay = number(f"{name}'s decay", decay, least=0)
        # Each further partner adds this much less than the one before.
        weights = np.append(0, np.cumsum((-np.expm1(-decay)) ** self._counts[:-1]))
        return [Statistic(f"{name}.fixed.{decay:g}", over, weights)]

    def _attribute(self, name: Any, labels: bool = False) -> pd.Series:
        nodes = self.graph.nodes
        if not isinstance(name, str) or name not in nodes.columns:
            advice = "Give the nodes' attributes as a frame, in nodes=."
            raise InputError(
                f"There is no node attribute {name!r}. "
                f"{suggestion(name, nodes.columns) if len(nodes.columns) else advice}"
            )
        column = normalise(nodes[name], labels=labels)
        if column.isna().any():
            raise InputError(
                f"The attribute {name!r} is missing for {listed(nodes.index[column.isna()])}. Fill "
                "it in, or drop those nodes."
            )
        return column


TERMS: dict[str, Callable[..., list[Statistic]]] = {
    name: method for name, method in vars(Terms).items() if name[0] != "_"
}


def read_terms(formula: Any, graph: Graph, covariates: Any) -> list[Statistic]:
    if not isinstance(formula, str):
        raise InputError('The formula comes first, as text such as "edges + triangle".')
    if not isinstance(covariates, Mapping | None):
        raise InputError("covariates must be a dict from a name to a matrix.")
    # R's 2:3 is the one piece of its syntax for terms that Python cannot parse.
    text = re.sub(r"\(\s*(\d{1,2})\s*:\s*(\d{1,2})\s*\)", _spelt_range, formula.rpartition("~")[2])
    try:
        tree = ast.parse(f"({text}\n)", mode="eval").body
    except (SyntaxError, ValueError, RecursionError):
        raise _unreadable(formula) from None
    statistics: list[Statistic] = []
    for node in _summands(tree):
        statistics += _evaluate(node, Terms(graph, covariates or {}), formula)
        if len(statistics) > MOST_STATISTICS:
            raise InputError(
                f"{ast.unparse(node)} takes the model past the limit of {MOST_STATISTICS} "
                "statistics. Merge some levels, or for a number use nodecov or absdiff."
            )
    names = pd.Index([statistic.name for statistic in statistics])
    if not names.is_unique:
        raise InputError(f"The formula repeats {listed(names[names.duplicated()])}; drop one.")
    return statistics


def _spelt_range(match: re.Match[str]) -> str:
    return f"({list(range(int(match[1]), int(match[2]) + 1))})"


def _unreadable(formula: str) -> InputError:
    return InputError(
        f'The formula {formula!r} must be terms joined by +, such as "edges + gwesp(0.5) + '
        "nodematch('group')\". Put an attribute's name in quotes."
    )


def _summands(node: ast.expr) -> Iterator[ast.expr]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        yield from _summands(node.left)
        yield from _summands(node.right)
    else:
        yield node


def _evaluate(node: ast.expr, terms: Terms, formula: str) -> list[Statistic]:
    call = node if isinstance(node, ast.Call) else ast.Call(node, [], [])
    if not isinstance(call.func, ast.Name):
        raise _unreadable(formula)
    name = {"triangles": "triangle"}.get(call.func.id, call.func.id)
    if name not in TERMS:
        raise InputError(f"There is no term {name!r}. {suggestion(name, TERMS)}")
    if terms.graph.directed and name in FOR_UNDIRECTED:
        raise InputError(f"{name} is for undirected graphs. Use {FOR_UNDIRECTED[name]}.")
    if not terms.graph.directed and name in FOR_DIRECTED:
        raise InputError(f"{name} is for directed graphs. If this is one, pass directed=True.")
    try:
        arguments = [_value(argument) for argument in call.args]
        keywords = {str(keyword.arg): _value(keyword.value) for keyword in call.keywords}
    except (ValueError, TypeError):
        raise _unreadable(formula) from None
    signature = inspect.signature(TERMS[name])
    try:
        signature.bind(terms, *arguments, **keywords)
    except TypeError as error:
        usage = ", ".join(list(signature.parameters)[1:])
        raise InputError(f"{ast.unparse(node)}: {error}. Write it as {name}({usage}).") from None
    return TERMS[name](terms, *arguments, **keywords)


def _value(node: ast.expr) -> Any:
    """A literal, R's TRUE, FALSE or c(...), or a bare name as text. Nothing is run."""
    if isinstance(node, ast.Name):
        return {"TRUE": True, "T": True, "FALSE": False, "F": False}.get(node.id, node.id)
    if isinstance(node, ast.Call) and ast.unparse(node.func) == "c":
        return [_value(argument) for argument in node.args]
    return ast.literal_eval(node)
