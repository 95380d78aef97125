"""An argument that names one of a few things."""

from collections.abc import Sequence
from typing import Any

from mcmcfit._errors import InputError, suggestion


def choice(name: str, value: Any, known: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in known:
        raise InputError(f"There is no {name} {value!r}. {suggestion(value, known)}")
    return value
