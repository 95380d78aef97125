"""Several fits side by side, for a paper."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from mcmcfit._engine.settings import whole_number
from mcmcfit._errors import InputError, choice, suggestion
from mcmcfit._types import Array
from mcmcfit.results.analysis.comparison import gather
from mcmcfit.results.analysis.intervals import describe, tails
from mcmcfit.results.analysis.typesetting import WRITERS
from mcmcfit.results.chain import Chain
from mcmcfit.results.names import positions
from mcmcfit.results.regression import RegressionFit


def table(
    *fits: Any,
    format: str = "frame",
    level: float = 0.95,
    digits: int | None = None,
    parameters: str | Iterable[str] | None = None,
    labels: Mapping[str, str] | None = None,
    **named: Any,
) -> Any:
    """A column for each fit: posterior means with central intervals, and the number of rows, N.

    Parameters
    ----------
    *fits, **named
        One by one, in a list, in a dict by name, or as keywords.
    format
        "frame" for a DataFrame of text; "markdown", "latex" or "html" for a string.
    digits
        Decimal places. By default, each estimate is shown to its sd's second digit.
    parameters, labels
        The names or blocks to show, in order; and other names for them. By default, a hierarchical
        regression's group effects are left out, and each covariance is shown once.
    """
    format = choice("format", str(format).lower(), ["frame", *WRITERS])
    tails(level)
    digits = None if digits is None else whole_number("digits", digits, 0)
    models = gather(fits, named)
    names = _names(list(models.values()))
    for name in (labels or {}).keys() - set(names):
        raise InputError(f"labels names {name!r}, which no fit has. {suggestion(name, names)}")
    if parameters is not None:
        names = [names[j] for j in positions(names, [parameters])]
    else:
        usual = set(labels or {}).union(
            *(
                fit._reported if isinstance(fit, RegressionFit) else fit.names
                for fit in models.values()
            )
        )
        names = [name for name in names if name in usual]
    cells = [
        [_cell(fit[name], level, digits) if name in fit else "" for fit in models.values()]
        for name in names
    ]
    index = [str((labels or {}).get(name, name)) for name in names]
    sizes = [_size(fit) for fit in models.values()]
    frame = pd.DataFrame([*cells, sizes], [*index, "N"], list(models))
    if format == "frame":
        return frame
    note = f"Posterior means with {100 * level:g}% credible intervals."
    return WRITERS[format](frame, note)


def _names(fits: list[Chain]) -> list[str]:
    """Every parameter as first met, with the likes of sigma2 after all the coefficients."""
    further: set[str] = set()
    for fit in fits:
        further.update(
            fit.names[getattr(fit._details.get("prior"), "coefficients", len(fit.names)) :]
        )
    names = dict.fromkeys(name for fit in fits for name in fit.names)
    return sorted(names, key=further.__contains__)


def _cell(draws: Array, level: float, digits: int | None) -> str:
    mean, sd, low, high = describe(draws.ravel(), level)
    if digits is not None:
        form = f"z.{digits}f"
    elif 1e-8 < sd < 1e9:
        form = f"z.{max(1 - math.floor(math.log10(sd)), 0)}f"
    else:
        form = f".{int(np.clip(np.log10(abs(mean) / sd + 1), 0, 14)) + 3 if sd > 0 else 6}g"
    return f"{mean:{form}} [{low:{form}}, {high:{form}}]"


def _size(fit: Chain) -> str:
    """A row of frequency weight w counts w times."""
    count = fit.info.get("rows_used")
    if isinstance(fit, RegressionFit) and "formula" in fit._details:
        count = fit._formula.count
    return "" if count is None else f"{count:.12g}"
