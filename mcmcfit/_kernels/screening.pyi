from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.student import StudentMixture
from mcmcfit._kernels.target import Target, TargetKernel
from mcmcfit._types import Array, State

class Screened(TargetKernel):
    def __init__(
        self,
        state: State,
        /,
        *,
        target: Blueprint[Target],
        proposal: Blueprint[StudentMixture],
        cubic: Array,
        power: float,
        floor: float,
        batch: int,
    ) -> None: ...
