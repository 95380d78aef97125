from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.gauge import Gauge
from mcmcfit._kernels.kernel import Part
from mcmcfit._types import Array, State

class Loadings(Part):
    def __init__(
        self,
        state: State,
        /,
        *,
        fixed: Array,
        free: Array,
        edges: Array,
        continuous: int,
        mean: Array,
        precision: Array,
        gauge: Blueprint[Gauge] | None,
        shapes: Array,
        scales: Array,
        gap_rate: float,
        knees: Array,
        bends: Array,
        middles: Array,
        spans: Array,
        shares: Array,
        growth: float,
        stiffness: Array,
    ) -> None: ...
