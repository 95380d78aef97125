"""What a formula's names mean when they are not columns."""

import builtins
import copy
import importlib
from collections import ChainMap
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from mcmcfit._errors import InputError, caller, listed, suggestion
from mcmcfit._inputs.expressions import Untrusted, free_names
from mcmcfit._inputs.frames import beside, named_column, no_column
from mcmcfit._inputs.syntax import quoting_advice
from mcmcfit._inputs.transforms import FUNCTIONS

_KNOWN = FUNCTIONS | {"np": np, "numpy": np}
_FROM_R = {
    "cbind": "Give the successes as the response, and their number of trials as trials=.",
    "ns": "For a natural spline, write cr(x, df=4, constraints='center').",
    "s": "For a spline, write bs(x, df=5).",
    "cut": "Write pd.cut(x, breaks).",
}


def _callers_names() -> Mapping[str, Any]:
    frame = caller()[0]
    return ChainMap(dict(frame.f_locals), frame.f_globals, {"pd": pd}, vars(builtins))


class Scope:
    """The names that a formula takes from its caller, sorted by how they are kept.

    `columns` have a value for each row. `values` are other plain data, copied. `objects` are
    functions, modules and the like.
    """

    def __init__(self, text: str, frame: pd.DataFrame) -> None:
        self.text, self._frame = text, frame
        self.columns: dict[str, pd.Series] = {}
        self.values: dict[str, Any] = {}
        self.objects: dict[str, Any] = {}

    def take(self, code: str, aliases: Mapping[str, str]) -> None:
        for name, called in free_names(code).items():
            if name not in aliases:
                self._take(name, called, code)

    def column(self, name: str) -> pd.Series:
        """The caller's, if it was taken; or else the frame's."""
        return self.columns[name] if name in self.columns else named_column(self._frame, name)

    def names(self) -> dict[str, Any]:
        return restore(self.values, {}, self.objects, trusted=True)

    def _take(self, name: str, called: bool, code: str) -> None:
        names = _callers_names()
        value: Any = names.get(name)
        if name in _KNOWN and name != code and not _hides(value, _KNOWN[name], called):
            return
        per_row = isinstance(value, pd.Series) and len(value) >= len(self._frame)
        if isinstance(value, np.ndarray | list | pd.Series | pd.Categorical | pd.Index):
            per_row |= getattr(value, "ndim", 1) == 1 and len(value) == len(self._frame)
        # A variable X beside the column x is more likely a slip than a choice.
        near = per_row and any(
            str(label).strip().casefold() == name.casefold() for label in self._frame.columns
        )
        table = isinstance(value, np.ndarray | pd.DataFrame) and value.ndim == 2
        no_term = name == code and not (per_row or (table and len(value) == len(self._frame)))
        if name not in names or near or no_term or (called and not callable(value)):
            raise InputError(self._unknown(name, called, code))
        if per_row:
            self.columns[name] = beside(self._frame, name, value)
        elif _is_plain(value):
            self.values[name] = (
                value.item() if isinstance(value, np.generic) else copy.deepcopy(value)
            )
        elif value is not getattr(builtins, name, None) or name in _KNOWN:
            self.objects[name] = (
                value.copy() if isinstance(value, pd.Series | pd.DataFrame) else value
            )

    def _unknown(self, name: str, called: bool, code: str) -> str:
        if called:
            advice = _FROM_R.get(name) or suggestion(name, FUNCTIONS)
            return f"The formula calls {name}(), which is not a known function. {advice}"
        if code.startswith(name + ".") and "(" not in code:
            name = code
        advice = quoting_advice(self.text, [str(label) for label in self._frame.columns])
        return f"{no_column(self._frame, name)} {advice}".strip()


def _hides(value: Any, known: Any, called: bool) -> bool:
    """Whether the caller's `value` is meant, rather than the known thing of the same name."""
    if value is None or value is known or known is np:
        return False
    if not callable(value):
        return not called
    home = getattr(value, "__module__", None) or "numpy"
    return home.partition(".")[0] not in {"builtins", "numpy", "math", "patsy"}


def _is_plain(value: Any) -> bool:
    if type(value) in {list, tuple}:
        return all(map(_is_plain, value))
    if type(value) is dict:
        return all(map(_is_plain, [*value, *value.values()]))
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "fiubU"
    return value is None or type(value) in {bool, int, float, str}


def restore(
    values: Mapping[str, Any], modules: Mapping[str, str], objects: Mapping[str, Any], trusted: bool
) -> dict[str, Any]:
    """The meaning of every name that a formula may use, other than its columns."""
    scope = _KNOWN | dict(values) | {name: np for name in modules if modules[name] == "numpy"}
    if trusted:
        imported = {name: importlib.import_module(module) for name, module in modules.items()}
        if lost := [name for name, value in objects.items() if value is None]:
            raise InputError(
                f"The formula uses {listed(lost)}, which could not be pickled. Define it at the "
                "top level of a module and fit again, or compute the term as a column."
            )
        return vars(builtins) | scope | imported | dict(objects)
    if borrowed := [*objects, *(name for name in modules if modules[name] != "numpy")]:
        raise Untrusted(f"{listed(borrowed)} from the session that fitted it")
    if not all(map(_is_plain, values.values())):
        raise Untrusted("a value that is not plain data")
    return scope
