"""Keeping every chain at work until a given sweep, on threads or on the user's executor."""

import contextvars
import uuid
import weakref
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from typing import Any

import numpy as np

from mcmcfit._engine.machine import cores
from mcmcfit._engine.progress import Progress
from mcmcfit._engine.run import Checkpoint, Recipe, Run
from mcmcfit._engine.worker import Worker, remote_stint

MOST_REFUSALS = 8
# The name under which workers keep each recipe, the same for a fit and its extensions.
_tokens: weakref.WeakKeyDictionary[Recipe, str] = weakref.WeakKeyDictionary()


class Crew:
    """Hands out short stints, so that chains keep abreast and a stop is soon obeyed."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.chains = range(len(run.checkpoints))
        self.draws = run.draws
        self.ahead = [checkpoint.ahead for checkpoint in run.checkpoints]
        self.waiting: dict[int, int] = {}  # chains held back until another chain's stint ends

    def sweeps(self, chain: int) -> int:
        raise NotImplementedError

    def checkpoint(self, chain: int) -> Checkpoint:
        raise NotImplementedError

    def submit(self, chain: int, until: int) -> Future[Any]:
        raise NotImplementedError

    def collect(self, chain: int, result: Any) -> None:
        """Take in a finished stint."""

    def close(self) -> None:
        """Wait for whatever might still change a chain."""

    def kept(self, sweeps: int) -> int:
        return max(sweeps - self.run.burnin, 0) // self.run.thin

    def advance(self, until: int, progress: Progress) -> None:
        self._make_room(self.kept(max(until, *map(self.sweeps, self.chains))))
        stints: dict[Future[Any], int] = {}
        try:
            while True:
                busy = {*stints.values(), *self.waiting}
                for chain in self.chains:
                    if chain not in busy and self.sweeps(chain) < until:
                        stints[self.submit(chain, until)] = chain
                if not stints:
                    return
                for stint in wait(stints, 0.1, FIRST_COMPLETED).done:
                    chain = stints.pop(stint)
                    if error := stint.exception():
                        error.add_note(f"Raised in chain {chain}.")
                    self.collect(chain, stint.result())
                progress.show(sum(map(self.sweeps, self.chains)), until * len(self.chains))
        finally:
            for stint in stints:
                stint.cancel()

    def _make_room(self, rows: int) -> None:
        old = self.draws.shape[1]
        draws = np.empty((len(self.chains), max(rows, old), self.draws.shape[2]))
        draws[:, :old] = self.draws
        for chain, ahead in enumerate(self.ahead):
            draws[chain, old : old + len(ahead)] = ahead
        self.draws, self.ahead = draws, []

    def result(self) -> Run:
        """The run so far: the draws that all chains have, and each one's surplus."""
        if self.ahead:
            return self.run
        kept = [self.kept(self.sweeps(chain)) for chain in self.chains]
        checkpoints = tuple(
            replace(self.checkpoint(chain), ahead=self.draws[chain, min(kept) : last].copy())
            for chain, last in enumerate(kept)
        )
        return replace(self.run, checkpoints=checkpoints, draws=self.draws[:, : min(kept)])


class ThreadCrew(Crew):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.workers = [Worker(run.recipe, c, run.burnin, run.thin) for c in run.checkpoints]
        self.pool = ThreadPoolExecutor(1 if run.recipe.serial else cores(), "mcmcfit")

    def sweeps(self, chain: int) -> int:
        return self.workers[chain].sweeps

    def checkpoint(self, chain: int) -> Checkpoint:
        return self.workers[chain].checkpoint()

    def submit(self, chain: int, until: int) -> Future[Any]:
        worker = self.workers[chain]
        out = self.draws[chain, worker.kept :]
        # The caller's context carries np.errstate to a density written in Python.
        return self.pool.submit(contextvars.copy_context().run, worker.work, until, out, 0.05)

    def close(self) -> None:
        self.pool.shutdown(cancel_futures=True)


class ExecutorCrew(Crew):
    """Stints carry only a chain's state; the data follow when a worker says it lacks them.

    An executor cannot be told which worker to use. So the first chain that a worker turns away
    takes the data, and any others that it turns away wait until that stint is back. If the copy
    went astray, another is sent only once the executor keeps choosing workers that lack it.
    """

    def __init__(self, run: Run, executor: Executor) -> None:
        super().__init__(run)
        self.executor = executor
        self.token = _tokens.setdefault(run.recipe, uuid.uuid4().hex)
        self.checkpoints = list(run.checkpoints)
        self.carriers: dict[str, int] = {}  # the chain that is taking the data to each worker
        self.served: set[str] = set()  # the workers for which a copy has been sent
        self.refusals = [0] * len(self.chains)  # of each chain, since its last stint

    def sweeps(self, chain: int) -> int:
        return self.checkpoints[chain].sweeps

    def checkpoint(self, chain: int) -> Checkpoint:
        return self.checkpoints[chain]

    def submit(self, chain: int, until: int) -> Future[Any]:
        run = self.run
        recipe = run.recipe if chain in self.carriers.values() else None
        stint = self.checkpoints[chain], until, run.burnin, run.thin
        return self.executor.submit(remote_stint, self.token, recipe, *stint, uuid.uuid4().hex)

    def collect(self, chain: int, result: Checkpoint | str) -> None:
        if isinstance(result, str):
            self.refusals[chain] += 1
            if result in self.carriers:
                self.waiting[chain] = self.carriers[result]
            elif result not in self.served or self.refusals[chain] >= MOST_REFUSALS:
                self.carriers[result] = chain
                self.served.add(result)
            return
        self.refusals[chain] = 0
        self.carriers = {worker: c for worker, c in self.carriers.items() if c != chain}
        self.waiting = {other: c for other, c in self.waiting.items() if c != chain}
        self.draws[chain, self.kept(self.sweeps(chain)) : self.kept(result.sweeps)] = result.ahead
        self.checkpoints[chain] = replace(result, ahead=result.ahead[:0])
