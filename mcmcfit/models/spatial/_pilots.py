"""Pilot runs of a simulator's Markov chain: to find the mode, and how quickly it mixes there."""

import math
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from mcmcfit._engine.machine import cores
from mcmcfit._engine.modes import Mode
from mcmcfit._inputs.priors import Prior
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.exchange import Simulator
from mcmcfit._types import Array, Generator, State
from mcmcfit.generic._matching import limits

# A chain that runs this many relaxation times remembers exp(-6) of its start, and the exchange
# algorithm's posterior sds are then too wide by about as much.
RELAXATIONS = 6
WALKERS = 4
STEERING_ROUNDS = 10
ROUGH, CAREFUL = 100, 500  # relaxation times in a run that measures one

Result = TypeVar("Result")


@dataclass
class Walker:
    """One chain. `simulator(steps)` moves its `state`, which is lost once `beyond(state)`."""

    simulator: Callable[[int], Blueprint[Simulator]]
    state: State
    rng: Generator
    beyond: Callable[[State], bool] = lambda _: False
    tethered: bool = False  # every visit to a point sets out from the same state
    halted: threading.Event = field(default_factory=threading.Event)
    _built: tuple[int, Simulator] | None = None

    def step(self, theta: Array, steps: int) -> Array:
        """The statistics after that many more steps."""
        if self.halted.is_set():
            raise KeyboardInterrupt
        if self._built is None or self._built[0] != steps:
            self._built = steps, self.simulator(steps).build(self.state)
        return self._built[1].sample(self.rng, theta, 1)[0]

    @property
    def lost(self) -> bool:
        return self.beyond(self.state)

    def trace(self, theta: Array, steps: int, count: int) -> Array | None:
        rows = np.empty((count, len(theta)))
        for row in rows:
            row[:] = self.step(theta, steps)
            if self.lost:
                return None
        return rows

    def snapshot(self) -> State:
        return {name: array.copy() for name, array in self.state.items()}

    def restore(self, snapshot: State) -> None:
        for name, array in snapshot.items():
            self.state[name][:] = array

    def clones(self, count: int = WALKERS) -> list["Walker"]:
        streams = self.rng.spawn(count)
        return [
            Walker(self.simulator, self.snapshot(), rng, self.beyond, self.tethered)
            for rng in streams
        ]


def side_by_side(
    walkers: Sequence[Walker], task: Callable[..., Result], *arguments: Iterable[Array]
) -> list[Result]:
    """`map` on threads. Each walker has its own stream, so their number changes nothing."""
    with ThreadPoolExecutor(cores(), "mcmcfit") as pool:
        try:
            return list(pool.map(task, walkers, *arguments))
        except BaseException:
            for walker in walkers:
                walker.halted.set()
            raise


def steer(walker: Walker, steps: int, observed: Array, prior: Prior, guess: Mode) -> Array | None:
    """The parameters that hold a chain's statistics at the observed ones, which are near the mode.

    A first `guess` often lies where the chain runs away, and a slow one takes long to show it.
    Feedback every so many `steps` keeps this one from leaving. It knows a prior only roughly, and
    gives None if it ends outside its support.
    """
    theta, root, (spring, rest) = guess.point, guess.root, prior.spring
    spring = np.pad(spring, ((0, 0), (0, len(theta) - prior.coefficients)))
    least = root.T @ spring.T @ spring @ root + 0.2 * np.eye(len(theta))
    lower, upper = limits(prior)
    margin = np.minimum(np.linalg.norm(root, axis=1), upper - lower) / 3
    bounds, response, rows = (lower + margin, upper - margin), np.eye(len(theta)), [observed]
    for _ in range(STEERING_ROUNDS):
        gain, rows, thetas = root @ np.linalg.inv(response) @ root.T, rows[-1:], []
        for _ in range(30):
            push = gain @ (observed - rows[-1] + spring.T @ (rest - spring @ theta))
            theta = (theta + 0.06 * push).clip(*bounds)
            thetas.append(theta + 0.3 * push)
            rows.append(walker.step(thetas[-1], steps))
            if walker.lost:
                return None
        # In a reversible chain, the statistics answer a push as readily as they wander.
        moves = np.diff(rows, axis=0) @ root
        response = 0.7 * response + 0.3 * (moves.T @ moves / (2 * len(moves)) + least)
    theta = np.mean(thetas, axis=0).clip(*bounds)
    return theta if prior.density.build().log_density(theta)[0] > -np.inf else None


@dataclass(frozen=True)
class Survey:
    """Statistics simulated at `theta`, by a chain that forgets all but 1 / e in `time` steps."""

    theta: Array
    draws: Array
    time: float

    @property
    def length(self) -> int:
        """The steps between draws that are as good as independent."""
        return math.ceil(RELAXATIONS * self.time)


def survey(
    walkers: Sequence[Walker], theta: Array, steps: int, most: float, span: int = ROUGH
) -> Survey | None:
    """Run for about `span` relaxation times, recording every `steps` steps at first.

    It gives None if a chain runs away, or the time is beyond `most`, as it is if they disagree.
    """
    count = 4 * math.ceil(max(span, 8 * len(theta)) / len(walkers))
    draws = np.empty((len(walkers), 0, len(theta)))

    def advance(walker: Walker) -> Array | None:
        return walker.trace(theta, steps, count - draws.shape[1])

    while steps <= max(most, 1):
        traces = [trace for trace in side_by_side(walkers, advance) if trace is not None]
        if len(traces) < len(walkers):
            break
        draws = np.hstack([draws, traces])
        settled = np.vstack(list(draws[:, count // 4 :]))
        time = steps * relaxation_time(settled)
        if time <= 3 * steps:
            return Survey(theta, settled, time)
        if time > 2 * most:
            break
        draws, steps = draws[:, 1::2], 2 * steps
    return None


def relaxation_time(draws: Array) -> float:
    """In rows, of the slowest combination of the columns.

    It is the slowest decay at any lag that stands clear of the noise: a quick fall can hide a tail.
    """
    series = _slowest(draws)
    time = first = 1 / -math.log(np.clip(series[1:] @ series[:-1], 0.15, 0.999))
    for lag in range(2, len(series) // 4):
        correlation = series[lag:] @ series[:-lag]
        if correlation < 3.5 * math.sqrt(max(first, 1) / len(series)):
            break
        time = max(time, lag / -math.log(correlation))
    return time


def _slowest(draws: Array) -> Array:
    """The combination of the columns with the greatest lag-1 autocorrelation, at unit length."""
    centred = draws - draws.mean(0)
    sds = centred.std(0)
    # A column that has moved just once or twice says nothing of its pace.
    varying = (sds > 1e-12 * abs(draws).max(0)) & (
        (draws != np.median(draws, axis=0)).mean(0) > 0.1
    )
    if not varying.any():
        return np.zeros(len(draws))
    basis, values, _ = np.linalg.svd(centred[:, varying] / sds[varying], full_matrices=False)
    basis = basis[:, values > 1e-6 * values[0]]
    lagged = basis[1:].T @ basis[:-1]
    return basis @ np.linalg.eigh(lagged + lagged.T)[1][:, -1]


def covering_length(at_mode: Survey, in_tails: Sequence[Survey | None]) -> int:
    """A chain's length for the whole posterior, from those needed at the mode and 2 sds out.

    Few draws lie out there, so they may remember a little more. A point where the chain sticks lies
    past a phase transition, and is rejected whatever the length.
    """
    longest = max(math.inf if tail is None else tail.length for tail in in_tails)
    return int(np.clip(2 / 3 * longest, at_mode.length, 2 * at_mode.length))
