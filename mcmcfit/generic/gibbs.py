"""Gibbs sampling and data augmentation from the user's own conditionals."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Unpack

import numpy as np

from mcmcfit._engine.machine import one_blas_thread
from mcmcfit._engine.run import Recipe
from mcmcfit._engine.settings import Options, Settings
from mcmcfit._errors import InputError, listed, suggestion
from mcmcfit._inputs.arguments import number
from mcmcfit._kernels.blocks import VALUE, Gibbs, describe
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._types import Array, Generator, State
from mcmcfit.results.chain import Chain

Function = Callable[..., Any]
Step = tuple[tuple[str, ...], Function, str, float]
ADVICE = (
    "If the chains sit on different islands, one block at a time cannot cross between them: draw "
    "those blocks together, or use mf.tempering. If they creep, reparameterise."
)


@dataclass(frozen=True)
class Move:
    """A step of `gibbs` for a block whose conditional is known only as a log density."""

    log_density: Function
    method: str
    scale: float


def metropolis_step(log_density: Function, scale: float = 1) -> Move:
    """Random-walk steps for `gibbs`, one for each number of the block, tuned in burn-in.

    `log_density(value, state)` is the block's conditional up to a constant, and -inf outside its
    support. `scale` is a first guess at its standard deviation.
    """
    return Move(log_density, "metropolis", number("scale", scale, above=0))


def slice_step(log_density: Function, scale: float = 1) -> Move:
    """A slice-sampling step for `gibbs`, on each of the block's numbers in turn.

    It calls `log_density` more than `metropolis_step` does, whose arguments it shares, but always
    moves, and copes with a conditional whose spread changes from sweep to sweep.
    """
    return Move(log_density, "slice", number("scale", scale, above=0))


class GibbsFit(Chain):
    """The draws of the stored blocks and of the recorded quantities."""

    def block(self, name: str) -> Array:
        """A block's or record's draws, as (chain, draw, *its own shape)."""
        shapes = self._details["shapes"]
        if name not in shapes:
            raise InputError(f"No block or record {name!r} was stored. {suggestion(name, shapes)}")
        first = self.names.index(_labels(name, shapes[name])[0])
        columns = self.draws[:, :, first : first + math.prod(shapes[name])]
        return columns.reshape(*columns.shape[:2], *shapes[name])

    def average(self, name: str) -> Array:
        """Its mean: for a recorded conditional mean or density, the Rao-Blackwellised estimate."""
        return self.block(name).mean((0, 1))


@one_blas_thread()
def gibbs(
    steps: Mapping[Any, Function | Move],
    init: Any,
    *,
    record: Mapping[str, Function] | None = None,
    store: Sequence[str] | None = None,
    **options: Unpack[Options],
) -> GibbsFit:
    """Sample by drawing each block in turn from its conditional distribution.

    Parameters
    ----------
    steps
        Maps each block's name, in the order of the sweep, to `draw(state, rng)`. That returns the
        block's new number or array, given the read-only dict `state` of all current values; it must
        take its random numbers from `rng`. A tuple of names draws several blocks at once. For a
        block with no closed form, give a `metropolis_step` or a `slice_step`.
    init
        Starting values by block: one dict, a list of dicts that the chains take in turn, or a
        function of `rng` that returns one. Scattered starts are what lets R-hat see a stuck
        sampler. A block that is drawn before it is read needs no value.
    record
        Maps further names to functions of `state`, such as conditional means and densities.
    store
        The blocks to keep, by default all. Leave out large latent ones.
    """
    settings = Settings(**options)
    plan, records = _steps(steps), _records(record)
    inits = _inits(init, settings)
    starts = [_completed(values, plan, settings.rng) for values in inits]
    drawn = list(dict.fromkeys(name for names, *_ in plan for name in names))
    shapes = {name: np.shape(starts[0][name]) for name in drawn}
    for name, function in records:
        if name in starts[0]:
            raise InputError(f"record names {name!r}, which is already a block. Rename one.")
        shapes[name] = _numbers(name, _called(name, function, starts[0])).shape
    stored = {name: shapes[name] for name in [*_stored(store, drawn), *dict(records)]}
    names = tuple(label for name, shape in stored.items() for label in _labels(name, shape))
    if not names:
        raise InputError("Nothing would be stored. Name a block in store, or give record.")
    states = [
        _state(values, shapes, stored, given)
        for values, given in zip(starts, settings.starts(names), strict=True)
    ]
    recipe = Recipe(
        Blueprint(Gibbs, steps=plan, records=records, shapes=stored | shapes, width=len(names)),
        names,
        "Gibbs sampling",
        burnin=500 if all(method == "draw" for _, _, method, _ in plan) else 1500,
        cap=40,
        fixed=tuple(label for name, _ in records for label in _labels(name, shapes[name])),
        serial=True,
        advice=ADVICE,
    )
    alike = (
        isinstance(init, Mapping) and settings.chains > 1 and not isinstance(settings.start, list)
    )
    note = "All chains began at one point, so R-hat cannot see a region that none of them reached."
    info = {"model": "Your own conditionals", "notes": [note] * alike}
    return GibbsFit._sample(recipe, states, settings, info, shapes=stored)


def _labels(name: str, shape: tuple[int, ...]) -> list[str]:
    if not shape:
        return [name]
    return [f"{name}[{', '.join(str(i + 1) for i in index)}]" for index in np.ndindex(shape)]


def _steps(steps: Any) -> list[Step]:
    if not isinstance(steps, Mapping) or not steps:
        raise InputError("steps must be a dict from each block's name to draw(state, rng).")
    plan: list[Step] = []
    for key, step in steps.items():
        names = key if isinstance(key, tuple) and len(key) > 1 else (key,)
        move = step if isinstance(step, Move) else Move(step, "draw", 1.0)
        if not all(isinstance(name, str) for name in names) or not callable(move.log_density):
            raise InputError(f"steps must map names to functions, but has {key!r}: {step!r}.")
        if move.method != "draw" and len(names) > 1:
            raise InputError(f"A {move.method}_step moves one block; make {key!r} one array.")
        plan.append((names, move.log_density, move.method, move.scale))
    return plan


def _records(record: Any) -> list[tuple[str, Function]]:
    record = {} if record is None else record
    if not isinstance(record, Mapping) or not all(
        isinstance(name, str) and callable(function) for name, function in record.items()
    ):
        raise InputError("record must be a dict from names to functions of the state.")
    return list(record.items())


def _stored(store: Any, drawn: list[str]) -> list[str]:
    names = drawn if store is None else [store] if isinstance(store, str) else list(store)
    for name in set(names) - set(drawn):
        raise InputError(f"store names {name!r}, which no step draws. {suggestion(name, drawn)}")
    return names


def _inits(init: Any, settings: Settings) -> list[Mapping[str, Any]]:
    if callable(init):
        init = [init(settings.rng) for _ in range(settings.chains)]
    each = list(init) if isinstance(init, list | tuple) else [init]
    if not each or not all(
        isinstance(values, Mapping) and all(isinstance(key, str) for key in values)
        for values in each
    ):
        raise InputError(
            "init must be a dict of starting values by block, a list of such, or a function of rng "
            "that returns one."
        )
    if len(each) > settings.chains:
        raise InputError(f"init has {len(each)} starts; pass chains={len(each)} to use them all.")
    return [each[chain % len(each)] for chain in range(settings.chains)]


def _numbers(name: str, value: Any) -> Array:
    array = np.array(value)
    if array.dtype.kind not in "fiub":
        raise InputError(f"{name!r} must be a number or an array of numbers, not {value!r}.")
    return array


def _called(name: str, function: Function, values: State, *rng: Generator) -> Any:
    """The result of one of the user's functions on a copy of the starting values."""
    plain = {key: array.copy() if array.ndim else array.item() for key, array in values.items()}
    try:
        return function(MappingProxyType(plain), *rng)
    except Exception as error:
        error.add_note(describe(name, plain))
        if isinstance(error, KeyError):
            error.add_note("init needs a value for each block that is read before it is drawn.")
        raise


