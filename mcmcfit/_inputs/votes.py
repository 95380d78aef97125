"""Votes, from a wide or a long table, held by their observed cells alone."""

import numbers
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import scipy

from mcmcfit._errors import DataWarning, InputError, listed, warn
from mcmcfit._inputs.frames import as_frame, named_column
from mcmcfit._types import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_CELLS_AT_ONCE = 1 << 15


@dataclass(frozen=True, repr=False)
class Votes:
    """`signs` is subjects by items: 1 for yes, -1 for no, and nothing stored for a missing vote.

    The `given_` labels include any that have since been left out.
    """

    signs: "csr_array"
    subjects: pd.Index
    items: pd.Index
    given_subjects: pd.Index
    given_items: pd.Index

    def __repr__(self) -> str:
        subjects, items = self.signs.shape
        return f"{self.signs.nnz:,} votes of {subjects:,} subjects on {items:,} items"

    def to_frame(self) -> pd.DataFrame:
        """The wide table, of 1, 0 and NaN."""
        cells, table = self.signs.tocoo(), np.full(self.signs.shape, np.nan)
        table[cells.row, cells.col] = cells.data > 0
        return pd.DataFrame(table, self.subjects, self.items, copy=False)

    @property
    def dropped_subjects(self) -> list[str]:
        return texts(self.given_subjects[~self.given_subjects.isin(self.subjects)])

    @property
    def dropped_items(self) -> list[str]:
        return texts(self.given_items[~self.given_items.isin(self.items)])


def of_subjects(votes: Votes, kept: Array) -> Votes:
    if kept.all():
        return votes
    return replace(votes, signs=votes.signs[kept], subjects=votes.subjects[kept])


def texts(labels: pd.Index) -> list[str]:
    """Labels as parameter names show them."""
    return [str(label) for label in labels.tolist()]


def votes_from_long(
    data: Any, *, subject: Any = "subject", item: Any = "item", vote: Any = "vote"
) -> Votes:
    """Votes for any item response model, from a table with one row for each vote.

    The arguments name its columns. Subjects and items are sorted by label. No wide table is made,
    so memory follows the number of rows; the result's `to_frame()` gives one.
    """
    frame = as_frame(data)
    if not len(frame):
        raise InputError("The data have no rows.")
    (rows, subjects), (columns, items) = (_numbered(frame, name) for name in (subject, item))
    signs = _signs(named_column(frame, vote).to_frame())[:, 0]
    table = scipy.sparse.csr_array((signs, (rows, columns)), (len(subjects), len(items)))
    table.sum_duplicates()
    if table.nnz < len(frame):
        row = pd.DataFrame({0: rows, 1: columns}).duplicated().argmax()
        raise InputError(
            f"Subject {str(subjects[rows[row]])!r} has more than one row for item "
            f"{str(items[columns[row]])!r}. Keep one, as data.drop_duplicates({[subject, item]}) "
            "does; if they are different items, give each its own label."
        )
    table.eliminate_zeros()
    return _labelled(table, subjects, items)


def _numbered(frame: pd.DataFrame, name: Any) -> tuple[Array, pd.Index]:
    codes, labels = pd.factorize(named_column(frame, name), sort=True)
    if (codes < 0).any():
        raise InputError(
            f"{name!r} is missing in rows {listed(frame.index[codes < 0])}. Label or drop them."
        )
    return codes.astype(np.intc), pd.Index(labels.tolist(), name=name)


