from mcmcfit._kernels.likelihood import Likelihood
from mcmcfit._types import Array, State

class Grouped(Likelihood):
    def __init__(
        self,
        state: State,
        /,
        *,
        shift: Array,
        basis: Array,
        origin: Array,
        shares: Array,
        effect_basis: Array,
        df: float,
        scale: Array | None,
        groups: Array,
        within: Array,
        count: float,
        known: bool,
        drift: Array,
        blurred: bool,
        tie: tuple[int, float, float] | None,
    ) -> None: ...
    def log_prior(self, point: Array) -> tuple[float, float]: ...
