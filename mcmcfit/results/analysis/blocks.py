"""Working through draws by rows a block at a time, on every core, in bounded memory."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from mcmcfit._engine.machine import cores, gigabytes, memory_limit, one_blas_thread
from mcmcfit._engine.settings import Settings, whole_number
from mcmcfit._errors import InputError
from mcmcfit._inputs.design import Rows
from mcmcfit._types import Array, Generator

# Few enough numbers that a block and its temporaries stay in a core's cache.
BLOCK_CELLS = 2**17
Item = TypeVar("Item")
Result = TypeVar("Result")


def pick(shape: Sequence[int], draws: int | None) -> Array:
    """Indices into the flattened draws: about `draws` in all, evenly spaced in each chain."""
    chains, length = shape[:2]
    if not length:
        raise InputError("This fit holds no draws yet. Extend it first.")
    wanted = length if draws is None else -(-whole_number("draws", draws, 1) // chains)
    each = min(wanted, length)
    return (np.arange(chains)[:, None] * length + np.arange(each) * length // each).ravel()


def spans(count: int, across: int, cells: int = BLOCK_CELLS) -> list[slice]:
    """`count` things in blocks, each thing taking `across` numbers. There is always one."""
    step = max(cells // max(across, 1), 1)
    return [slice(start, min(start + step, count)) for start in range(0, count or 1, step)]


def in_parallel(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """The results in order. An overflow far out in a tail is a value like any other."""

    def run(batch: Sequence[Item]) -> list[Result]:
        with np.errstate(all="ignore"):
            return [work(item) for item in batch]

    # glibc hands each freed temporary back to the system until it has seen a larger one freed.
    # This one is never touched, and spares the page faults that would take half of the time.
    np.empty(16 * BLOCK_CELLS)
    with one_blas_thread():
        # The first runs alone, and so fills whatever the fit caches.
        yield from run(items[:1])
        if len(items) < 4 or cores() == 1:
            for item in items[1:]:
                yield from run([item])
            return
        size = min(max(len(items) // (4 * cores()), 1), 16)
        pool = ThreadPoolExecutor(cores())
        try:
            for results in pool.map(run, [items[j : j + size] for j in range(1, len(items), size)]):
                yield from results
        finally:
            pool.shutdown(cancel_futures=True)


def streams(seed: Any) -> Callable[[int], Generator]:
    """A generator for each block's number, so that results do not depend on the threads."""
    settings = Settings(seed=seed)
    return lambda block: np.random.Generator(settings.stream(block))


def require_room(draws: int, cells: int, otherwise: str) -> None:
    """Refuse a result of `draws` by `cells` numbers that could not be held."""
    size = 8 * draws * cells
    if size > memory_limit() // 2:
        fewer = max(memory_limit() // (32 * cells), 1)
        raise InputError(
            f"The result would take {gigabytes(size)}, over a quarter of this machine's memory. "
            f"Ask for fewer draws, such as draws={float(f'{fewer:.1g}'):.0f}{otherwise}."
        )


@one_blas_thread()
def distinct(rows: Rows) -> tuple[Rows, Array]:
    """The rows that differ in more than their weights, in order, and which of them each row is."""
    parts = [rows.x, rows.offset, *rows.matrices.values()]
    parts += [] if rows.y is None else [rows.y]
    table = np.column_stack(parts + [pd.factorize(each)[0] for each in rows.columns.values()])
    sizes = abs(table).max(0, initial=1e-100)
    keys = table @ (np.random.default_rng(0).random(len(sizes)) / sizes)
    _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
    alike = (table == table[firsts[which]]).all(1)  # a key may belong to other rows too
    kept, which = np.unique(
        np.where(alike, firsts[which], np.arange(len(keys))), return_inverse=True
    )
    return rows if len(kept) == len(table) else rows[kept], which
