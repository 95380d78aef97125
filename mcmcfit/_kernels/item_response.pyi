from typing import final

from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.cells import Cells
from mcmcfit._kernels.gauge import Gauge
from mcmcfit._kernels.ideal_priors import Population
from mcmcfit._kernels.target import Target
from mcmcfit._types import Array, State

@final
class ItemResponse(Target):
    def __init__(
        self,
        state: State,
        /,
        *,
        cells: Blueprint[Cells],
        subjects: Blueprint[Population],
        items: Blueprint[Population],
        fixed: Array,
        fixed_values: Array,
        gauge: Blueprint[Gauge] | None,
        framed: bool,
    ) -> None: ...

def mean_probabilities(theta: Array, loadings: Array, subjects: Array, items: Array) -> Array: ...
