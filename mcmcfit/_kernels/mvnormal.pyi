from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.completion import Completion
from mcmcfit._kernels.kernel import Kernel
from mcmcfit._types import Array, State

class MultivariateNormal(Kernel):
    def __init__(
        self,
        state: State,
        /,
        *,
        data: Blueprint[Completion],
        pseudo: Array,
        df: float,
        known_mean: bool,
        centre: Array,
        scale: Array,
    ) -> None: ...
