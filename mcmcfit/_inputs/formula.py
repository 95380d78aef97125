"""A fitted formula: plain data, from which the fitted rows or new ones like them are built."""

import functools
import pickle
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
import pandas as pd

from mcmcfit._errors import InputError, listed
from mcmcfit._inputs import responses
from mcmcfit._inputs.columns import plain
from mcmcfit._inputs.frames import as_frame, named_column, no_column
from mcmcfit._inputs.matrices import Matrices
from mcmcfit._inputs.scope import restore
from mcmcfit._inputs.syntax import read
from mcmcfit._types import Array

MAIN = ""


@dataclass(frozen=True)
class Rows:
    """Rows as numbers. What else the model asked for is in `columns` and `matrices`, by key.

    The default offset and weights are read-only views of one number.
    """

    x: Array
    offset: Array
    weights: Array
    index: pd.Index
    columns: dict[str, pd.Series] = field(default_factory=dict)
    y: Array | None = None
    matrices: dict[str, Array] = field(default_factory=dict)

    def __getitem__(self, which: slice | Array) -> "Rows":
        return Rows(
            self.x[which],
            self.offset[which],
            self.weights[which],
            self.index[which],
            {key: column.iloc[which] for key, column in self.columns.items()},
            None if self.y is None else self.y[which],
            {key: matrix[which] for key, matrix in self.matrices.items()},
        )


@dataclass(frozen=True, eq=False)
class Formula:
    """What it takes to build the fitted rows again, or new ones like them.

    Attributes
    ----------
    text, formulas
        The main formula, and the further one-sided ones by key.
    data
        The complete rows of the columns that were used.
    known, dot
        The columns that the formulas name, and those for which "." stood.
    arguments
        For offset, weights and the model's other columns: a name in `data`, one number, or the
        values of the fitted rows.
    values, modules, objects
        Names from the caller's scope: copies of plain data, the names of modules, and the rest,
        such as functions, which a file cannot hold.
    totals
        With any objects, the sums of the design's columns, to notice if one has since changed.
    needed_where
        For an argument's key, that of a flag: where the flag is 0, the argument may be missing.
    trusted
        If not, only columns, literals, operators and known transforms are evaluated.
    """

    text: str
    data: pd.DataFrame
    known: tuple[str, ...] = ()
    dot: tuple[str, ...] = ()
    formulas: dict[str, str] = field(default_factory=dict)
    arguments: dict[str, Any] = field(default_factory=dict)
    values: dict[str, Any] = field(default_factory=dict)
    modules: dict[str, str] = field(default_factory=dict)
    objects: dict[str, Any] = field(default_factory=dict)
    totals: Array | None = None
    needed_where: dict[str, str] = field(default_factory=dict)
    trusted: bool = True

    def __getstate__(self) -> dict[str, Any]:
        """A lambda must not stop a fit from being pickled: only what calls it will be refused."""
        objects = {name: value if _pickles(value) else None for name, value in self.objects.items()}
        return {item.name: getattr(self, item.name) for item in fields(self)} | {"objects": objects}

    @functools.cached_property
    def matrices(self) -> Matrices:
        """The formulas, with all that they learn from the fitted rows."""
        texts = {MAIN: self.text} | self.formulas
        syntaxes = {key: read(text, set(self.known), self.dot) for key, text in texts.items()}
        scope = restore(self.values, self.modules, self.objects, self.trusted)
        matrices = Matrices(syntaxes, scope, self.trusted)
        matrices.learn(self.columns, self.data.index)
        return matrices

    @functools.cached_property
    def columns(self) -> dict[str, Any]:
        """The fitted columns as arrays."""
        return {name: plain(column, labels=True) for name, column in self.data.items()}

    @property
    def count(self) -> float:
        """The number of rows, each counted by its weight."""
        weights = self.arguments.get("weights", 1)
        weights = self.data[weights] if isinstance(weights, str) else weights
        return float(np.broadcast_to(weights, len(self.data)).sum())

    def rows(
        self, changes: Mapping[str, Any] | None = None, held: Mapping[str, Array] | None = None
    ) -> Rows:
        """The fitted rows, with `changes` to some columns. `held` fixes factors' codes by label."""
        if changes or held:
            self._require_unchanged()
        changed, index = self.columns | dict(changes or {}), self.data.index
        values = self.matrices.encode(changed, index, self.columns if changes else None, held)
        rows = assemble(self.matrices, values, self.arguments, changed, index)
        if self.totals is not None and not (changes or held):
            totals = totals_of(rows)
            if totals.shape != self.totals.shape or not np.allclose(totals, self.totals, 1e-8, 0):
                raise InputError(
                    f"The formula's {listed([*self.objects, *self.modules])} no longer gives what "
                    "it did when the model was fitted. Restore it, or fit again."
                )
        return rows

    def _require_unchanged(self) -> None:
        if self.totals is not None:
            self.rows()

    def codes(self, labels: Collection[str], changes: Mapping[str, Any]) -> dict[str, Array]:
        """The codes of the factors with those labels, in the fitted rows with `changes`."""
        columns, index = self.columns | dict(changes), self.data.index
        return {
            piece.label: self.matrices.codings[key][code].encode(piece.value(columns, index), index)
            for key, pieces in self.matrices.pieces.items()
            for code, piece in pieces.items()
            if piece.label in labels
        }

    def new_rows(self, data: Any, optional: Collection[str] = ()) -> tuple[Rows, pd.Index, Array]:
        """The complete rows of new data, with the data's whole index and the mask of those rows.

        `optional` has the keys of arguments that may be absent. One that was fitted as an array
        is sought in the column named by its key, such as "offset".
        """
        self._require_unchanged()
        if isinstance(data, pd.Series) and data.name not in self.columns:  # such as frame.iloc[0]
            data = data.to_frame().T
        frame = as_frame(data, "newdata").rename(columns=str)
        needed, arguments = list(self.matrices.inputs(self.data.columns)), {}
        for key, source in self.arguments.items():
            name = key if isinstance(source, pd.Series) else source
            if key == "weights" or (
                key in optional and isinstance(name, str) and name not in frame
            ):
                continue
            if isinstance(source, pd.Series) and key not in frame:
                raise InputError(
                    f"The model was fitted with {key} as an array, so newdata needs its own, as a "
                    f"column named {key!r}."
                )
            arguments[key] = name
            needed += [name] * isinstance(name, str)
        if absent := [name for name in dict.fromkeys(needed) if name not in frame]:
            raise InputError(f"newdata lacks {listed(absent)}. {no_column(frame, absent[0])}")
        numeric = {name for name, dtype in self.data.dtypes.items() if dtype.kind in "fi"}
        columns = {
            name: plain(named_column(frame, name), labels=name not in numeric) for name in needed
        }
        extras = {
            key: columns[name] if isinstance(name, str) else np.full(len(frame), name)
            for key, name in arguments.items()
        }
        in_terms = [columns[name] for name in self.matrices.inputs(self.columns)]
        kept = complete_rows([*in_terms, *excused(extras, self.needed_where)], len(frame))
        if not kept.any():
            return self.rows()[:0], frame.index, kept
        columns = {name: only(values, kept) for name, values in columns.items()}
        for name in self.matrices.inputs(self.columns):
            columns[name] = _in_fitted_order(self.data[name], columns[name])
        index = frame.index[kept]
        values = self.matrices.encode(columns, index, self.columns)
        return assemble(self.matrices, values, arguments, columns, index), frame.index, kept


