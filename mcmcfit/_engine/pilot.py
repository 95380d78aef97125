"""A short run during set-up, outside the driver."""

import numpy as np

from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.kernel import Kernel
from mcmcfit._types import Array, Generator, State


def pilot(
    blueprint: Blueprint[Kernel], state: State, rng: Generator, burnin: int, length: int
) -> Array:
    """The draws of a short run, made a few sweeps at a time so that Ctrl-C is heard."""
    kernel = blueprint.build(state)
    draws = np.empty((length, kernel.width))
    for done in range(0, burnin + length, 50):
        out, until = draws[max(done - burnin, 0) :], min(done + 50, burnin + length)
        kernel.advance(rng.bit_generator, out, done=done, until=until, burnin=burnin)
    return draws
