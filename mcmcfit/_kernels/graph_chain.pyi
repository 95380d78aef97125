from typing import final

from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.exchange import Simulator
from mcmcfit._kernels.graph import Network
from mcmcfit._types import Array, State

@final
class GraphSimulator(Simulator):
    def __init__(
        self,
        state: State,
        /,
        *,
        network: Blueprint[Network],
        kinds: Array,
        tickets: Array,
        steps: int,
        far_side: Array | None = None,
    ) -> None: ...
