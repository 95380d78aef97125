"""Checking and coding the response of a regression."""

import numpy as np
import pandas as pd

from mcmcfit._errors import InputError, listed
from mcmcfit._inputs.columns import LARGEST, as_labels
from mcmcfit._types import Array

MOST_CATEGORIES = 200


def _refuse(column: pd.Series, wrong: Array, rule: str) -> None:
    if wrong.any():
        raise InputError(
            f"{column.name!r} must be {rule}, but holds {listed(column[wrong].unique(), 3)} in "
            f"{wrong.sum():,} of {len(column):,} rows (rows {listed(column.index[wrong], 3)}). "
            "Recode or drop those rows."
        )


def numbers(column: pd.Series) -> Array:
    if column.dtype.kind not in "fiub":
        _refuse(column, np.ones(len(column), bool), "numbers")
    values = column.to_numpy(float)
    _refuse(column, ~np.isfinite(values), "finite")
    _refuse(column, abs(values) >= LARGEST, f"smaller than {LARGEST:g}")
    return values


def counts(column: pd.Series) -> Array:
    values = numbers(column)
    whole = np.rint(values)
    # Counts recovered as a rate times its exposure may be off in their last bits.
    wrong = (whole < 0) | (abs(values - whole) > 1e-12 * whole)
    _refuse(column, wrong, "counts (0, 1, 2, ...)")
    return whole


def frequencies(column: pd.Series) -> Array:
    values = numbers(column)
    _refuse(column, values < 0, "weights of 0 or more")
    if not values.any():
        raise InputError(f"The weights in {column.name!r} are all 0, so no row is left to fit.")
    return values


def successes(column: pd.Series, trials: pd.Series | None) -> tuple[Array, list[str]]:
    """The number of successes in each row, and notes for the printout."""
    if trials is not None:
        values = counts(column)
        _refuse(column, values > counts(trials), f"at most the trials in {trials.name!r}")
        return values, []
    if column.dtype.kind in "fiub":
        values = numbers(column)
        _refuse(column, (values != 0) & (values != 1), "0 or 1 (for counts, give trials=)")
        return values, []
    labels = as_labels(column)
    if len(labels.categories) != 2:
        raise InputError(
            f"{column.name!r} must have two values, but has {listed(labels.categories)}. "
            "Recode it as 0 and 1."
        )
    failure, success = labels.categories.tolist()
    # Sorting puts capitals first, which would make "Yes" the failure beside "no".
    if not labels.ordered and {type(failure), type(success)} == {str} and failure < success:
        failure, success = sorted([failure, success], key=str.casefold)
    won = np.asarray(labels == success, float)
    return won, [f"Success is {success!r}, and failure {failure!r}."]


def categories(column: pd.Series) -> tuple[Array, tuple[str, ...]]:
    """Each row's category, counted from 0 as int64, and the labels of those that occur."""
    if column.dtype.kind == "f":
        values = numbers(column)
        _refuse(column, values != np.rint(values), "categories (labels or whole numbers)")
    _refuse(column, column.isna().to_numpy(), "a category")
    labels = as_labels(column)
    if not 2 <= len(labels.categories) <= MOST_CATEGORIES:
        raise InputError(
            f"{column.name!r} must have from 2 to {MOST_CATEGORIES} categories, but has "
            f"{len(labels.categories):,}: {listed(labels.categories)}. Recode it."
        )
    return labels.codes.astype(np.int64), tuple(map(str, labels.categories))


def ordered_categories(column: pd.Series) -> tuple[Array, tuple[str, ...]]:
    """As `categories`, from lowest to highest: numbers, booleans or an ordered Categorical."""
    codes, labels = categories(column)
    if column.dtype.kind in "fiub" or getattr(column.dtype, "ordered", False):
        return codes, labels
    levels = as_labels(column).categories
    if levels.dtype.kind in "fiu" and levels.is_monotonic_increasing:
        return codes, labels
    raise InputError(
        f"The labels of {column.name!r} ({listed(labels)}) have no stated order. Make it an "
        "ordered Categorical: pd.Categorical(values, [lowest, ..., highest], ordered=True)."
    )
