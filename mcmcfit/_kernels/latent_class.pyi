from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.class_patterns import Patterns
from mcmcfit._kernels.target import Target
from mcmcfit._types import Array, State

MOST_CLASSES: int

class LatentClasses(Target):
    def __init__(
        self,
        state: State,
        /,
        *,
        patterns: Blueprint[Patterns],
        levels: Array,
        priors: Array,
        reference: Array | None = None,
    ) -> None: ...
    def point_of(self, table: Array) -> Array: ...
    def matched(self, table: Array, counts: Array) -> Array: ...
    def maximise(
        self, table: Array, less: float, iterations: int, tolerance: float
    ) -> tuple[Array, Array, float, float]: ...
