from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.likelihood import Likelihood
from mcmcfit._kernels.panels import Panels
from mcmcfit._types import Array, State

class RowLikelihood(Likelihood):
    def __init__(
        self,
        state: State,
        /,
        *,
        panels: Blueprint[Panels],
        shift: Array,
        basis: Array,
        extras: int = 0,
    ) -> None: ...
    @property
    def plain_predictor(self) -> bool: ...
    @property
    def rows(self) -> int: ...
    @property
    def swing_count(self) -> int: ...
