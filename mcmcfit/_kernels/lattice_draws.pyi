from typing import final

from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.exchange import Simulator
from mcmcfit._kernels.lattice import Lattice
from mcmcfit._types import Array, State

@final
class LatticeSimulator(Simulator):
    def __init__(
        self,
        state: State,
        /,
        *,
        lattice: Blueprint[Lattice],
        method: str,
        sweeps: int,
        design: Array | None = None,
        offset: Array | None = None,
    ) -> None: ...
    @property
    def lattice(self) -> Lattice: ...
