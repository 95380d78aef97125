from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.target import Target, TargetKernel
from mcmcfit._types import Array, State

class Bouncing(TargetKernel):
    def __init__(self, state: State, /, *, target: Blueprint[Target], root: Array) -> None: ...
