from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.target import Target
from mcmcfit._types import Array, State

class Bent(Target):
    def __init__(
        self,
        state: State,
        /,
        *,
        target: Blueprint[Target],
        centre: Array,
        axes: Array,
        bend: Array,
        skew: float,
    ) -> None: ...
    def position_of(self, point: Array) -> Array: ...
