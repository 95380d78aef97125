"""Which reflections and rotations of the factors the constraints leave open, and closing them.

The likelihood cannot tell loadings L and scores S from L Q and S Q, for any orthogonal Q. Where
constraints and prior cannot either, each draw is turned towards one reference as it is recorded.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mcmcfit._errors import InputError, listed
from mcmcfit._inputs.constraints import Constraints
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.gauge import Gauge
from mcmcfit._kernels.orientation import Orientation
from mcmcfit._types import Array


@dataclass(frozen=True)
class Identification:
    """How a (rows, factors) table, of loadings or of ideal points, is to be oriented."""

    turn: Array  # orthogonal: guess @ turn agrees with the constraints; turn the scores alike
    groups: Array  # factors with one label are rotated together, or flipped if alone; -1: neither
    reference: Array  # what they are turned towards
    signs: Array  # the sign constraints that flipping does not take care of
    notes: list[str]

    @property
    def orientation(self) -> Blueprint[Orientation]:
        return Blueprint(Orientation, reference=self.reference, groups=self.groups)

    @property
    def zeros(self) -> Array:
        """Where a gauge holds axes' @ table at zero: above the diagonal, within each group."""
        return np.triu((self.groups == self.groups[:, None]) & (self.groups >= 0), 1)

    def gauge(self, axes: Array, stiffness: float, skip: int = 0) -> Blueprint[Gauge] | None:
        """For a table with `skip` more columns in front; None if there is no free rotation."""
        zeros = np.pad(self.zeros, (skip, 0)).astype(float)
        if not zeros.any():
            return None
        padded = np.pad(axes.T, [(skip, 0), (0, 0)])
        return Blueprint(Gauge, axes=padded, zeros=zeros, powers=zeros.sum(1), stiffness=stiffness)

    def axes(self, table: Array) -> Array:
        """The principal axes of each group's columns, along which a `Gauge` measures them."""
        axes = np.zeros(table.shape)
        for columns in _members(self.groups):
            rows = table[:, columns].any(1, keepdims=True)
            left, _, right = np.linalg.svd(table[:, columns], full_matrices=False)
            axes[:, columns] = left * rows * np.where(np.diag(right) < 0, -1, 1)
        return axes

    def turn_into(self, table: Array, axes: Array) -> Array:
        """The turn within groups that makes axes' @ table triangular, with a positive diagonal."""
        turn = np.eye(len(self.groups))
        for columns in _members(self.groups):
            q, r = np.linalg.qr(table[:, columns].T @ axes[:, columns])
            turn[np.ix_(columns, columns)] = q * np.where(np.diag(r) < 0, -1, 1)
        return turn


def identify(
    argument: str,
    constraints: Constraints,
    guess: Array,
    names: Sequence[Any],
    *,
    mean: ArrayLike = 0,
    precision: ArrayLike = 1,
    word: str = "factor",
) -> Identification:
    """Orient a rough (rows, factors) `guess` by constraints of that shape, or refuse them.

    `mean` and `precision` are the table's prior. A factor whose prior mean is not zero is never
    turned, so give any such mean for a model that is lopsided in some other way.
    """
    free = ~constraints.fixed
    centre = np.where(free, mean, 0.0)
    stiffness = np.where(free, precision, np.inf)
    wanted = np.where(free, constraints.signs, constraints.values)
    groups = _symmetric_groups(constraints.signs, np.where(free, centre, wanted), stiffness)
    pull = np.where(wanted.any(0), wanted, centre)
    turn = _turn_towards(guess, constraints.values == 0, pull)
    notes = []
    if _free_rotations(constraints, groups):
        if (
            not centre.any()
            and (np.ptp(np.broadcast_to(precision, guess.shape), axis=1) == 0).all()
        ):
            raise InputError(_unidentified(argument, names, len(groups), word))
        notes.append(f"Only the prior fixes the rotation of the {word}s; {argument} do not.")
    for columns in _members(groups):
        if not constraints.signs[:, columns].any():
            turn[:, columns] = turn[:, columns] @ _simple_structure(guess @ turn[:, columns])
            notes.append(_note(argument, guess @ turn, columns, names, word))
    # A lone sign constraint only chooses between mirror images, which a flip does exactly.
    folded = (groups >= 0) & constraints.signs.any(0)
    reference = np.where(folded, constraints.signs, np.where(free, guess @ turn, 0))
    return Identification(turn, groups, reference, np.where(folded, 0, constraints.signs), notes)


def most_factors(variables: int) -> int:
    """Ledermann's (1937) bound: more have more free loadings than there are correlations."""
    return int((2 * variables + 1 - np.sqrt(8 * variables + 1)) / 2)


