"""One column, of any dtype, as plain numbers, booleans or labels."""

import datetime
import decimal
import numbers
import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd

from mcmcfit._errors import InputError
from mcmcfit._types import Array

_SIGN, _MONEY = r"[-+\u2212]?", r"(?:[A-Z]{0,2}[$€£¥₹]|EUR|USD|GBP|CHF)?\s?"
_DIGITS = r"(?:\d[\d.,'\u2019\s]*|[.,]\d+)(?:[eE][-+]?\d+)?"
_NUMBER = re.compile(rf"['(]?{_SIGN}{_MONEY}{_SIGN}{_DIGITS}%?{_MONEY}[-)]?")
_ODD_MINUS = re.compile(r"[\u2212\u2013]|^\s*\(.*\)\s*$|-\s*$")
_MEASURE = re.compile(rf"[<>~]?\s?{_SIGN}{_DIGITS}[^\d]{{1,12}}")
_DATE = re.compile(
    r"(?:\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{1,2}[-. ]+[^\W\d]{3,9}[-., ]+\d{2,4}"
    r"|[^\W\d]{3,9}\.? \d{1,2}, \d{4}|\d{1,2}:\d\d)(?:[T :].*)?"
)
_TIMES = datetime.date | datetime.time | datetime.timedelta | np.datetime64 | pd.Period
# So many distinct values such as "12 kg" are measurements, not the levels of a dose.
MOST_DOSES = 20
# Of a text column's distinct values; with more, it is an identifier and no factor.
MOST_COMPARED = 5_000
LARGEST_EXACT = 2**53
# Beyond this, sums of squares would overflow.
LARGEST = 1e100


def normalise(column: pd.Series, *, labels: bool = False) -> pd.Series:
    """The column as float64 (NaN if missing), int64, bool or a Categorical.

    Booleans with missing values have pandas' "boolean" dtype. Text loses its padding, and is
    missing if blank. Dates, numbers held as text and labels with several spellings are
    refused, unless they serve as `labels`.
    """
    return pd.Series(plain(column, labels=labels), column.index, name=column.name, copy=False)


def plain(column: pd.Series, *, labels: bool = False) -> Any:
    """The values of `normalise`, which may share memory with the column."""
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return column.array
    if str(dtype).startswith("dictionary"):
        return column.array.__arrow_array__().to_pandas().array
    if dtype.kind in "fiub":
        return _numbers(column, labels)
    if dtype.kind in "mM":
        if not labels:
            _refuse_dates(column.name, next(iter(column.dropna()), "NaT"))
        return column.array
    try:
        codes, distinct = pd.factorize(column)
    except (TypeError, NotImplementedError):
        raise InputError(
            f"Column {column.name!r} holds lists or other collections. Each cell must hold one "
            "number or label."
        ) from None
    return _objects(column, codes, distinct.tolist(), labels)


def _numbers(column: pd.Series, labels: bool) -> Any:
    kind = column.dtype.kind
    whole = isinstance(column.dtype, np.dtype) or not column.hasnans
    if kind == "b":
        return column.to_numpy(bool) if whole else column.astype("boolean").array
    if kind in "iu" and (kind == "u" or not whole) and (abs(column.dropna()) > LARGEST_EXACT).any():
        if labels:
            return pd.Categorical(column.astype(object))
    elif kind in "iu" and whole:
        return column.to_numpy(np.int64)
    return column.to_numpy(float) if whole else column.to_numpy(float, na_value=np.nan)


def _objects(column: pd.Series, codes: Array, distinct: list[Any], labels: bool) -> Any:
    """`codes` count into the `distinct` values, with -1 for a missing one."""
    values = [_trimmed(value) for value in distinct]
    kinds = {type(value) for value in values} - {type(None)}
    if kinds and kinds <= {bool, np.bool_}:
        return _numbers(pd.Series(pd.array([*values, None], dtype="boolean")[codes]), labels)
    if all(issubclass(kind, numbers.Real | decimal.Decimal) for kind in kinds):
        floats = np.array([*values, None], dtype=float)
        if not (labels and (abs(floats) > LARGEST_EXACT).any()):
            return floats[codes]
    if any(issubclass(kind, complex) for kind in kinds):
        raise InputError(f"Column {column.name!r} holds complex numbers. Take their real parts.")
    if not labels:
        _require_words(column, codes, values, distinct)
        _require_one_spelling(column.name, values)
    texts = pd.Categorical([None if value is None else str(value) for value in values])
    return pd.Categorical.from_codes(np.append(texts.codes, np.int8(-1))[codes], dtype=texts.dtype)


