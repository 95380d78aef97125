from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.student import StudentMixture
from mcmcfit._kernels.target import TargetKernel
from mcmcfit._types import Array, State

class Leaping(TargetKernel):
    def __init__(
        self,
        state: State,
        /,
        *,
        walker: Blueprint[TargetKernel],
        mirrors: Array,
        proposal: Blueprint[StudentMixture] | None = None,
        walls: Array = ...,
        leaps: int = 0,
    ) -> None: ...
