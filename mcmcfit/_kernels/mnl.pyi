from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.panels import Panels
from mcmcfit._kernels.rows import RowLikelihood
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
