from mcmcfit._kernels.kernel import Part
from mcmcfit._types import Array, Generator, State

SINGULAR: str
TILE_SIZE: int

class Completion(Part):
    def __init__(
        self,
        state: State,
        /,
        *,
        rows: Array,
        tiles: Array,
        lengths: Array,
        spans: Array,
        holes: Array,
        counts: Array,
        observed: Array,
    ) -> None: ...
    @property
    def size(self) -> int: ...
    def expected(self, mean: Array, root: Array) -> tuple[Array, float]: ...
    def drawn(self, mean: Array, root: Array, rng: Generator) -> Array: ...
