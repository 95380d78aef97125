"""One chain at work, for a short stint at a time, in this process or an executor's."""

import collections
import os
import threading
import time
import uuid
from dataclasses import replace

import numpy as np

from mcmcfit._engine.machine import one_blas_thread
from mcmcfit._engine.run import Checkpoint, Recipe
from mcmcfit._types import Array


class Worker:
    """A live kernel on its own copy of a checkpoint. The clock sets stints, never draws."""

    def __init__(self, recipe: Recipe, checkpoint: Checkpoint, burnin: int, thin: int) -> None:
        self.state = {name: np.array(array) for name, array in checkpoint.state.items()}
        self.kernel = recipe.kernel.build(self.state)
        self.generator = np.random.SFC64(0)
        self.generator.state = checkpoint.generator  # type: ignore[assignment]
        self.sweeps, self.burnin, self.thin = checkpoint.sweeps, burnin, thin
        self.stride = 1

    @property
    def kept(self) -> int:
        return max(self.sweeps - self.burnin, 0) // self.thin

    def work(self, until: int, out: Array, seconds: float) -> None:
        """Sweep towards `until` for about `seconds`, writing new draws from the top of `out`."""
        first, deadline = self.kept, time.perf_counter() + seconds
        while self.sweeps < until and (began := time.perf_counter()) < deadline:
            stop = min(self.sweeps + self.stride, until)
            try:
                self.kernel.advance(
                    self.generator,
                    out[self.kept - first :],
                    done=self.sweeps,
                    until=stop,
                    burnin=self.burnin,
                    thin=self.thin,
                )
            except Exception as error:
                error.add_note(f"Raised between sweeps {self.sweeps + 1} and {stop}.")
                raise
            pace = (stop - self.sweeps) / max(time.perf_counter() - began, 1e-7)
            self.sweeps = stop
            self.stride = max(min(int(0.02 * pace), 8 * self.stride), 1)

    def checkpoint(self) -> Checkpoint:
        nothing = np.empty((0, self.kernel.width))
        return Checkpoint(self.state, dict(self.generator.state), self.sweeps, nothing)


# The recipes that this process has been sent, so that their data need not travel again.
_recipes: collections.OrderedDict[str, Recipe] = collections.OrderedDict()
_recipes_lock = threading.Lock()
_NAME = uuid.uuid4().hex  # which forked processes share
_MOST_RECIPES = 2
_REMOTE_STINT = 0.4
_MOST_STINT_VALUES = 1 << 22


def remote_stint(
    token: str,
    recipe: Recipe | None,
    checkpoint: Checkpoint,
    until: int,
    burnin: int,
    thin: int,
    ticket: str,
) -> Checkpoint | str:
    """The chain a little later, its new draws `ahead`; lacking the recipe, this process's name.

    `ticket` makes each call new, since Dask would answer a repeated one with its last result.
    """
    with _recipes_lock:
        recipe = recipe or _recipes.get(token)
        if recipe is None:
            return f"{_NAME} {os.getpid()}"
        _recipes[token] = recipe
        _recipes.move_to_end(token)
        if len(_recipes) > _MOST_RECIPES:
            _recipes.popitem(last=False)
    with one_blas_thread():
        worker = Worker(recipe, checkpoint, burnin, thin)
        first, room = worker.kept, _MOST_STINT_VALUES // len(recipe.names) + 1
        until = min(until, burnin + (first + room) * thin)
        out = np.empty((max(until - burnin, 0) // thin - first, len(recipe.names)))
        worker.work(until, out, _REMOTE_STINT)
    return replace(worker.checkpoint(), ahead=out[: worker.kept - first])
