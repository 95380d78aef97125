from typing import Any

from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.posterior import Posterior
from mcmcfit._kernels.rows import RowLikelihood
from mcmcfit._kernels.target import Target, TargetKernel
from mcmcfit._types import Array, State

def bound_rows(
    likelihood: RowLikelihood, centre: Array, root: Array, radius: float
) -> tuple[Array, Array]: ...
def taylor_terms(likelihood: RowLikelihood, centre: Array) -> dict[str, Any]: ...

class Expansion(Target):
    def __init__(
        self,
        state: State,
        /,
        *,
        posterior: Blueprint[Posterior],
        centre: Array,
        root: Array,
        radius: float,
        level: float,
        slope: Array,
        hessian: Array,
    ) -> None: ...

class Subsampling(TargetKernel):
    def __init__(
        self,
        state: State,
        /,
        *,
        screen: Blueprint[TargetKernel],
        cumulative: Array,
        guide: Array,
        spans: Array,
    ) -> None: ...
    def remainders(self) -> tuple[Array, Array]: ...
