from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.likelihood import Panels, RowLikelihood
from mcmcfit._types import Array, State

class Multinomial(RowLikelihood):
    def __init__(
        self,
        state: State,
        /,
        *,
        panels: Blueprint[Panels],
        shift: Array,
        basis: Array,
        mixing: Array,
        chosen: Array,
        terms: int,
        others: int,
    ) -> None: ...
