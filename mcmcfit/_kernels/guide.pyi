from mcmcfit._kernels.kernel import Part
from mcmcfit._types import Array, State

class Guide(Part):
    def __init__(
        self, state: State, /, *, standins: Array, blurs: Array, rows: int, factors: int
    ) -> None: ...
