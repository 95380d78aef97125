"""Choosing the maps of the ideal points along which `IdealPoints` moves between trajectories."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from mcmcfit._inputs.constraints import Constraints
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.cells import Cells
from mcmcfit._types import Array
from mcmcfit.models.measurement._cells import pack
from mcmcfit.models.measurement._identification import Identification
from mcmcfit.models.measurement.irt._model import Layout, Model

if TYPE_CHECKING:
    from scipy.sparse import csr_array

SHEAR, SCALE, ROTATE, FLIP, MIRROR, TRADE = range(6)  # as in ideal_points.pyx

# Fixed values that reach more of the cells than this leave no long direction worth the price.
_MOST_UNEVEN_SHARE = 0.25


@dataclass(frozen=True)
class Moves:
    table: Array
    fixed_cells: Blueprint[Cells] | None
    held_cells: Blueprint[Cells] | None
    pivot: float
    flip_chance: float


def plan_moves(model: Model, identification: Identification) -> Moves:
    """The model has only the constraints that the sampler keeps."""
    layout, theta, items, by_items = model.layout, model.theta, model.items, model.by_items
    groups, dimensions = identification.groups, model.dimensions
    fixed = _touching(layout, theta.fixed, items.fixed)
    affordable = fixed.nnz <= _MOST_UNEVEN_SHARE * layout.signs.nnz
    slides = _slides(layout, theta, items, identification.zeros)
    rows = [move for move in slides if affordable or not move[-1]]
    held = _touching(layout, theta.fixed | (theta.signs != 0), items.fixed | (items.signs != 0))
    everything = (0, layout.periods.max() + 1, 0, len(layout.items))
    for k in np.flatnonzero(groups < 0) + 1:
        if by_items or held.nnz:
            rows.append((FLIP, 0, k, *everything, 0, held.nnz > 0))
        if not (by_items or theta.fixed.any()):
            opposed = np.ptp(theta.signs) == 2
            rows.append((TRADE if opposed else MIRROR, 0, k, *everything, 0, opposed))
    table = np.array(rows, np.intc).reshape(-1, 9)
    flips, uneven = table[:, 0] >= FLIP, table[:, -1] > 0
    return Moves(
        table,
        pack(fixed, dimensions) if (uneven & ~flips).any() else None,
        pack(held, dimensions) if (uneven & flips).any() else None,
        float(theta.values[theta.fixed].mean()) if theta.fixed.any() else 0.0,
        min(0.1 * layout.signs.nnz / (held.nnz + 1), 0.5),
    )


def _touching(layout: Layout, theta: Array, items: Array) -> "csr_array":
    """The cells of the subjects and items that have a marked entry."""
    signs, rows, columns = layout.signs, theta.sum(1) > 0, items.sum(1) > 0
    if not (rows.any() or columns.any()):
        return signs[:0]
    chosen = signs.copy()
    chosen.data *= np.repeat(rows, np.diff(signs.indptr)) | columns[signs.indices]
    chosen.eliminate_zeros()
    return chosen


def _slides(
    layout: Layout, theta: Constraints, items: Constraints, zeros: Array
) -> Iterator[tuple[Any, ...]]:
    """Rows of the kernel's `Move`. One is uneven if it would have changed a fixed value.

    All keep the gauge's `zeros`.
    """
    terms = range(1, items.signs.shape[1])
    # A period's items tie only its own ideal points, so each run of periods can slide by itself.
    for first, stop in _halvings(0, layout.periods.max() + 1):
        moved = theta[(first <= layout.periods) & (layout.periods < stop)]
        columns = np.searchsorted(layout.item_periods, [first, stop])
        span, own = (first, stop, *columns), items[slice(*columns)]
        for k in terms:
            held, slopes = moved[:, k - 1], own[:, k]
            shifts_fixed = held.fixed.any() or slopes.values[own.fixed[:, 0]].any()
            yield SHEAR, 0, k, *span, 0, shifts_fixed
            scales_fixed = held.values[held.fixed].any() or slopes.values[slopes.fixed].any()
            surplus = np.sum(~held.fixed) - zeros[:, k - 1].sum() - np.sum(~slopes.fixed)
            yield SCALE, 0, k, *span, surplus, scales_fixed
    whole = (0, 1, 0, len(layout.items))
    for j, k in itertools.combinations(terms, 2):
        shears = {
            (source, target): theta.values[theta.fixed[:, target - 1], source - 1].any()
            or items.values[items.fixed[:, source], target].any()
            for source, target in ((j, k), (k, j))
            if (zeros[:, source - 1] >= zeros[:, target - 1]).all()
        }
        if len(shears) < 2:
            yield from ((SHEAR, *pair, *whole, 0, uneven) for pair, uneven in shears.items())
            continue
        # With rotation, either shear gives the other, so the cheaper will do.
        pair = min(shears, key=lambda pair: shears[pair])
        yield SHEAR, *pair, *whole, 0, shears[pair]
        yield ROTATE, j, k, *whole, 0, any(shears.values())


def _halvings(first: int, stop: int) -> Iterator[tuple[int, int]]:
    yield first, stop
    if stop - first > 1:
        yield from _halvings(first, (first + stop) // 2)
        yield from _halvings((first + stop) // 2, stop)
