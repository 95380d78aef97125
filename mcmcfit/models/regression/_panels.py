"""Laying rows out for the likelihoods' vector loops."""

import numpy as np

from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.kernel import aligned_zeros
from mcmcfit._kernels.panels import PANEL_ROWS, Panels
from mcmcfit._types import Array

BLOCK_CELLS = 1 << 16


def pack(
    x: Array,
    basis: Array,
    offset: Array,
    weights: Array,
    *,
    response: Array | None = None,
    opposed: Array | None = None,
    offset_column: bool = False,
) -> Blueprint[Panels]:
    """Panels of the rows x @ basis, leaving out those of no weight and merging equal ones.

    `opposed` gives each row a second weight, with which it appears negated. `offset_column`
    repeats the offset as a last column of the design.
    """
    others = [offset] if response is None else [offset, response]
    sides = _merged(x, basis, others, [weights] if opposed is None else [weights, opposed])
    # Rows of weight 1 come first, since their logs can be taken of products.
    groups = [(np.flatnonzero(side == 1), side, i) for i, side in enumerate(sides)]
    plain = sum(len(rows) for rows, _, _ in groups)
    groups += [(np.flatnonzero((side != 1) & (side > 0)), side, i) for i, side in enumerate(sides)]
    order = np.concatenate([rows for rows, _, _ in groups])
    negated = np.concatenate([np.full(len(rows), bool(i)) for rows, _, i in groups])

    height = min(PANEL_ROWS, -(-max(len(order), 1) // 16) * 16)
    count, columns = -(-len(order) // height), basis.shape[1] + offset_column
    packed_weights = aligned_zeros(count * height)
    np.concatenate([side[rows] for rows, side, _ in groups], out=packed_weights[: len(order)])
    del groups, sides
    design = empty_design(count, columns, height)
    packed = [aligned_zeros(count * height) for _ in others]
    step = max(BLOCK_CELLS // (columns * height), 1)
    for first in range(0, count, step):
        panels = design[first : first + step]
        place = slice(first * height, min((first + step) * height, len(order)))
        rows, signs = order[place], 1.0 - 2.0 * negated[place]
        packed[0][place] = offset[rows] * signs
        if response is not None:
            packed[1][place] = response[rows]
        block = np.zeros((columns, len(panels) * height))
        np.multiply(basis.T @ x.take(rows, 0).T, signs, out=block[: basis.shape[1], : len(rows)])
        if offset_column:
            block[-1, : len(rows)] = packed[0][place]
        panels[:] = block.reshape(columns, len(panels), height).swapaxes(0, 1)
    return Blueprint(
        Panels,
        design=design,
        offset=packed[0],
        weight=packed_weights,
        response=None if response is None else packed[1],
        rows=len(order),
        plain=plain,
    )


def thinned(panels: Blueprint[Panels], stride: int) -> Blueprint[Panels]:
    """Every `stride`-th panel, its weights multiplied by that."""
    whole = panels.arguments
    design = np.ascontiguousarray(whole["design"][::stride])

    def kept(name: str) -> Array:
        return whole[name].reshape(-1, design.shape[2])[::stride].ravel()

    return Blueprint(
        Panels,
        design=design,
        offset=kept("offset"),
        weight=stride * kept("weight"),
        response=None if whole["response"] is None else kept("response"),
        rows=design[:, 0].size,
        plain=0,
    )


def empty_design(panels: int, columns: int, height: int) -> Array:
    return aligned_zeros(panels * columns * height).reshape(panels, columns, height)


def _merged(x: Array, basis: Array, others: list[Array], sides: list[Array]) -> list[Array]:
    """The weights, with those of equal rows moved onto one of them if that saves enough."""
    multipliers = np.sqrt(np.arange(basis.shape[1] + len(others)) + 1.5)
    key = x @ (basis @ multipliers[len(others) :])
    for column, multiplier in zip(others, multipliers, strict=False):
        key += multiplier * column
    ordered = np.sort(key)
    if np.count_nonzero(ordered[1:] == ordered[:-1]) < 0.3 * len(key):
        return sides
    order = np.argsort(key)
    new = np.zeros(len(order), bool)
    for column in (*x.T, *others):
        values = column[order]
        new[1:] |= values[1:] != values[:-1]
    new[0] = True
    owners = order[new][np.cumsum(new) - 1]
    return [np.bincount(owners, side[order], len(order)) for side in sides]
