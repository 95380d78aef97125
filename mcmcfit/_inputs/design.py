"""From a formula and a frame to the complete rows of a regression."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from mcmcfit._errors import DataWarning, InputError, listed, warn
from mcmcfit._inputs.columns import as_labels, plain
from mcmcfit._inputs.expressions import free_names, read_as_values, tree_of
from mcmcfit._inputs.formula import (
    MAIN,
    Formula,
    Rows,
    assemble,
    complete_rows,
    excused,
    only,
    totals_of,
)
from mcmcfit._inputs.frames import as_frame, beside, named_column, no_column, require_named
from mcmcfit._inputs.matrices import Matrices, Piece, columns_in, factors_of
from mcmcfit._inputs.scope import Scope
from mcmcfit._inputs.syntax import Syntax, read
from mcmcfit._inputs.terms import require_finite
from mcmcfit._inputs.transforms import Factor
from mcmcfit._types import Array

__all__ = ["Design", "Formula", "Rows", "build_design"]


@dataclass(frozen=True)
class Design:
    """The complete rows of a regression. `kept` marks them among the rows of the user's frame.

    `names` are the columns of `rows.x`, and `matrix_names` those of each of `rows.matrices`.
    """

    rows: Rows
    names: tuple[str, ...]
    left_side: pd.Series | None
    formula: Formula
    kept: Array
    matrix_names: dict[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def response(self) -> pd.Series:
        """As numbers, booleans or a Categorical, for one of the coders in `responses`."""
        if self.left_side is None:
            raise InputError(
                f'The formula {self.formula.text!r} has no response. Write it as "y ~ x".'
            )
        return self.left_side

    @property
    def dropped(self) -> int:
        return len(self.kept) - len(self.rows.x)

    @property
    def info(self) -> dict[str, Any]:
        return {
            "formula": self.formula.text,
            "rows_used": len(self.rows.x),
            "rows_dropped": self.dropped,
        }


def build_design(
    formula: str,
    data: Any,
    *,
    offset: Any = None,
    weights: Any = None,
    columns: Mapping[str, Any] | None = None,
    formulas: Mapping[str, str] | None = None,
    labels: Collection[str] = ("group",),
    needed_where: Mapping[str, str] | None = None,
    allow_empty: bool = False,
) -> Design:
    """Evaluate a formula on the rows that are complete in everything that the model uses.

    `offset`, `weights` and each of `columns` is a column's name, an array, a number or None.
    `labels` has the keys of the `columns` that may hold dates, or numbers as text. `formulas` are
    one-sided, with or without "~". `needed_where` maps the key of a column to that of a flag: where
    the flag is 0, the column may be missing. With `allow_empty`, the formula may have no term.
    """
    if isinstance(data, str) and not isinstance(formula, str):
        raise InputError("The formula comes first and the data second; swap them.")
    frame = as_frame(data)
    if not all(isinstance(name, str) for name in frame.columns.tolist()):
        frame = frame.set_axis([str(name) for name in frame.columns], axis=1)
    given = {"offset": offset, "weights": weights} | dict(columns or {})
    given = {key: value for key, value in given.items() if value is not None}
    named = {value for value in given.values() if isinstance(value, str)}
    dot = [name for name in frame.columns.tolist() if name not in named]
    texts = {key: _one_sided(key, text) for key, text in (formulas or {}).items()}
    present = set(frame.columns.tolist())
    syntaxes = {key: read(text, present, dot) for key, text in ({MAIN: formula} | texts).items()}
    if not (syntaxes[MAIN].terms or allow_empty):
        raise InputError(f"The formula {formula!r} has no terms. Keep at least the intercept, 1.")

    scope = Scope(formula, frame)
    used = _used_columns(syntaxes, scope)
    in_terms, arrays = dict(used), {}
    for key, value in given.items():
        if not isinstance(value, str):
            arrays[key] = plain(beside(frame, key, value), labels=key in labels)
        elif value not in present:
            raise InputError(f"{key}: {no_column(frame, value)}")
        elif value not in used:
            used[value] = plain(named_column(frame, value), labels=key in labels)
    extras = {key: arrays[key] if key in arrays else used[value] for key, value in given.items()}
    required = [*in_terms.values(), *excused(extras, needed_where or {})]
    kept = _complete(arrays | used, required, len(frame))
    index = frame.index if kept.all() else frame.index[kept]
    used = {name: only(values, kept) for name, values in used.items()}
    arguments = given | {
        key: np.asarray(given[key]).item()
        if np.isscalar(given[key])
        else pd.Series(only(values, kept), index, name=key, copy=True)
        for key, values in arrays.items()
    }

    names = scope.names()
    matrices = Matrices(syntaxes, names, trusted=True)
    response = _response(syntaxes[MAIN], names, used, index)
    rows = assemble(matrices, matrices.learn(used, index), arguments, used, index)
    known = dict.fromkeys(name for syntax in syntaxes.values() for name in syntax.columns.values())
    modules, objects = _borrowed(syntaxes, scope)
    fitted = Formula(
        formula,
        _own_copy(used, matrices, rows),
        tuple(name for name in known if name in present),
        tuple(name for name in dot if name in known),
        texts,
        arguments,
        scope.values,
        modules,
        objects,
        totals_of(rows) if objects else None,
        dict(needed_where or {}),
    )
    if not kept.all():
        warn(
            f"{len(kept) - len(index):,} of {len(kept):,} rows were incomplete, and were dropped.",
            DataWarning,
        )
    headings = {key: layout.names for key, layout in matrices.layouts.items()}
    return Design(rows, headings.pop(MAIN), response, fitted, kept, headings)


def _borrowed(
    syntaxes: Mapping[str, Syntax], scope: Scope
) -> tuple[dict[str, str], dict[str, Any]]:
    """The caller's modules by name, and other objects. The response's are not needed again."""
    read_later = {n for s in syntaxes.values() for code in factors_of(s) for n in free_names(code)}
    items = {name: item for name, item in scope.objects.items() if name in read_later}
    modules = {name: item.__name__ for name, item in items.items() if isinstance(item, ModuleType)}
    return modules, {name: item for name, item in items.items() if name not in modules}


def _one_sided(key: str, text: Any) -> str:
    if not isinstance(text, str) or not text.strip() or text.find("~") > 0 < text.strip().find("~"):
        raise InputError(f'{key} must be a one-sided formula such as "1 + x", not {text!r}.')
    return "~ " + text.strip().removeprefix("~").strip()


def _used_columns(syntaxes: Mapping[str, Syntax], scope: Scope) -> dict[str, Any]:
    """The normalised values of each column that the formulas read."""
    as_values: dict[str, bool] = {}
    for key, syntax in syntaxes.items():
        if key != MAIN and syntax.offsets:
            raise InputError(f"{key} cannot hold an offset(). Put it in the main formula.")
        for code in filter(None, [syntax.response, *factors_of(syntax)]):
            scope.take(code, syntax.columns)
            exposed = set(read_as_values(tree_of(code)))
            for name in free_names(code):
                if name in syntax.columns or name in scope.columns:
                    column = syntax.columns.get(name, name)
                    as_values[column] = as_values.get(column, False) or name in exposed
    require_named(name for name in as_values if name not in scope.text)
    return {name: plain(scope.column(name), labels=not bare) for name, bare in as_values.items()}


def _complete(named: Mapping[str, Any], columns: list[Any], count: int) -> Array:
    if not count:
        raise InputError("The data have no rows.")
    kept = complete_rows(columns, count)
    if not kept.any():
        gaps = {name: int(pd.isna(values).sum()) for name, values in named.items()}
        worst = [name for name in gaps if gaps[name] == max(gaps.values())]
        raise InputError(
            f"No row is complete: {listed(worst)} is missing in {max(gaps.values()):,} of "
            f"{count:,} rows. Fill it in, or drop it from the model."
        )
    return kept


def _response(
    syntax: Syntax, scope: Mapping[str, Any], columns: Mapping[str, Any], index: pd.Index
) -> pd.Series | None:
    if syntax.response is None:
        return None
    piece = Piece(syntax, syntax.response, scope, trusted=True)
    values = piece.value(columns, index)
    if isinstance(values, Factor):
        labels = as_labels(values.values)
        values = labels if values.levels is None else labels.set_categories(values.levels, True)
    if isinstance(values, pd.Categorical):
        require_finite(f"The response {piece.label}", np.where(values.isna(), np.nan, 0), index)
    if values.ndim > 1:
        raise InputError(f"The response {piece.label} must be one column, not {values.shape[1]}.")
    return pd.Series(values, index, name=piece.label, copy=True)


def _own_copy(columns: Mapping[str, Any], matrices: Matrices, rows: Rows) -> pd.DataFrame:
    """The columns, safe from later changes to the user's frame.

    Where the design is mostly those same numbers, its memory serves for both.
    """
    syntax, places = matrices.syntaxes[MAIN], matrices.layouts[MAIN].places()
    shared = {
        name: rows.x[:, place]
        for code, place in places.items()
        if (name := columns_in(syntax, code, columns).get(code)) and columns[name].dtype == float
    }
    if 2 * len(shared) < rows.x.shape[1]:
        shared = {}
    copies = {name: shared[name] if name in shared else columns[name].copy() for name in columns}
    return pd.DataFrame(copies, rows.index, copy=False)
