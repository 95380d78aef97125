from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.metric import Metric
from mcmcfit._kernels.target import Target, TargetKernel
from mcmcfit._types import Array, State

class Hamiltonian(TargetKernel):
    def __init__(
        self,
        state: State,
        /,
        *,
        target: Blueprint[Target],
        metric: Blueprint[Metric],
        step: float = 0.5,
        duration: float = ...,
        acceptance: float = 0.8,
        tune_duration: bool = True,
        walls: Array | None = None,
        doubt: float = ...,
    ) -> None: ...