def _members(groups: Array) -> list[Array]:
    return [np.flatnonzero(groups == label) for label in np.unique(groups[groups >= 0])]


def _symmetric_groups(signs: Array, centre: Array, stiffness: Array) -> Array:
    """Label alike the factors that neither constraints nor prior tell apart."""
    groups = np.arange(signs.shape[1])
    signed = np.count_nonzero(signs, axis=0)
    groups[centre.any(0) | (signed > 1)] = -1
    for j, k in itertools.combinations(np.flatnonzero((groups >= 0) & (signed == 0)), 2):
        if np.array_equal(stiffness[:, j], stiffness[:, k]):
            groups[k] = groups[j]
    return groups


def _free_rotations(constraints: Constraints, groups: Array) -> int:
    """How many independent small rotations, beyond those within groups, move no fixed cell."""
    pairs = list(itertools.combinations(range(len(groups)), 2))
    within = sum(groups[j] == groups[k] >= 0 for j, k in pairs)
    held = constraints[constraints.fixed.any(1)]
    if not (pairs and len(held.values)):
        return len(pairs) - within
    generic = held.impose(np.random.default_rng(0).uniform(1, 2, held.values.shape))
    motions = np.zeros((len(pairs), *generic.shape))
    for motion, (j, k) in zip(motions, pairs, strict=True):
        motion[:, j], motion[:, k] = generic[:, k], -generic[:, j]
    return len(pairs) - within - np.linalg.matrix_rank(motions[:, held.fixed])


def _turn_towards(guess: Array, zeros: Array, pull: Array) -> Array:
    """Choose axes one by one, most constrained first: near zero at `zeros`, and along `pull`."""
    factors = guess.shape[1]
    turn, room = np.zeros((factors, factors)), np.eye(factors)
    for k in np.lexsort((~pull.any(0), -zeros.sum(0))):
        axes = np.linalg.svd(guess[zeros[:, k]] @ room)[2]
        choices = room @ axes[min(zeros[:, k].sum(), len(axes) - 1) :].T
        along = pull[:, k] @ guess @ choices
        turn[:, k] = choices @ along / np.linalg.norm(along) if along.any() else choices[:, 0]
        room = room @ np.linalg.svd(turn[None, :, k] @ room)[2][1:].T
    return turn


def _simple_structure(table: Array) -> Array:
    """The varimax rotation (Kaiser 1958): largest factor first, its largest entry positive."""
    turn = np.linalg.svd(table.T @ table)[0]
    for _ in range(200 if len(turn) > 1 else 0):
        turned = table @ turn
        left, _, right = np.linalg.svd(table.T @ (turned * (turned**2 - (turned**2).mean(0))))
        # Averaging with the last turn keeps the iteration from swinging between two.
        left, _, right = np.linalg.svd(left @ right + 1.01 * turn)
        turn, last = left @ right, turn
        if abs(turn - last).max() < 1e-4:
            break
    turn = turn[:, np.argsort(-((table @ turn) ** 2).sum(0))]
    turned = table @ turn
    return turn * np.where(turned.max(0) >= -turned.min(0), 1, -1)


def _note(argument: str, table: Array, columns: Array, names: Sequence[Any], word: str) -> str:
    heights, leaders = table.copy(), []
    for k in columns:
        leaders.append(str(names[row := int(heights[:, k].argmax())]))
        heights[row] = -np.inf
    if len(columns) == 1:
        which = f"{word} {columns[0] + 1}" if table.shape[1] > 1 else f"the {word}"
        return (
            f"No constraint fixes the sign of {which}, so draws are reflected to agree, with "
            f"{leaders[0]!r} on the positive side. Choose with {argument}."
        )
    return (
        f"No constraint fixes the rotation of {word}s {listed((columns + 1).tolist(), 12)}, so "
        f"each draw is rotated (Procrustes) to one varimax solution, in which they are led by "
        f"{listed(leaders, 12)}. Choose with {argument}."
    )


def _unidentified(argument: str, names: Sequence[Any], factors: int, word: str) -> str:
    triangle = {
        str(name): {k + 1: "+"} | dict.fromkeys(range(k + 2, factors + 1), 0)
        for k, name in enumerate(names[:factors])
    }
    return (
        f"{argument} leave the model unidentified: the {factors} {word}s can still be rotated into "
        f"one another. Signs do not prevent that; it takes {factors * (factors - 1) // 2} or more "
        f"fixed values, placed as in {triangle}. Or give no constraints, and the draws are "
        "rotated to agree."
    )
