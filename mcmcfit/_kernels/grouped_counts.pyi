from typing import final

from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.grouped import Grouped
from mcmcfit._types import Array, State

@final
class GroupedCounts(Grouped):
    def __init__(
        self,
        state: State,
        /,
        *,
        working: Blueprint[Grouped],
        panels: Array,
        owners: Array,
        extremes: Array,
        lone: Array,
        logistic: bool,
        precise: bool,
    ) -> None: ...
    def effects_at(self, point: Array) -> Array: ...
