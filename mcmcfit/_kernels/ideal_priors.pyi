from typing import final

from mcmcfit._kernels.kernel import Part
from mcmcfit._types import Array, State

class Population(Part):
    def __init__(
        self, state: State, /, *, mean: Array, precision: Array, link: Array | None = None
    ) -> None: ...
    @property
    def size(self) -> int: ...
    @property
    def width(self) -> int: ...

@final
class RegressionPopulation(Population):
    def __init__(
        self,
        state: State,
        /,
        *,
        columns: Array,
        stiffness: Array,
        slopes: Array,
        basis: Array,
        level: Array,
        c0: float,
        d0: float,
    ) -> None: ...

@final
class WalkPopulation(Population):
    def __init__(
        self,
        state: State,
        /,
        *,
        edges: Array,
        gaps: Array,
        mean: Array,
        origin_variance: Array,
        c0: Array,
        d0: Array,
    ) -> None: ...
