"""Potts lattices at known parameters: draws, and the normalising constant.

The density of labels x is exp(beta * equal pairs + sum of field[site, x[site]]) / Z. Pairs are
neighbours along a row or a column, each counted once, and the boundary is free.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mcmcfit._engine.machine import gigabytes, memory_limit
from mcmcfit._engine.settings import Settings, whole_number
from mcmcfit._errors import InputError, choice
from mcmcfit._inputs.arguments import finite_array
from mcmcfit._types import Array
from mcmcfit.models.spatial.lattices._field import Field
from mcmcfit.models.spatial.lattices._grids import (
    Layout,
    label_count,
    read_beta,
    read_grid,
    read_mask,
    require_room,
)
from mcmcfit.models.spatial.lattices._normalisers import Strips

__all__ = ["equal_pairs", "log_normalizer", "simulate"]

MOST_COST = 2e11  # multiplications in one recursion
REDUCED_COST = 2e8
MOST_PILOT_UPDATES = 2e7  # site updates between the draws of a run that measures mixing
LARGEST_FIELD = 1e30


def simulate(
    shape: tuple[int, int],
    beta: float,
    q: int = 2,
    *,
    method: str = "perfect",
    draws: int | None = None,
    mask: ArrayLike | None = None,
    field: ArrayLike | None = None,
    sweeps: int | None = None,
    start: ArrayLike | None = None,
    seed: Any = None,
) -> Array:
    """A lattice of labels 0 to q - 1, with -1 outside the mask; with `draws`, a stack of them.

    Parameters
    ----------
    method
        "perfect" gives exact, independent draws by coupling from the past. "swendsen_wang" and
        "gibbs" are Markov chains, so their draws are approximate.
    mask
        Booleans, True at the sites of an irregular region.
    field
        The log weight of each label: `q` numbers, or a (row, column, label) array. With two labels,
        one number or a (row, column) array is the log weight of label 1.
    sweeps
        Sweeps of a Markov chain before each draw. By default a pilot run measures how many make
        the draws as good as independent.
    start
        The lattice from which a Markov chain begins.
    """
    model, beta = _model(shape, q, mask, field), read_beta("beta", beta)
    layout, rng = model.layout, Settings(seed=seed).rng
    method = choice("method", method, ("perfect", "swendsen_wang", "gibbs"))
    count = 1 if draws is None else whole_number("draws", draws, 1)
    if (size := 8 * count * layout.present.size) > memory_limit() / 3:
        raise InputError(f"draws={count:,} would take {gigabytes(size)}. Ask for fewer at a time.")
    if method == "swendsen_wang" and beta < 0:
        raise InputError('Swendsen-Wang needs beta >= 0. Use method="gibbs".')
    if method == "perfect" and not (sweeps is None and start is None):
        raise InputError('sweeps and start are for method="swendsen_wang" or "gibbs".')
    state = model.first_state(beta, rng)
    if start is not None:
        state["labels"] = layout.pack_labels(_labels(start, model))
    # With no field the labels are interchangeable, which a chain at high beta is slow to find.
    shuffled = method == "gibbs" and sweeps is None and field is None
    if method != "perfect" and sweeps is None:
        sweeps = _measured_sweeps(model, method, state, beta, rng)
    length = 0 if sweeps is None else whole_number("sweeps", sweeps, 1)
    stint = min(length, 1 + 10**7 // layout.size)  # short enough for Ctrl-C
    stints, rest = divmod(length, stint) if stint else (1, 0)
    simulator = model.simulator(method, stint).build(state)
    remainder = model.simulator(method, rest).build(state) if rest else None
    slots = np.empty((count, layout.size), np.uint8)
    for row in slots:
        simulator.sample(rng, np.array([beta]), stints)
        if remainder:
            remainder.sample(rng, np.array([beta]), 1)
        if state["inexact"].any():
            raise InputError(
                f"Coupling from the past did not coalesce at beta={beta:g}, as happens under "
                "strong coupling with a field that favours several labels, with a negative beta, "
                'or at the critical point of many labels. Use method="swendsen_wang" or "gibbs".'
            )
        row[:] = state["labels"]
        if shuffled:
            row[:] = rng.permutation(model.q).take(row, mode="clip")
    labels = layout.unpack_labels(slots)
    return labels[0] if draws is None else labels


def _measured_sweeps(model: Field, method: str, state: Any, beta: float, rng: Any) -> int:
    most = max(6 * MOST_PILOT_UPDATES / model.layout.size, 100)
    pilot = model.mixing(method, state, np.array([beta]), rng, min(most, 1e5))
    if pilot is None:
        raise InputError(
            f"method={method!r} mixes too slowly at beta={beta:g} for its run to be measured. "
            "Choose another method, or give sweeps= yourself."
        )
    return pilot.length


def log_normalizer(
    shape: tuple[int, int],
    beta: ArrayLike,
    q: int = 2,
    *,
    method: str = "recursion",
    width: int | None = None,
    mask: ArrayLike | None = None,
    field: ArrayLike | None = None,
) -> Any:
    """log Z at `beta`, or at each of an array of them. `mask` and `field` are as in `simulate`.

    "recursion" is exact (Reeves and Pettitt 2004), and its cost grows as q to the power of the
    shorter side. "reduced" is an approximation for wider lattices (Friel, Pettitt, Reeves and Wit
    2009), from overlapping strips of `width` sites; it is least accurate near the critical point.
    """
    model, betas = _model(shape, q, mask, field), finite_array("beta", beta)
    if choice("method", method, ("recursion", "reduced")) == "reduced":
        strips, instead = Strips.reduced(model, width, REDUCED_COST), "Give a smaller width."
    elif width is not None:
        raise InputError('width is for method="reduced".')
    else:
        strips, instead = Strips.of(model), 'Use method="reduced", which is an approximation.'
    strips.require_affordable(MOST_COST, instead)
    transfer = strips.transfer.build()
    values = None if model.values is None else strips.arrange(model.values)
    logs = [transfer.log_normalizer(read_beta("beta", one), values) for one in betas.flat]
    return np.reshape(logs, betas.shape) if betas.ndim else logs[0]


def equal_pairs(labels: ArrayLike, mask: ArrayLike | None = None) -> Any:
    """The number of equal neighbours within the mask, in a lattice or in each of a stack."""
    if isinstance(labels, np.ndarray) and labels.ndim == 3:
        return np.array([equal_pairs(one, mask) for one in labels])
    grid, known = read_grid("labels", labels)
    return Layout(known & read_mask(mask, grid.shape)).equal_pairs(np.where(known, grid, 0))


def _model(shape: Any, q: Any, mask: Any, field: Any) -> Field:
    if not isinstance(shape, tuple | list | np.ndarray) or len(shape) != 2:
        raise InputError(f"shape must be (rows, columns), not {shape!r}.")
    shape, q = tuple(whole_number("shape", side, 1) for side in shape), label_count("q", q)
    require_room(shape)
    layout = Layout(read_mask(mask, shape))
    if field is None:
        return Field(layout, q)
    values = np.asarray(field)
    if values.dtype.kind in "fiub" and q == 2 and values.shape in {(), shape}:
        values = np.stack([np.zeros_like(values), values], axis=-1)
    if values.dtype.kind not in "fiub" or values.shape not in {(q,), (*shape, q)}:
        raise InputError(
            f"field must be numbers of shape ({q},) or {(*shape, q)}, one for each label, but its "
            f"shape is {np.shape(field)}."
        )
    values = np.where(layout.present[..., None], values, 0.0)
    if not (abs(values) < LARGEST_FIELD).all():
        raise InputError("field must be finite at every site; -100 all but rules a label out.")
    return Field(layout, q, np.moveaxis(values, -1, 0))


def _labels(start: Any, model: Field) -> Array:
    grid, present = read_grid("start", start)[0], model.layout.present
    if grid.shape != present.shape or not np.isin(grid[present], np.arange(model.q)).all():
        raise InputError(f"start must be a {present.shape} array of labels 0 to {model.q - 1}.")
    return np.where(present, grid, 0)
