from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.dispersed import Dispersed
from mcmcfit._kernels.panels import Panels
from mcmcfit._kernels.probit import Probit
from mcmcfit._types import Array, State

class Tobit(Probit):
    def __init__(
        self,
        state: State,
        /,
        *,
        panels: Blueprint[Panels],
        shift: Array,
        basis: Array,
        triangle: Array,
        prior_shares: Array,
        observed: float,
        scale: float,
    ) -> None: ...

class Censored(Dispersed):
    def __init__(
        self,
        state: State,
        /,
        *,
        panels: Blueprint[Panels],
        shift: Array,
        basis: Array,
        units: Array,
    ) -> None: ...