def _trimmed(value: Any) -> Any:
    return unicodedata.normalize("NFC", value).strip() or None if isinstance(value, str) else value


def _require_words(column: pd.Series, codes: Array, values: list[Any], raw: list[Any]) -> None:
    """Refuse a column that is mostly numbers or dates, which would become a dummy per value."""
    counts = np.bincount(codes[codes >= 0], minlength=len(values))
    sample = [j for j, value in enumerate(values[:MOST_COMPARED]) if value is not None]

    def mostly(matches: list[bool]) -> bool:
        by_row = 2 * counts[sample][matches].sum() > counts[sample].sum()
        return by_row or 2 * sum(matches) > len(matches)

    texts = [str(values[j])[:100] for j in sample]
    dates = [isinstance(values[j], _TIMES) for j in sample]
    dates = [date or bool(_DATE.fullmatch(text)) for date, text in zip(dates, texts, strict=True)]
    if mostly(dates):
        _refuse_dates(column.name, texts[dates.index(True)])
    patterns = [_NUMBER, _MEASURE] if len(sample) > MOST_DOSES else [_NUMBER]
    if not mostly([any(pattern.fullmatch(text) for pattern in patterns) for text in texts]):
        return
    strays = np.flatnonzero(pd.to_numeric(pd.Series(map(str, raw)), errors="coerce").isna())
    worst = strays[0] if len(strays) else sample[0]
    mend = "Convert it with pandas.to_numeric"
    if re.search(r"\d,\d", str(raw[worst])):
        mend = 'Read the file with pandas.read_csv(..., decimal=",") or thousands=","'
    elif not re.search(r"\d", str(raw[worst])) or str(raw[worst]).startswith("#"):
        mend = f"If that means missing, read the file with na_values={raw[worst]!r}"
    elif _ODD_MINUS.search(str(raw[worst])):
        mend = "Write negative numbers with a plain leading '-', and use pandas.to_numeric"
    elif len(strays):
        mend = "Remove the units and other text, and convert it with pandas.to_numeric"
    raise InputError(
        f"Column {column.name!r} holds numbers as text, such as {raw[worst]!r} in row "
        f"{column.index[np.argmax(codes == worst)]}. {mend}; or, if its values are labels, write "
        f"C({column.name}) or make it a pandas Categorical."
    )


def fold(label: str) -> str:
    """What is left of a label without its case, spacing and final dot."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().rstrip(".").split())


def _require_one_spelling(name: Any, values: list[Any]) -> None:
    """Refuse labels such as "Male" and "male", which would silently become two levels."""
    first: dict[str, str] = {}
    for value in values[:MOST_COMPARED]:
        if isinstance(value, str) and len(value) > 1:
            folded = fold(value)
            if first.setdefault(folded, value) != value:
                raise InputError(
                    f"Column {name!r} has both {first[folded]!r} and {value!r}. If they mean the "
                    f"same, spell them alike; if not, write C({name}) or make it a Categorical."
                )


def _refuse_dates(name: Any, example: Any) -> None:
    raise InputError(
        f"Column {name!r} holds dates or times, such as {str(example)!r}. Convert it to a number, "
        f"such as days since the first date; or write C({name}) for one level per value."
    )


def as_labels(values: Any) -> pd.Categorical:
    """A Categorical of just the levels that occur, in which 2.0 is the label 2."""
    factor = values if isinstance(values, pd.Categorical) else pd.Categorical(values)
    used = np.bincount(factor.codes + np.intp(1), minlength=len(factor.categories) + 1)[1:] > 0
    levels = factor.categories if used.all() else factor.categories[used]
    if levels.dtype.kind == "f":
        floats = levels.to_numpy(float)
        if (abs(floats) <= LARGEST_EXACT).all() and (floats == np.rint(floats)).all():
            levels = pd.Index(floats.astype(np.int64))
    if levels is factor.categories:
        return factor
    codes = np.append(np.cumsum(used), np.intp(0))[factor.codes] - 1
    return pd.Categorical.from_codes(codes, levels, ordered=factor.ordered)
