"""Any table as a DataFrame, and its columns by name."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from mcmcfit._errors import InputError, listed, suggestion
from mcmcfit._inputs.columns import as_labels, normalise

__all__ = ["as_frame", "as_labels", "find_column", "no_column", "normalise"]

_SEPARATORS = {
    ";": 'sep=";" (and decimal="," if its numbers have decimal commas)',
    "\t": r'sep="\t"',
    "|": 'sep="|"',
}


def as_frame(data: Any, argument: str = "data") -> pd.DataFrame:
    """A pandas, polars or Arrow table, a dict of columns or a list of records, as a DataFrame.

    The result may share memory with `data`, and has no `attrs`, which pandas would keep copying.
    """
    library = type(data).__module__.partition(".")[0]
    if library == "polars" and hasattr(data, "lazy"):
        data = {column.name: _from_polars(column) for column in data.lazy().collect()}
    elif library == "pyarrow" and hasattr(data, "schema"):
        data = data.to_pandas()
    if not isinstance(data, pd.DataFrame | pd.Series | Mapping | list | np.ndarray):
        raise InputError(
            f"{argument} must be a DataFrame (pandas or polars), an Arrow table or a dict of "
            f"columns, not {type(data).__name__}. Read a file with pandas.read_csv first."
        )
    if isinstance(data, Mapping):
        data = dict(data)
        if all(np.isscalar(value) or value is None for value in data.values()):
            data = [data]
    try:
        frame = pd.DataFrame(data, copy=False)
    except (ValueError, TypeError) as error:
        raise InputError(f"{argument} does not form a table: {error}.") from error
    _require_header(frame, argument)
    return frame


def _from_polars(column: Any) -> Any:
    # to_pandas would need pyarrow, which polars does not install.
    kind = str(column.dtype.base_type())
    if kind == "Enum":
        return pd.Categorical(column.to_numpy(), column.dtype.categories.to_list(), ordered=True)
    if kind in {"Struct", "Array"}:
        return pd.Series(column.to_list(), dtype=object)
    return pd.Categorical(column.to_numpy()) if kind == "Categorical" else column.to_numpy()


def _require_header(frame: pd.DataFrame, argument: str) -> None:
    names = frame.columns
    if len(names) == 1 and isinstance(names[0], str) and len(frame):
        for separator, mend in _SEPARATORS.items():
            if separator in names[0] and separator in f"{frame.index[0]}{frame.iat[0, 0]}":
                raise InputError(
                    f"{argument} has the single column {names[0]!r}: the file's separator is "
                    f"{separator!r}, not a comma. Read it with pandas.read_csv(..., {mend})."
                )
    if len(names) > 1 and all(str(name).startswith("Unnamed: ") for name in names[1:]):
        raise InputError(
            f"{argument} has the columns {listed(names, 3)}: a title or empty row was read as the "
            "header. Pass over it with pandas.read_csv(..., skiprows=), or name the columns."
        )


def no_column(frame: pd.DataFrame, name: object) -> str:
    """Sentences saying that there is no such column, and the likeliest reason."""
    start, wanted = f"There is no column {name!r}.", str(name)
    if name is not None and name in frame.index.names:
        return f"{start} It is the frame's index; make it a column with reset_index()."
    if any(str(label).strip() == wanted for label in frame.columns):
        return (
            f"{start} {suggestion(name, frame.columns)} Its name is padded with spaces; remove "
            "them with data.rename(columns=str.strip)."
        )
    for row in frame.iloc[:10, :200].itertuples(name=None):
        cells = [*(row[0] if isinstance(row[0], tuple) else row[:1]), *row[1:]]
        if any(isinstance(cell, str) and cell.strip() == wanted for cell in cells):
            return (
                f"{start} {suggestion(name, frame.columns)} A cell in the first rows holds that "
                "name: if a title row was read as the header, pass over it with "
                "pandas.read_csv(..., skiprows=)."
            )
    for label in map(str, frame.columns):
        for separator, mend in (_SEPARATORS | {",": 'sep=","'}).items():
            if wanted in (part.strip(' "') for part in label.split(separator)):
                return (
                    f"{start} It is part of the column {label!r}: if the file's separator is "
                    f"{separator!r}, read it with pandas.read_csv(..., {mend})."
                )
    if not len(frame.columns):
        return f"{start} The frame has no columns."
    return f"{start} {suggestion(name, frame.columns)}"


def require_named(names: Iterable[Any]) -> None:
    """Refuse, among columns that are taken without being asked for, one that pandas named."""
    for name in names:
        if str(name).startswith("Unnamed: "):
            raise InputError(
                f"The column {name!r} has no name in its file. If it is a saved index, read the "
                "file with index_col=0; otherwise drop or rename it."
            )


def named_column(frame: pd.DataFrame, name: Any) -> pd.Series:
    """The one column of that name, as the user has it."""
    if name not in frame.columns:
        raise InputError(no_column(frame, name))
    column = frame[name]
    if column.ndim > 1:
        raise InputError(f"More than one column is named {name!r}. Rename or drop the others.")
    return column


def find_column(
    frame: pd.DataFrame | None, argument: str, value: Any, *, labels: bool = False
) -> pd.Series:
    """An argument that is a column's name, an array or one number, as a `normalise`d Series.

    A Series is matched to the frame's rows by its index. Without a frame, arrays stand alone.
    """
    if not isinstance(value, str):
        return normalise(beside(frame, argument, value), labels=labels)
    if frame is None:
        raise InputError(f"{argument}={value!r} names a column, so data= must be given too.")
    if value not in frame.columns:
        raise InputError(f"{argument}: {no_column(frame, value)}")
    return normalise(named_column(frame, value), labels=labels)


def beside(frame: pd.DataFrame | None, name: str, value: Any) -> pd.Series:
    """Values from outside the frame as one more column of it."""
    if isinstance(value, pd.DataFrame) and value.shape[1] == 1:
        value = value.iloc[:, 0]
    if isinstance(value, np.ndarray) and value.shape[1:] == (1,):
        value = value[:, 0]
    if np.isscalar(value) or getattr(value, "ndim", None) == 0:
        value = np.full(1 if frame is None else len(frame), value)
    if not hasattr(value, "__len__") or getattr(value, "ndim", 1) > 1 or isinstance(value, set):
        raise InputError(f"{name} must be a column's name, or hold one value for each row.")
    if type(value).__module__.startswith("polars"):
        value = _from_polars(value)
    column = pd.Series(value, name=name, copy=False)
    if frame is None or column.index.equals(frame.index):
        return column
    labelled = isinstance(value, pd.Series | Mapping)
    if labelled and column.index.is_unique and frame.index.isin(column.index).all():
        return column.reindex(frame.index)
    if len(column) != len(frame):
        raise InputError(
            f"{name} has {len(column):,} values, but the data have {len(frame):,} rows. Give one "
            "value for each row, or the name of a column."
        )
    if not column.index.equals(pd.RangeIndex(len(column))):
        raise InputError(
            f"The index of {name} does not match the data's. Pass its .to_numpy() to match rows "
            "by position."
        )
    return column.set_axis(frame.index)
