"""Evaluating one factor of a formula, on the fitted rows or on new ones."""

import ast
import functools
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from mcmcfit._errors import InputError
from mcmcfit._inputs import transforms
from mcmcfit._inputs.columns import fold
from mcmcfit._inputs.syntax import STRING
from mcmcfit._inputs.transforms import ATTRIBUTES, FUNCTIONS, LABELLERS, LEARNERS, NUMPY, Factor

_ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.MatMult: operator.matmul,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_COMPARISONS: dict[type, Callable[..., Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda values, among: pd.Series(values).isin(np.atleast_1d(among)).to_numpy(),
    ast.NotIn: lambda values, among: ~_COMPARISONS[ast.In](values, among),
}
_LOGIC = re.compile(f"{STRING}|[&|]")


@functools.lru_cache(maxsize=1024)
def tree_of(code: str) -> ast.expr:
    """As in R, & and | bind more loosely than comparisons, so they are read as and and or."""
    words = {"&": " and ", "|": " or "}
    return ast.parse(_LOGIC.sub(lambda m: words.get(m[0], m[0]), code), mode="eval").body


@functools.lru_cache(maxsize=1024)
def free_names(code: str) -> dict[str, bool]:
    """The names that code takes from outside itself, and whether each is called."""
    nodes = list(ast.walk(tree_of(code)))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    bound = {node.arg for node in nodes if isinstance(node, ast.arg)}
    bound |= {node.id for node in names if isinstance(node.ctx, ast.Store)}
    called = {getattr(node.func, "id", "") for node in nodes if isinstance(node, ast.Call)}
    return {node.id: node.id in called for node in names if node.id not in bound}


def read_as_values(node: ast.AST) -> Iterator[str]:
    """The names used as they stand, which therefore must not hold dates or numbers as text."""
    if isinstance(node, ast.Name):
        yield node.id
    elif isinstance(node, ast.Call):
        name = getattr(node.func, "id", None) or getattr(node.func, "attr", "")
        if name in FUNCTIONS.keys() | NUMPY.keys() and name not in LABELLERS:
            for argument in node.args:
                yield from read_as_values(argument)
    elif isinstance(node, ast.Compare):
        sides = [node.left, *node.comparators]
        if any(isinstance(getattr(side, "value", None), int | float) for side in sides):
            for side in sides:
                yield from read_as_values(side)
    elif isinstance(node, ast.BinOp | ast.UnaryOp | ast.BoolOp):
        for child in ast.iter_child_nodes(node):
            yield from read_as_values(child)


class Untrusted(InputError):
    """A formula from a file asked for more than columns, literals and known transforms."""

    def __init__(self, what: str) -> None:
        super().__init__(
            f"This fit came from a file, and its formula uses {what}, which could run any code. "
            "If you trust the file, open it with mf.load(path, trust=True)."
        )


class Expression:
    """A factor's code. Its first evaluation, on the fitted rows, fixes what it learns from them.

    That is each transform's state and each summary of a column, such as `x.mean()`. The tree is
    walked here and never handed to Python, unless the formula is `trusted`.
    """

    def __init__(self, code: str, scope: Mapping[str, Any], trusted: bool) -> None:
        self._tree, self._scope, self._trusted = tree_of(code), scope, trusted
        self._summaries: dict[ast.AST, Any] = {}
        self._learnt: dict[ast.AST, Callable[..., Any]] = {}
        self._fitted = False
        # Whether it ran code that may look beyond its own row.
        self.opaque = False

    def __call__(self, columns: Mapping[str, Any], index: pd.Index) -> Any:
        with np.errstate(all="ignore"):
            value = self._value(self._tree, columns, index)
        self._fitted = True
        return value

    def _value(self, node: ast.expr, columns: Mapping[str, Any], index: pd.Index) -> Any:
        if node in self._summaries:
            return self._summaries[node]
        value = self._compute(node, columns, index)
        if isinstance(node, ast.Name):
            return value
        if isinstance(value, pd.Series | pd.DataFrame) and len(value) == len(index):
            if not value.index.equals(index):
                value = value.reindex(index)
            plain = value.ndim > 1 or isinstance(value.dtype, np.dtype)
            value = value.to_numpy() if plain else value.array
        if not self._fitted and isinstance(node, ast.Call) and _is_summary(value, len(index)):
            self._summaries[node] = value
        return value

    def _compute(self, node: ast.expr, columns: Mapping[str, Any], index: pd.Index) -> Any:
        def of(child: ast.expr) -> Any:
            return self._value(child, columns, index)

        match node:
            case ast.Constant(value=constant):
                return constant
            case ast.Name(id=name):
                return columns[name] if name in columns else self._outside(name, len(index))
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return [of(item) for item in items]
            case ast.UnaryOp(op=ast.Not() | ast.Invert(), operand=operand):
                return np.logical_not(_number(of(operand)))
            case ast.UnaryOp(op=sign, operand=operand):
                value = of(operand)
                return _ARITHMETIC[type(sign)](value if type(value) is int else _number(value))
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _ARITHMETIC:
                sides = [of(left), of(right)]
                if any(map(_is_time, sides)):
                    return _ARITHMETIC[type(op)](*(_series(side, index) for side in sides))
                value = _ARITHMETIC[type(op)](*map(_number, sides))
                # An argument such as df=k + 1 must stay a whole number.
                return int(value) if np.ndim(value) == 0 and _is_whole(value) else value
            case ast.BoolOp(op=logic, values=parts):
                join = np.logical_and if isinstance(logic, ast.And) else np.logical_or
                return functools.reduce(join, (_number(of(part)) for part in parts))
            case ast.Compare(ops=ops) if all(type(op) in _COMPARISONS for op in ops):
                sides = [_unboxed(of(side)) for side in (node.left, *node.comparators)]
                if not self._fitted:
                    _require_known_spelling(sides)
                tests = (_compare(op, *sides[j : j + 2]) for j, op in enumerate(ops))
                return functools.reduce(np.logical_and, tests)
            case ast.Attribute(value=owner, attr=name):
                return self._attribute(of(owner), name, index)
            case ast.Call(func=function, args=arguments, keywords=keywords) if not any(
                isinstance(argument, ast.Starred) for argument in arguments
            ) and all(keyword.arg for keyword in keywords):
                named = {str(keyword.arg): of(keyword.value) for keyword in keywords}
                called = of(function)
                if not callable(called):  # the caller's C = 3 does not hide C()
                    called = FUNCTIONS.get(getattr(function, "id", ""), called)
                return self._call(node, called, list(map(of, arguments)), named, index)
        self._require_trust(f"Python's {type(node).__name__} syntax")
        names = dict(self._scope) | {key: _series(value, index) for key, value in columns.items()}
        return eval(compile(ast.Expression(node), "<formula>", "eval"), names)

    def _require_trust(self, what: str) -> None:
        if not self._trusted:
            raise Untrusted(what)
        self.opaque = True

    def _outside(self, name: str, rows: int) -> Any:
        if name not in self._scope:
            self._require_trust(f"the name {name!r}")
        value = self._scope[name]
        # A matrix with a row for each fitted row says nothing about new ones.
        self.opaque |= not self._fitted and getattr(value, "ndim", 0) == 2 and len(value) == rows
        return value

    def _attribute(self, owner: Any, name: str, index: pd.Index) -> Any:
        if owner is np and name in NUMPY:
            return NUMPY[name]
        if owner is np or name not in ATTRIBUTES:
            self._require_trust(f".{name}")
        return getattr(_series(_unboxed(owner), index), name)

    def _call(
        self,
        node: ast.Call,
        function: Any,
        arguments: list[Any],
        keywords: dict[str, Any],
        index: pd.Index,
    ) -> Any:
        known = any(function is other for other in (*FUNCTIONS.values(), *NUMPY.values()))
        if not known and getattr(node.func, "attr", None) not in ATTRIBUTES:
            self._require_trust(f"the function {ast.unparse(node.func)}")
        if not known:
            # The user's own code gets Series, as it would from patsy, and cannot change the data.
            arguments = [_series(_unboxed(argument), index) for argument in arguments]
        if hasattr(function, "__patsy_stateful_transform__"):
            function = transforms.from_patsy(function)
        elif any(function is learner for learner in LEARNERS.values()):
            arguments[:1] = map(_number, arguments[:1])
        else:
            if function is FUNCTIONS["log"]:
                arguments = [_number(argument) for argument in arguments]
            if isinstance(function, np.ufunc):  # further arguments would be written to
                if len(arguments) != function.nin or keywords:
                    raise TypeError(f"{function.__name__} takes {function.nin} argument(s)")
                arguments = [_number(argument) for argument in arguments]
            return function(*arguments, **keywords)
        if node not in self._learnt:
            self._learnt[node] = function(*arguments, **keywords)
        return self._learnt[node](*arguments, **keywords)


def _is_time(value: Any) -> bool:
    return isinstance(value, pd.Timestamp) or getattr(value, "dtype", np.dtype(int)).kind in "mM"


def _is_whole(value: float) -> bool:
    return abs(value) < 1e9 and value == round(value)


def _is_summary(value: Any, rows: int) -> bool:
    if isinstance(value, np.ndarray | pd.Series):
        return value.shape[:1] != (rows,)
    return np.isscalar(value) or isinstance(value, pd.Timestamp)


def _unboxed(value: Any) -> Any:
    return value.values if isinstance(value, Factor) else value


def _series(value: Any, index: pd.Index) -> Any:
    is_array = isinstance(value, np.ndarray | pd.api.extensions.ExtensionArray)
    return pd.Series(value, index, copy=True) if is_array and value.shape == index.shape else value


def _number(value: Any) -> Any:
    """Floats, since integers overflow and booleans do not add up."""
    if isinstance(value, Factor | pd.Categorical | str) or _is_time(value):
        raise TypeError("it does arithmetic on labels or dates; compare labels, as in I(g == 'a')")
    return np.asarray(value, float)[()]


def _require_known_spelling(sides: list[Any]) -> None:
    """Refuse g == "male" where the label is "Male", which would be false in every row."""
    written = [item for side in sides for item in (side if isinstance(side, list) else [side])]
    for column in (side for side in sides if isinstance(side, pd.Categorical)):
        for label in written:
            if isinstance(label, str) and label not in column.categories:
                for level in column.categories:
                    if fold(str(level)) == fold(label):
                        raise TypeError(f"no row has the label {label!r}; write {level!r}")


def _compare(op: ast.cmpop, left: Any, right: Any) -> Any:
    if isinstance(op, ast.Eq | ast.NotEq):
        for one, other in ((left, right), (right, left)):
            if isinstance(one, str) and isinstance(other, np.ndarray) and other.dtype.kind in "fib":
                raise TypeError(f"it compares numbers with the text {one!r}")
        if isinstance(left, pd.Categorical) and isinstance(right, pd.Categorical):
            left, right = np.asarray(left), np.asarray(right)
    return _COMPARISONS[type(op)](left, right)
