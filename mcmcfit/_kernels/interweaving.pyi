from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.target import TargetKernel
from mcmcfit._types import Array, State

class Interweaving(TargetKernel):
    def __init__(
        self,
        state: State,
        /,
        *,
        outer: Blueprint[TargetKernel],
        inner: Blueprint[TargetKernel],
        places: Array,
        cells: Array,
        repeats: int,
    ) -> None: ...
