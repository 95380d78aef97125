from mcmcfit._kernels.kernel import Part
from mcmcfit._types import Array, State

ABSENT_LABEL: int

class Lattice(Part):
    def __init__(
        self, state: State, /, *, q: int, stride: int, field: Array | None = None
    ) -> None: ...
    @property
    def work(self) -> float: ...
