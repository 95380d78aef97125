"""The rows in order of their groups, and each group boiled down to a few rows."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mcmcfit._engine.modes import r_factor
from mcmcfit._errors import InputError, listed
from mcmcfit._inputs.design import Design, Rows, build_design
from mcmcfit._inputs.frames import as_labels
from mcmcfit._types import Array
from mcmcfit.models.regression._coordinates import Coordinates, triangle

# A group costs the cube of its terms, and the covariance has their square.
MOST_TERMS = 20
BLOCK_CELLS = 1 << 17


def grouped_design(
    formula: str, data: Any, group: Any, random: str, offset: Any, weights: Any, **columns: Any
) -> Design:
    if group is None:
        raise InputError("group must name the column that says which group each row is in.")
    design = build_design(
        formula,
        data,
        offset=offset,
        weights=weights,
        columns={"group": group, **columns},
        formulas={"random": random},
    )
    terms = design.matrix_names["random"]
    if not 1 <= len(terms) <= MOST_TERMS:
        raise InputError(
            f"random must have from 1 to {MOST_TERMS} columns, but {random!r} has {len(terms)}"
            f"{': ' * bool(terms)}{listed(terms)}. It lists what varies by group, such as "
            '"1 + x", and not the groups themselves.'
        )
    return design


@dataclass(frozen=True)
class Reduced:
    """Weighted least squares, rotated so that only q rows of a group involve its q effects.

    `between` is those rows as (group, q, [random terms, design, response]), and `within` the
    `triangle` of the others, of which there are `spare`.
    """

    between: Array
    within: Array
    spare: float


@dataclass(frozen=True)
class Groups:
    """`order` sorts the rows by group, after which group g begins at `firsts[g]`.

    `z` is the sorted random terms as (term, row), times `effect_basis`, which scales them so that
    the default prior's unit is 1.
    """

    labels: pd.Index
    order: Array
    firsts: Array
    z: Array
    effect_basis: Array

    @classmethod
    def of(cls, rows: Rows, effect_basis: Array, copies: Array | None = None) -> "Groups":
        """With `copies`, each row comes that many times."""
        factor = as_labels(rows.columns["group"])
        if len(factor.categories) < 2:
            raise InputError(
                f"Every row is in the group {listed(factor.categories)}. Give at least two groups, "
                "or fit a plain regression."
            )
        order = np.argsort(factor.codes, kind="stable")
        if copies is not None:
            order = np.repeat(order, copies[order])
        firsts = np.searchsorted(factor.codes[order], np.arange(len(factor.categories) + 1))
        z = effect_basis.T @ rows.matrices["random"].take(order, 0).T
        return cls(factor.categories, order, firsts, z, effect_basis)

    @property
    def sizes(self) -> Array:
        return np.diff(self.firsts)

    def spread(self, values: Array) -> Array:
        """Values for each group, along the last axis, as values for each row."""
        return np.repeat(values, self.sizes, axis=-1)

    def sums(self, values: Array) -> Array:
        return np.add.reduceat(values, self.firsts[:-1], axis=-1)

    def reduce(self, x: Array, y: Array, weights: Array) -> Reduced:
        """The rows are sorted, and `x` is (column, row)."""
        return self._reduce(len(x), lambda rows: (x[:, rows], y[rows], weights[rows]))

    def reduce_unsorted(
        self, x: Array, y: Array, weights: Array, place: Coordinates | None = None
    ) -> Reduced:
        """`x` is (row, column), and the result is on any coordinates `place`."""
        place = place or Coordinates(np.zeros(x.shape[1]), np.eye(x.shape[1]))

        def read(rows: slice) -> tuple[Array, Array, Array]:
            order = self.order[rows]
            some = x[order]
            return place.basis.T @ some.T, y[order] - some @ place.shift, weights[order]

        return self._reduce(x.shape[1], read)

    def _reduce(self, width: int, read: Callable[[slice], tuple[Array, Array, Array]]) -> Reduced:
        """A few whole groups at a time, so that their rows stay in the cache."""
        marks = np.arange(0, self.firsts[-1], max(BLOCK_CELLS // (width + len(self.z)), 4 * width))
        cuts = np.unique([*self.firsts.searchsorted(marks), len(self.labels)])
        parts = []
        for first, last in itertools.pairwise(cuts):
            rows = slice(self.firsts[first], self.firsts[last])
            firsts = self.firsts[first : last + 1] - rows.start
            parts.append(_gram_schmidt(firsts, self.z[:, rows], *read(rows)))
        between = np.concatenate([part.between for part in parts])
        within = r_factor(np.vstack([part.within for part in parts]))
        squares = (within**2).sum(0)
        # What the groups explain wholly leaves only rounding behind.
        within *= squares > 1e-26 * (squares + (between[..., len(self.z) :] ** 2).sum((0, 1)))
        return Reduced(between, within, sum(part.spare for part in parts))


def _gram_schmidt(firsts: Array, z: Array, x: Array, y: Array, weights: Array) -> Reduced:
    """In every group at once."""
    terms, starts, sizes = len(z), firsts[:-1], np.diff(firsts)
    columns = np.vstack([z, x, y])
    columns *= np.sqrt(weights)
    floors = 1e-20 * np.add.reduceat(columns[:terms] ** 2, starts, 1)
    between, used = np.zeros((terms, len(columns), len(sizes))), 0
    for k in range(terms):
        squares = np.add.reduceat(columns[k] ** 2, starts)
        seen = squares > floors[k]
        unit = columns[k] * np.repeat(np.where(seen, squares, np.inf) ** -0.5, sizes)
        between[k, k:] = np.add.reduceat(unit * columns[k:], starts, 1)
        columns[k + 1 :] -= unit * np.repeat(between[k, k + 1 :], sizes, 1)
        used += seen.sum()
    within = triangle(columns[terms:-1].T, columns[-1], np.ones(len(y)))
    return Reduced(between.transpose(2, 0, 1), within, float(weights.sum() - used))
