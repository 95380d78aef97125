"""Simulators of a lattice, and how long they must run."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.lattice import Lattice
from mcmcfit._kernels.lattice_draws import LatticeSimulator
from mcmcfit._kernels.perfect import Perfect
from mcmcfit._types import Array, Generator, State
from mcmcfit.models.spatial._pilots import CAREFUL, RELAXATIONS, ROUGH, Survey, Walker, survey
from mcmcfit.models.spatial.lattices._grids import Layout

MOST_COUPLED_SWEEPS = 4096
PHASE_RUNS = 16


def critical_beta(q: int) -> float:
    """Above it, one label takes over a large lattice."""
    return math.log(1 + math.sqrt(q))


@dataclass(frozen=True)
class Field:
    """A lattice of `q` labels, under fixed `values` for each or a regression for label 1.

    All are grids: `values` is (label, row, column), and `design` is (term, row, column).
    """

    layout: Layout
    q: int
    values: Array | None = None
    design: Array | None = None
    offset: Array | None = None

    @property
    def dim(self) -> int:
        return 1 if self.design is None else len(self.design) + 1

    def statistics(self, labels: Array) -> Array:
        sums = [] if self.design is None else self.design[:, labels == 1].sum(1)
        return np.append(sums, self.layout.equal_pairs(labels))

    @functools.cached_property
    def _packed(self) -> tuple[Array | None, dict[str, Array]]:
        """By slot: the fixed field, and the regression."""
        layout = self.layout
        if self.design is not None and self.offset is not None:
            regression = {"design": layout.pack(self.design), "offset": layout.pack(self.offset)}
            return np.zeros((2, layout.size), np.float32), regression
        if self.values is not None:
            return layout.pack(self.values - self.values.max(0), dtype=np.float32), {}
        return None, {}

    def simulator(
        self, method: str, sweeps: int, most_sweeps: int = MOST_COUPLED_SWEEPS
    ) -> Blueprint[LatticeSimulator]:
        field, regression = self._packed
        shared: dict[str, Any] = {"q": self.q, "stride": self.layout.stride, "field": field}
        lattice: Blueprint[Lattice] = (
            Blueprint(Perfect, most_sweeps=most_sweeps, **shared)
            if method == "perfect"
            else Blueprint(Lattice, **shared)
        )
        return Blueprint(
            LatticeSimulator, lattice=lattice, method=method, sweeps=sweeps, **regression
        )

    def first_state(self, beta: float, rng: Generator) -> State:
        """Ordered above the critical point, since random labels there set into lasting domains."""
        present = self.layout.present
        labels = rng.integers(self.q, size=present.shape, dtype=np.uint8)
        if beta > critical_beta(self.q):
            labels[:] = 0 if self.values is None else self.values[:, present].sum(1).argmax()
        return {"labels": self.layout.pack_labels(labels)}

    def walker(self, method: str, state: State, rng: Generator) -> Walker:
        return Walker(functools.partial(self.simulator, method), state, rng)

    def mixing(
        self, method: str, state: State, theta: Array, rng: Generator, most: float
    ) -> Survey | None:
        """None if independent draws are over `most` sweeps apart. `state` ends in equilibrium."""
        span = int(np.clip(4e7 / self.layout.size, ROUGH, 2 * CAREFUL))
        return survey([self.walker(method, state, rng)], theta, 1, most / RELAXATIONS, span)

    def forgets_phase(
        self, method: str, sweeps: int, state: State, theta: Array, rng: Generator
    ) -> bool:
        """Whether runs from a plain lattice of either label end as those from `state` do.

        Above the critical point, a chain can mix quickly within a phase that it never leaves.
        """
        blueprint = self.simulator(method, sweeps)

        def ends(labels: Array) -> Array:
            runs = (blueprint.build({"labels": labels.copy()}) for _ in range(PHASE_RUNS))
            return np.vstack([run.sample(rng, theta, 1) for run in runs])

        usual = ends(state["labels"])
        for label in (0, 1):
            plain = ends(self.layout.pack_labels(np.full(self.layout.present.shape, label)))
            error = np.sqrt((usual.var(0) + plain.var(0) + 1e-9) / PHASE_RUNS)
            if (abs(plain.mean(0) - usual.mean(0)) > 5 * error).any():
                return False
        return True
