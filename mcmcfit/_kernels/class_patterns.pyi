from mcmcfit._kernels.kernel import Part
from mcmcfit._types import Array, State

class Patterns(Part):
    def __init__(
        self,
        state: State,
        /,
        *,
        classes: int,
        cell_count: int,
        parents: Array,
        cells: Array,
        nodes: Array,
        counts: Array,
    ) -> None: ...
    def memberships(self, tables: Array) -> Array: ...
