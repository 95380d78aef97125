from typing import final

from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.cells import Cells
from mcmcfit._kernels.kernel import Kernel
from mcmcfit._kernels.orientation import Orientation
from mcmcfit._kernels.target import TargetKernel
from mcmcfit._kernels.widenings import Widenings
from mcmcfit._types import Array, State

@final
class IdealPoints(Kernel):
    def __init__(
        self,
        state: State,
        /,
        *,
        sampler: Blueprint[TargetKernel],
        moves: Array,
        periods: Array,
        fixed_cells: Blueprint[Cells] | None,
        held_cells: Blueprint[Cells] | None,
        places: Array,
        signs: Array,
        pivot: float,
        flip_chance: float,
        widenings: Blueprint[Widenings] | None,
        orientation: Blueprint[Orientation],
        orient_items: bool,
        columns: Array,
    ) -> None: ...
