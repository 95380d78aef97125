from typing import final

from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.group_effects import EffectSampler
from mcmcfit._kernels.kernel import Kernel
from mcmcfit._types import Array, State

@final
class WithEffects(Kernel):
    def __init__(
        self,
        state: State,
        /,
        *,
        kernel: Blueprint[Kernel],
        terms: int,
        held: Array,
        sampler: Blueprint[EffectSampler] | None,
    ) -> None: ...