def totals_of(rows: Rows) -> Array:
    """Sums that any change in how the rows are built would move."""
    ramp = np.linspace(1, 2, len(rows.x))
    parts = (rows.offset[:, None], rows.x, *rows.matrices.values())
    return np.concatenate([ramp @ abs(part + part.std(0)) for part in parts])


def _pickles(value: Any) -> bool:
    try:
        pickle.dumps(value)
    except (pickle.PicklingError, AttributeError, TypeError):
        return False
    return True


def _in_fitted_order(fitted: pd.Series, values: Any) -> Any:
    """New values of a column, in its fitted order of levels if it has one."""
    if not (isinstance(fitted.dtype, pd.CategoricalDtype) and fitted.dtype.ordered):
        return values
    levels = fitted.dtype.categories
    codes = levels.get_indexer(np.asarray(values))
    if (codes < 0).any():
        raise InputError(
            f"{fitted.name} has the level {listed(pd.unique(values[codes < 0]))}, which the fitted "
            f"rows did not have. Choose from {listed(levels, 8)}."
        )
    return pd.Categorical.from_codes(codes, dtype=fitted.dtype)


def complete_rows(columns: Collection[Any], count: int) -> Array:
    missing = np.zeros(count, bool)
    for values in columns:
        missing |= pd.isna(values)
    return ~missing


def excused(extras: Mapping[str, Any], needed_where: Mapping[str, str]) -> Iterator[Any]:
    """Each of the `extras`, without the gaps that fall where its flag is 0."""
    for key, values in extras.items():
        if needed_where.get(key) in extras:
            off = pd.Series(extras[needed_where[key]]).isin([0, False]).to_numpy()
            values = np.where(pd.isna(values) & ~off, np.nan, 0)
        yield values


def only(values: Any, kept: Array) -> Any:
    """The kept rows of a normalised column."""
    values = values if kept.all() else values[kept]
    if isinstance(values, pd.arrays.BooleanArray):
        return (
            values.to_numpy(float, na_value=np.nan) if values.isna().any() else values.astype(bool)
        )
    return values


def assemble(
    matrices: Matrices,
    values: Mapping[str, Mapping[str, Array]],
    arguments: Mapping[str, Any],
    columns: Mapping[str, Any],
    index: pd.Index,
) -> Rows:
    """Rows from the coded `values` of each formula's factors."""
    count, extras = len(index), {}
    for key, source in arguments.items():
        if isinstance(source, str):
            extras[key] = pd.Series(columns[source], index, name=source, copy=False)
        else:
            extras[key] = (
                source if isinstance(source, pd.Series) else pd.Series(source, index, name=key)
            )
    offset, weights = np.broadcast_to(0.0, count), np.broadcast_to(1.0, count)
    if "offset" in extras:
        offset = responses.numbers(extras.pop("offset"))
    if "weights" in extras:
        weights = responses.frequencies(extras.pop("weights"))
    for code in matrices.syntaxes[MAIN].offsets:
        offset = offset + values[MAIN][code][:, 0]
    built = {key: layout.build(values[key], count) for key, layout in matrices.layouts.items()}
    return Rows(built.pop(MAIN), offset, weights, index, extras, None, built)
