"""Arguments that are each a column, for the models that take no formula."""

from typing import Any

import numpy as np
import pandas as pd

from mcmcfit._errors import DataWarning, InputError, listed, warn
from mcmcfit._inputs.frames import as_frame, find_column
from mcmcfit._types import Array


def read_vectors(data: Any, fate: str, **given: Any) -> tuple[list[pd.Series], Array]:
    """Columns of `data` by name, or arrays, on one index, and the mask of their complete rows.

    `fate` ends the warning about the other rows.
    """
    if data is None and any(isinstance(value, str) for value in given.values()):
        raise InputError("A column is given by name, so data= must be given too.")
    frame = None if data is None else as_frame(data)
    columns = []
    for argument, value in given.items():
        columns.append(find_column(frame, argument, value))
        frame = pd.DataFrame(index=columns[0].index) if frame is None else frame
    complete = np.logical_and.reduce([column.notna().to_numpy() for column in columns])
    if not complete.any():
        raise InputError(f"No row has all of {listed(given)}.")
    if not complete.all():
        warn(
            f"{(~complete).sum():,} of {len(complete):,} rows were incomplete, {fate}.", DataWarning
        )
    return columns, complete


def row_labels(index: pd.Index) -> list[str]:
    """The index as text for the names of parameters."""
    if isinstance(index, pd.MultiIndex):
        labels = pd.Index([", ".join(map(str, entry)) for entry in index])
    else:
        labels = index.astype(str).fillna("nan")
    if not labels.is_unique:
        raise InputError(
            f"The rows' labels name their parameters, but {listed(labels[labels.duplicated()])} "
            "repeats. Give the data a distinct index, as reset_index(drop=True) does."
        )
    return labels.tolist()
