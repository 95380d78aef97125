from mcmcfit._kernels.kernel import Part
from mcmcfit._types import Array, State

PANEL_ROWS: int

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
