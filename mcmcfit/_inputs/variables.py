"""The variables of a factor model, from a table or a one-sided formula, missing cells and all."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from mcmcfit._errors import DataWarning, InputError, listed, warn
from mcmcfit._inputs import responses
from mcmcfit._inputs.columns import normalise, plain
from mcmcfit._inputs.formula import complete_rows, only
from mcmcfit._inputs.frames import as_frame, named_column, require_named
from mcmcfit._inputs.matrices import Piece
from mcmcfit._inputs.scope import Scope
from mcmcfit._inputs.syntax import Syntax, read
from mcmcfit._inputs.terms import require_finite
from mcmcfit._inputs.transforms import Factor
from mcmcfit._types import Array

Kind = Literal["continuous", "ordinal", "mixed"]
MOST_VARIABLES = 1000
MOST_LEVELS = 50


@dataclass(frozen=True)
class Variables:
    """`values` is (variable, row) with NaN if missing; an ordinal variable counts from 0."""

    names: tuple[str, ...]
    index: pd.Index
    values: Array
    labels: tuple[tuple[str, ...], ...]  # of an ordinal variable's levels; none if continuous
    info: dict[str, Any]

    @property
    def levels(self) -> Array:
        return np.array([len(labels) for labels in self.labels])


def read_variables(x: Any, data: Any, kind: Kind) -> Variables:
    """Every column of the table `x`, or each term of the formula `x` on `data`."""
    columns = _terms(x, data) if isinstance(x, str) else _columns(x, data)
    names = pd.Index([str(column.name) for column in columns])
    if names.has_duplicates:
        raise InputError(
            f"More than one column is named {listed(names[names.duplicated()].unique())}. "
            "Rename or drop the others."
        )
    if not 2 <= len(names) <= MOST_VARIABLES:
        raise InputError(
            f"A factor model takes from 2 to {MOST_VARIABLES:,} variables, but there are "
            f"{len(names):,}. Rows must be subjects, and columns variables."
        )
    index = columns[0].index
    values = np.empty((len(columns), len(index)))
    labels = tuple(_code(column, kind, row) for column, row in zip(columns, values, strict=True))
    missing = np.isnan(values)
    empty = missing.all(0)
    notes = []
    if empty.any():
        notes.append(f"Dropped rows with no observed cell: {listed(index[empty])}.")
        warn(notes[0], DataWarning)
        values, missing, index = values[:, ~empty], missing[:, ~empty], index[~empty]
    if missing.any():
        notes.append(f"{missing.sum():,} of {missing.size:,} cells are missing, assumed at random.")
    info = {"rows_used": len(index), "rows_dropped": int(empty.sum()), "notes": notes}
    info |= {"formula": x} if isinstance(x, str) else {}
    return Variables(tuple(names), index, values, labels, info)


def _columns(x: Any, data: Any) -> list[pd.Series]:
    if data is not None:
        raise InputError(
            'Give either one table, or a formula such as "~ a + b + c" and then its data. '
            "The number of factors goes by name: factors=2."
        )
    frame = as_frame(x, "x")
    require_named(frame.columns)
    return [column for _, column in frame.items()]


def _terms(formula: str, data: Any) -> list[pd.Series]:
    if data is None:
        raise InputError(f"The formula {formula!r} needs its data: give data=.")
    frame = as_frame(data).rename(columns=str)
    syntax = read(formula, set(frame.columns), list(frame.columns))
    if syntax.response or syntax.offsets or any(len(term) > 1 for term in syntax.terms):
        raise InputError(
            f'The formula must only list variables, as "~ a + b + log(c)" does; {formula!r} has a '
            "response, an offset or an interaction."
        )
    return [
        _evaluate(syntax, term[0], Scope(formula, frame), frame) for term in syntax.terms if term
    ]


def _evaluate(syntax: Syntax, code: str, scope: Scope, frame: pd.DataFrame) -> pd.Series:
    """A term on the rows where its own inputs are observed."""
    if code in syntax.columns:
        return named_column(frame, syntax.columns[code])
    scope.take(code, syntax.columns)
    piece = Piece(syntax, code, scope.names(), trusted=True)
    inputs = {name: plain(scope.column(name)) for name in piece.inputs({*frame, *scope.columns})}
    kept = complete_rows(list(inputs.values()), len(frame))
    index = frame.index[kept]
    value = piece.value({name: only(values, kept) for name, values in inputs.items()}, index)
    if isinstance(value, Factor):
        value = pd.Categorical(value.values, value.levels, ordered=True)
    if value.ndim > 1:
        raise InputError(f"The term {piece.label} must be one column, not {value.shape[1]}.")
    if value.dtype.kind == "f":
        require_finite(f"The term {piece.label}", value, index)
    column = pd.Series(value, np.flatnonzero(kept), name=piece.label)
    return column.reindex(range(len(frame))).set_axis(frame.index)


def _code(column: pd.Series, kind: Kind, out: Array) -> tuple[str, ...]:
    """Write one variable's values to `out`, and return its levels' labels if it is ordinal."""
    column = normalise(column)
    seen = column.notna().to_numpy()
    observed = column if seen.all() else column[seen]
    first = observed.iloc[:1].tolist()
    if not first or (observed.array == first[0]).all():
        state = f"is {first[0]!r} in every row" if first else "has no observed value"
        raise InputError(f"{column.name!r} {state}, so it says nothing of the factors. Drop it.")
    numeric = column.dtype.kind in "fiu"
    labels: tuple[str, ...] = ()
    if kind == "continuous" and not (numeric or column.dtype.kind == "b"):
        raise InputError(
            f"{column.name!r} holds labels, such as {first[0]!r}, and factanal needs numbers. "
            "Drop it, make it the index, or use mixfactanal if its labels are ordered."
        )
    if kind == "continuous" or (kind == "mixed" and numeric):
        coded = responses.numbers(observed)
    else:
        _require_few_levels(observed)
        coded, labels = responses.ordered_categories(_whole(observed) if numeric else observed)
    out[:] = np.nan
    out[seen] = coded
    return labels


def _whole(column: pd.Series) -> pd.Series:
    """Numbers such as half marks as ordered labels."""
    values = responses.numbers(column)
    return column if (values == np.rint(values)).all() else column.astype("category")


def _require_few_levels(column: pd.Series) -> None:
    levels = column.nunique()
    if levels > MOST_LEVELS or (levels == len(column) > 10):
        raise InputError(
            f"{column.name!r} has {levels:,} distinct values in {len(column):,} rows, too many for "
            f"an ordinal variable (at most {MOST_LEVELS}). If it is a measurement, give it as "
            "numbers to mixfactanal; if it names the rows, make it the index."
        )
