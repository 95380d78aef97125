from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.dispersed import Dispersed
from mcmcfit._kernels.panels import Panels
from mcmcfit._types import Array, State

class Student(Dispersed):
    def __init__(
        self,
        state: State,
        /,
        *,
        panels: Blueprint[Panels],
        shift: Array,
        basis: Array,
        units: Array,
        floors: Array,
        df: float = 0,
    ) -> None: ...
    def settle(
        self, start: Array, df: float, stiffness: Array, pull: Array, shape: float, rate: float
    ) -> tuple[Array, Array | None]: ...
