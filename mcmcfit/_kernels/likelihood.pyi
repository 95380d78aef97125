from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.kernel import Part
from mcmcfit._kernels.target import Target
from mcmcfit._types import Array, State

PANEL_ROWS: int

class Likelihood(Target):
    def point_of(self, parameters: Array) -> Array: ...
    def walls(self) -> Array: ...
    def wall_at(self, index: int, value: float) -> Array: ...

class Panels(Part):
    def __init__(
        self,
        state: State,
        /,
        *,
        design: Array,
        offset: Array,
        weight: Array,
        response: Array | None,
        rows: int,
        plain: int,
    ) -> None: ...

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
