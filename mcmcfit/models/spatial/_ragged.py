"""Nested lists that should be a grid or a matrix."""

from typing import Any

from mcmcfit._errors import InputError


def require_rectangle(name: str, value: Any) -> None:
    if isinstance(value, list | tuple):
        lengths = [len(row) if hasattr(row, "__len__") else 1 for row in value]
        for row, length in enumerate(lengths):
            if length != lengths[0]:
                raise InputError(
                    f"{name} is ragged: row {row} has {length} values and row 0 has {lengths[0]}. "
                    "Every row must be as long as the others."
                )
