from mcmcfit._kernels.kernel import Part
from mcmcfit._types import Array, State

class Gauge(Part):
    def __init__(
        self, state: State, /, *, axes: Array, zeros: Array, powers: Array, stiffness: float
    ) -> None: ...
