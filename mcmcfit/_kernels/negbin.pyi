from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.dispersed import Dispersed
from mcmcfit._kernels.panels import Panels
from mcmcfit._types import Array, State

class NegativeBinomial(Dispersed):
    def __init__(
        self,
        state: State,
        /,
        *,
        panels: Blueprint[Panels],
        shift: Array,
        basis: Array,
        values: Array,
        frequencies: Array,
        rho: float,
    ) -> None: ...
