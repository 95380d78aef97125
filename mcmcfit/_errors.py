"""The package's exceptions and warnings, and the phrases that their messages share."""

import difflib
import inspect
import warnings
from collections.abc import Collection, Iterable
from types import FrameType

# Our decorators put a frame of contextlib between the user and a sampler.
_OURS = {"mcmcfit", "contextlib", "functools"}


class InputError(ValueError):
    """The data, formula, prior or options cannot be fitted; the message says how to mend them."""


class ConvergenceWarning(UserWarning):
    """The run ended before its chains agreed or held enough effective draws."""


class DataWarning(UserWarning):
    """Part of the data, such as incomplete rows, was left out of the fit."""


def caller() -> tuple[FrameType, int]:
    """The nearest frame outside this package, and how many frames up from here it is."""
    frame, depth = inspect.currentframe(), 0
    assert frame is not None
    while frame.f_back and frame.f_globals.get("__name__", "").split(".")[0] in _OURS:
        frame, depth = frame.f_back, depth + 1
    return frame, depth


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the user's own line."""
    warnings.warn(message, category, stacklevel=caller()[1])


def listed(items: Iterable[object], most: int = 5) -> str:
    """'a', 'b', 'c' and 7 more."""
    every = list(items)
    shown = ", ".join(
        repr(str(item)) if isinstance(item, str) else str(item) for item in every[:most]
    )
    return shown + (f" and {len(every) - most:,} more" if len(every) > most else "")


def suggestion(name: object, known: Iterable[object]) -> str:
    """A sentence offering the known names nearest to a misspelt one."""
    folded = {str(option).strip().casefold(): option for option in known}
    near = difflib.get_close_matches(str(name).strip().casefold(), folded)
    if near:
        return f"Did you mean {' or '.join(repr(str(folded[key])) for key in near)}?"
    return f"Choose from {listed(folded.values(), 8)}."


def choice(what: str, value: object, known: Collection[str]) -> str:
    """An argument that must name one of a few things."""
    if not isinstance(value, str) or value not in known:
        raise InputError(f"There is no {what} {value!r}. {suggestion(value, known)}")
    return value