def read_votes(votes: Any) -> Votes:
    """From any table with a row for each subject and a column for each item."""
    if isinstance(votes, Votes):
        return votes
    if type(votes).__module__.startswith("scipy.sparse"):
        raise InputError(
            "A sparse matrix cannot tell a no from a missing vote. Put the votes in a table with "
            "one row for each, and pass mf.votes_from_long(table)."
        )
    frame = as_frame(votes, "votes")
    if frame.empty:
        raise InputError(f"votes has {len(frame)} subjects and {frame.shape[1]} items: no votes.")
    step = max(_CELLS_AT_ONCE // len(frame), 1)
    strips = [
        scipy.sparse.csr_array(_signs(frame.iloc[:, start : start + step], wide=True).T)
        for start in range(0, frame.shape[1], step)
    ]
    return _labelled(scipy.sparse.vstack(strips).T.tocsr(), frame.index, frame.columns)


def _signs(frame: pd.DataFrame, wide: bool = False) -> Array:
    cells = frame.to_numpy()
    if cells.dtype.kind not in "biuf":
        cells = cells.astype(object)
        cells[pd.isna(cells)] = np.nan
    yes, no = cells == 1, cells == 0
    other = ~(yes | no | (cells != cells))
    if other.any():
        column = other.any(0).argmax()
        codes = list(dict.fromkeys(map(_shown, cells[other[:, column], column])))
        recoding = "{'yea': 1, 'nay': 0}" if isinstance(codes[0], str) else "{2: 0, 9: None}"
        layout = (
            " Subjects' names belong in the index, other columns must be dropped, and a table "
            "with one row for each vote goes through mf.votes_from_long."
        )
        raise InputError(
            f"The column {str(frame.columns[column])!r} holds {listed(codes)}. Votes must be the "
            "number 1 or True for yes, 0 or False for no, and missing otherwise. Recode them, as "
            f"in votes.replace({recoding}).{layout * wide}"
        )
    return yes.view(np.int8) - no.view(np.int8)


def _shown(code: Any) -> str | int | float:
    if isinstance(code, numbers.Real):
        return int(float(code)) if float(code).is_integer() else float(code)
    return str(code)


def _labelled(signs: "csr_array", subjects: pd.Index, items: pd.Index) -> Votes:
    for kind, labels in (("subject", subjects), ("item", items)):
        names = pd.Index(texts(labels))
        if names.has_duplicates:
            raise InputError(
                f"More than one {kind} is named {listed(names[names.duplicated()].unique())}. "
                "Give each its own label."
            )
    return Votes(signs, subjects, items, subjects, items)


def screen(votes: Votes, drop_constant_items: bool) -> tuple[Votes, list[str]]:
    """The items and subjects that can be used, and notes on the rest."""
    items, columns = len(votes.items), votes.signs.indices
    counts = np.bincount(columns, minlength=items)
    yeas = np.bincount(columns[votes.signs.data > 0], minlength=items)
    unanimous = (counts > 0) & ((yeas == 0) | (yeas == counts))
    notes = []
    if unanimous.any():
        fate, other = ("Dropped", "keeping") if drop_constant_items else ("Kept", "dropping")
        notes.append(
            f"{fate} {_counted(votes.items[unanimous], 'unanimous item')}; {other} such items "
            f"(drop_constant_items={not drop_constant_items}) changes the scale of theta."
        )
    if not counts.all():
        notes.append(f"Dropped {_counted(votes.items[counts == 0], 'empty item')}.")
    kept = (counts > 0) & ~(unanimous & bool(drop_constant_items))
    if not kept.all():
        votes = replace(votes, signs=votes.signs[:, kept], items=votes.items[kept])
    if not votes.signs.nnz:
        raise InputError(
            "No item has both a yes and a no, so the votes cannot place the subjects. Rows must be "
            "subjects and columns items, with 1 for yes, 0 for no and NaN for a missing vote."
        )
    present = np.diff(votes.signs.indptr) > 0
    if not present.all():
        absent = _counted(votes.subjects[~present], "subject")
        notes.append(f"Dropped {absent} with no vote on any item that was used.")
        warn(notes[-1], DataWarning)
    return of_subjects(votes, present), notes


def _counted(labels: pd.Index, noun: str) -> str:
    return f"{len(labels):,} {noun}{'s' * (len(labels) != 1)} ({listed(texts(labels), 3)})"
