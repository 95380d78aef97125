"""Grids as users give them, and as the kernels keep them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mcmcfit._engine.settings import whole_number
from mcmcfit._errors import InputError
from mcmcfit._inputs.arguments import number
from mcmcfit._inputs.marginals import Marginal
from mcmcfit._kernels.lattice import ABSENT_LABEL
from mcmcfit._kernels.normaliser import LARGEST_BETA
from mcmcfit._types import Array
from mcmcfit.models.spatial._ragged import require_rectangle

MOST_LABELS = 32
MOST_SITES = 1 << 25


@dataclass(frozen=True)
class Layout:
    """The sites `present` in a rectangle, and their slots in the arrays of `_kernels/lattice`."""

    present: Array

    @property
    def stride(self) -> int:
        return int(self.present.shape[1] + 1) | 1

    @property
    def size(self) -> int:
        """The number of slots, with a margin and rounded up to whole vectors."""
        return (len(self.present) * self.stride + 31) // 32 * 32 + 2 * (self.stride + 1)

    @property
    def sites(self) -> int:
        return int(np.count_nonzero(self.present))

    @property
    def pairs(self) -> int:
        return self.equal_pairs(np.zeros(self.present.shape, bool))

    @property
    def text(self) -> str:
        rows, columns = self.present.shape
        masked = f"{self.sites:,} sites of " * (self.sites < self.present.size)
        return f"{masked}a {rows:,} x {columns:,} grid"

    def _window(self, flat: Array) -> Array:
        rows, columns = self.present.shape
        inner = flat[..., self.stride + 1 :][..., : rows * self.stride]
        return inner.reshape(*flat.shape[:-1], rows, self.stride)[..., :columns]

    def pack(self, grids: Array, fill: float = 0, dtype: Any = float) -> Array:
        """(..., row, column) values by slot, with `fill` wherever there is no site."""
        flat = np.full((*grids.shape[:-2], self.size), fill, dtype)
        np.copyto(self._window(flat), grids, "unsafe", self.present)
        return np.concatenate([flat[..., ::2], flat[..., 1::2]], axis=-1)

    def pack_labels(self, labels: Array) -> Array:
        return self.pack(labels, ABSENT_LABEL, np.uint8)

    def unpack(self, slots: Array) -> Array:
        flat = np.empty_like(slots)
        flat[..., ::2], flat[..., 1::2] = np.split(slots, 2, axis=-1)
        return self._window(flat)

    def unpack_labels(self, slots: Array) -> Array:
        """With -1 outside the mask."""
        return np.where(self.present, self.unpack(slots).astype(int), -1)

    def equal_pairs(self, labels: Array) -> int:
        return sum(
            int(np.count_nonzero((grid[1:] == grid[:-1]) & present[1:] & present[:-1]))
            for grid, present in ((labels, self.present), (labels.T, self.present.T))
        )

    def neighbours(self, labels: Array, label: int) -> Array:
        """How many of each site's neighbours have that label."""
        has = np.pad((labels == label) & self.present, 1).astype(np.int8)
        return has[:-2, 1:-1] + has[2:, 1:-1] + has[1:-1, :-2] + has[1:-1, 2:]

    def require_pairs(self) -> None:
        if self.pairs == 0:
            raise InputError(
                "No two sites are neighbours, so nothing measures beta. Neighbours are one step "
                "apart along a row or a column."
            )


def require_room(shape: tuple[int, ...]) -> None:
    if shape[0] * shape[1] > MOST_SITES:
        raise InputError(
            f"The grid is {shape[0]:,} x {shape[1]:,}, and the limit is {MOST_SITES:,} sites. "
            "Take a part of it, or a coarser grid."
        )


def read_grid(name: str, value: Any) -> tuple[Array, Array]:
    """A rectangular array, and where it is not missing."""
    require_rectangle(name, value)
    grid = np.asarray(value)
    if grid.dtype.kind == "U" and not isinstance(value, np.ndarray):
        grid = np.asarray(value, object)  # or a NaN among text would become the label "nan"
    if grid.ndim != 2 or grid.size == 0:
        hint = " For a colour image, take one channel or their mean." * (grid.ndim == 3)
        raise InputError(f"{name} must have rows and columns, but its shape is {grid.shape}.{hint}")
    require_room(grid.shape)
    known = ~pd.isna(grid)
    return grid, known & ~np.ma.getmaskarray(value) if np.ma.isMaskedArray(value) else known


def read_mask(mask: Any, shape: tuple[int, ...]) -> Array:
    if mask is None:
        return np.ones(shape, bool)
    grid, known = read_grid("mask", mask)
    if grid.shape != shape or not known.all() or not np.isin(grid, (0, 1)).all() or not grid.any():
        raise InputError(
            f"mask must be a {shape[0]} x {shape[1]} array of booleans, True at the sites to use, "
            "and with at least one of those."
        )
    return grid.astype(bool)


def label_count(name: str, value: Any) -> int:
    count = whole_number(name, value, 1)
    if count == 1:
        raise InputError(
            f"{name}=1 is a single label, which leaves nothing to vary. Give 2 or more."
        )
    if count > MOST_LABELS:
        raise InputError(f"{name} must be at most {MOST_LABELS}, not {count}.")
    return count


def read_beta(name: str, value: Any) -> float:
    beta = number(name, value)
    if abs(beta) > LARGEST_BETA:
        raise InputError(f"{name} must lie within +-{LARGEST_BETA:g}, not at {beta:g}.")
    return beta


def beta_prior(beta_range: Any) -> Marginal:
    if not isinstance(beta_range, tuple | list | np.ndarray) or np.shape(beta_range) != (2,):
        raise InputError(f"beta_range must be a pair such as (0, 2), not {beta_range!r}.")
    low, high = (read_beta("beta_range", end) for end in beta_range)
    if not low + 1e-6 <= high:
        raise InputError(f"beta_range must rise from its first end to its second: {beta_range!r}.")
    return Marginal(
        f"uniform({low:g}, {high:g})",
        location=(low + high) / 2,
        scale=high - low,
        lower=low,
        upper=high,
        log_constant=-float(np.log(high - low)),
    )
