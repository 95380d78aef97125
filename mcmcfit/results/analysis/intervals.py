"""Means and central intervals of many quantities at once."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mcmcfit._kernels.series import moments
from mcmcfit._kernels.tails import below
from mcmcfit._types import Array
from mcmcfit.diagnostics.sample import probability

STRIDE = 16


def tails(level: Any) -> tuple[float, float]:
    level = probability("level", level)
    return (1 - level) / 2, (1 + level) / 2


def headings(level: float) -> list[str]:
    """What `describe` gives, named as in `Chain.summary`."""
    return ["mean", "sd", *(f"{100 * tail:.6g}%" for tail in tails(level))]


def smallest(rows: Array, count: int, signs: Sequence[int] = (1,)) -> Iterator[Array]:
    """For each sign, the `count` least of sign * each contiguous row, in order.

    A sorted sample of a long row gives a limit, and only the values below that are sorted.
    """
    length = rows.shape[1]
    place = int(count / STRIDE + 3 * (count / STRIDE) ** 0.5 + 1)
    if 4 * place * STRIDE > length:
        ordered = np.sort(rows)
        yield from (sign * ordered[:, ::sign][:, :count] for sign in signs)
        return
    sample, found = np.sort(rows[:, ::STRIDE]), np.empty((len(rows), 2 * place * STRIDE + 32))
    for sign in signs:
        sizes = below(rows, sign, sign * sample[:, ::sign][:, place], count, found)
        least = np.sort(found[:, : sizes.max(initial=count)])[:, :count]
        if (missed := sizes < 0).any():
            least[missed] = np.sort(sign * rows[missed])[:, :count]
        yield least


@np.errstate(all="ignore")
def describe(draws: Array, level: float) -> Array:
    """(draw, ...) values as (..., 4): their mean, sd and interval."""
    count = len(draws)
    rows = np.ascontiguousarray(draws.T, float).reshape(-1, count)
    table = np.empty((4, len(rows)))
    table[:2] = moments(rows)
    table[1] **= 0.5
    place, share = divmod(tails(level)[0] * (count - 1), 1)
    for end, least in enumerate(smallest(rows, min(int(place) + 2, count), (1, -1))):
        outer, inner = least[:, int(place)], least[:, -1]
        between = (inner > outer) & np.isfinite(outer) & (share > 0)
        table[2 + end] = (-1) ** end * np.where(between, outer + share * (inner - outer), outer)
    if (wild := ~np.isfinite(table[0])).any():
        table[0, wild] = rows[wild].mean(1)
        table[2:, np.isnan(table[0])] = np.nan
    return table.reshape(4, *draws.shape[:0:-1]).T