def _completed(init: Mapping[str, Any], plan: list[Step], rng: Generator) -> State:
    """The starting values, with a first draw of each block that has none."""
    values = {name: _numbers(name, value) for name, value in init.items()}
    for names, function, method, _ in plan:
        if missing := [name for name in names if name not in values]:
            if method != "draw":
                raise InputError(f"init needs a value for {listed(missing)} to step from.")
            result = _called(names[0], function, values, rng)
            drawn = dict(zip(names, result if len(names) > 1 else [result], strict=True))
            values |= {name: _numbers(name, drawn[name]) for name in missing}
    return values


def _state(
    values: State,
    shapes: dict[str, tuple[int, ...]],
    stored: dict[str, tuple[int, ...]],
    given: Array,
) -> State:
    """One chain's state. `given` is its row of `start`, which overrides `init`."""
    for name in shapes.keys() & values.keys():
        if values[name].shape != shapes[name] or not np.isfinite(values[name]).all():
            raise InputError(
                f"The start of {name!r} must be finite and of shape {shapes[name]} in every chain, "
                f"not {values[name]!r}."
            )
    ends = np.cumsum([math.prod(shape) for shape in stored.values()])
    for (name, shape), part in zip(stored.items(), np.split(given, ends[:-1]), strict=True):
        if np.isnan(part).all():
            continue
        if name not in values:
            raise InputError(f"start gives {name!r}, which is recorded and not drawn.")
        merged = np.where(np.isnan(part), values[name].ravel(), part).reshape(shape)
        whole = values[name].dtype.kind in "iu" and not (merged % 1).any()
        values[name] = merged.astype(int) if whole else merged
    return {VALUE + name: array for name, array in values.items()}
