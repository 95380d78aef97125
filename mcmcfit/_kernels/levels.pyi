from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.posterior import Posterior
from mcmcfit._kernels.target import Target
from mcmcfit._types import Array, State

class Levels(Target):
    def __init__(
        self,
        state: State,
        /,
        *,
        posterior: Blueprint[Posterior],
        levels: Array,
        values: Array,
        scales: Array,
        shear: Array,
        strain: Array,
        prior_starts: Array,
        prior_rows: Array,
        prior_values: Array,
        places: Array,
    ) -> None: ...
    def gains_of(self, point: Array, steps: Array) -> Array: ...
