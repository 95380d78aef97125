from typing import final

from mcmcfit._kernels.likelihood import Likelihood
from mcmcfit._types import Array, State

@final
class Surrogate(Likelihood):
    def __init__(
        self,
        state: State,
        /,
        *,
        shift: Array,
        basis: Array,
        slope: Array,
        curvature: Array,
        ridges: Array,
    ) -> None: ...
