from collections.abc import Sequence

from mcmcfit._kernels.kernel import Part
from mcmcfit._types import Array, State

PAIRINGS: tuple[str, ...]

class Network(Part):
    def __init__(
        self,
        state: State,
        /,
        *,
        directed: bool,
        tables: Array,
        mutual: Array,
        cyclic: Array,
        pairings: Sequence[tuple[str, int, Array]],
    ) -> None: ...
    def statistics(self) -> Array: ...
    def changes(self, pairs: Array) -> Array: ...
