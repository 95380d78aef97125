"""Packing binary cells for the `Cells` kernel, so that time and memory follow the observed ones."""

import itertools
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import scipy

from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.cells import WIDEST_PANEL, WORD_VOTES, Cells
from mcmcfit._types import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Costs, in units of one slot of a dense panel.
_LINE, _CONSECUTIVE_PARTNER, _SCATTERED_CELL, _SCATTERED_TERM = 40, 3, 2, 2


class _Panels(NamedTuple):
    panels: Array
    lines: Array
    words: Array


def pack(signs: "Array | csr_array", factors: int, groups: Array | None = None) -> Blueprint[Cells]:
    """`signs` is subjects by items, dense or sparse: 1 for yes, -1 for no and 0 for missing.

    `groups` numbers the runs of consecutive items that have subjects of their own.
    """
    by_subject = scipy.sparse.csr_array(signs, dtype=np.int8)
    by_item = by_subject.T.tocsr()
    subjects, items = by_subject.shape
    item_edges = np.flatnonzero(np.diff(groups)) + 1 if groups is not None else ()
    plans = [
        _plan(by_subject, [0, subjects], factors),
        _plan(by_item, [0, *item_edges, items], factors + 1),
    ]
    across, down = (by_item, by_subject) if plans[1][0] < plans[0][0] else (by_subject, by_item)
    spans = plans[across is by_item][1]
    parts = [_dense(across[start:stop], start) for start, stop in spans]
    scattered = np.ones(across.shape[0], bool)
    for start, stop in spans:
        scattered[start:stop] = False
    parts.append(_sparse(down, scattered))
    panels, lines, words = map(np.concatenate, zip(*parts, strict=True))
    return Blueprint(
        Cells,
        subjects=subjects,
        items=items,
        factors=factors,
        observed=by_subject.nnz,
        items_across=across is by_item,
        panels=panels,
        lines=lines,
        words=words,
    )


def _padded(count: "Array | int") -> Array:
    return -(-np.asarray(count) // WORD_VOTES) * WORD_VOTES


def _plan(across: "csr_array", edges: list[int], terms: int) -> tuple[float, list[tuple[int, int]]]:
    """The cost of taking these rows as partners, and the spans of them that pay as dense panels."""
    cost, spans, scattered = 0.0, [], np.zeros(across.shape[1], int)
    each = _SCATTERED_CELL + _SCATTERED_TERM * terms
    for first, last in itertools.pairwise(edges):
        for start in range(first, last, WIDEST_PANEL):
            stop = min(start + WIDEST_PANEL, last)
            cells = across.indices[across.indptr[start] : across.indptr[stop]]
            lines, counts = np.unique(cells, return_counts=True)
            dense = len(lines) * (_padded(stop - start) + _LINE)
            dense += _CONSECUTIVE_PARTNER * (stop - start)
            if dense < each * len(cells):
                cost += float(dense)
                spans.append((start, stop))
            else:
                scattered[lines] += counts
    return cost + each * scattered.sum() + 2 * _LINE * (scattered > 0).sum(), spans


def _codes(signs: Array) -> Array:
    """The low two bits of 1 and -1 are 01 and 11; they go to the top of a word."""
    return signs.astype(np.uint32) << 30


def _dense(block: "csr_array", start: int) -> _Panels:
    """One panel of consecutive partners, with every line that meets one of them."""
    count = block.shape[0]
    lines = np.unique(block.indices)
    signs = block[:, lines].toarray()
    words = np.zeros((_padded(len(lines)) // WORD_VOTES, _padded(count)), np.uint32)
    for place in range(min(WORD_VOTES, len(lines))):
        codes = _codes(signs[:, place::WORD_VOTES].T)
        words[: len(codes), :count] |= codes >> 2 * place
    return _Panels(
        np.array([[len(lines), count, start]], np.intc), lines.astype(np.intc), words.ravel()
    )


def _sparse(down: "csr_array", scattered: Array) -> _Panels:
    """Panels of one line each, for the cells whose partners are `scattered`."""
    chosen = np.flatnonzero(scattered).astype(np.uint32)
    rest = down if scattered.all() else down[:, chosen]
    counts = np.diff(rest.indptr)
    pieces = -(-counts // WIDEST_PANEL)
    lines = np.repeat(np.arange(len(counts), dtype=np.intc), pieces)
    earlier = np.arange(len(lines)) - (np.cumsum(pieces) - pieces)[lines]
    widths = np.minimum(counts[lines] - WIDEST_PANEL * earlier, WIDEST_PANEL)
    runs = np.column_stack([widths, _padded(widths) - widths]).ravel()
    filled = np.repeat(np.tile([True, False], len(lines)), runs)
    words = np.zeros(len(filled), np.uint32)
    words[filled] = _codes(rest.data) | chosen[rest.indices]
    panels = np.column_stack([np.ones_like(widths), widths, -np.ones_like(widths)])
    return _Panels(panels.astype(np.intc), lines, words)
