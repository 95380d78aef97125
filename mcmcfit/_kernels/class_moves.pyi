from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.latent_class import LatentClasses
from mcmcfit._kernels.target import TargetKernel
from mcmcfit._types import Array, State

class Augmentation(TargetKernel):
    def __init__(
        self,
        state: State,
        /,
        *,
        target: Blueprint[LatentClasses],
        repeats: int = 1,
        shared: bool = False,
    ) -> None: ...

class Leaps(TargetKernel):
    def __init__(
        self,
        state: State,
        /,
        *,
        target: Blueprint[LatentClasses],
        shares: Array,
        constants: Array,
        shapes: Array,
        warps: Array | None,
        repeats: int,
    ) -> None: ...
