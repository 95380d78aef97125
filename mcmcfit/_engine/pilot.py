"""A short run during set-up, outside the driver."""

import numpy as np

from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.kernel import Kernel
from mcmcfit._types import Array, Generator, State


def pilot(
    blueprint: Blueprint[Kernel],
    state: State,
    rng: Generator,
    burnin: int,
    length: int,
    thin: int = 1,
) -> Array:
    """`length` draws of a short run, made a few sweeps at a time so that Ctrl-C is heard."""
    kernel, sweeps = blueprint.build(state), burnin + length * thin
    draws = np.empty((length, kernel.width))
    for done in range(0, sweeps, 50):
        out, until = draws[max(done - burnin, 0) // thin :], min(done + 50, sweeps)
        kernel.advance(rng.bit_generator, out, done=done, until=until, burnin=burnin, thin=thin)
    return draws
