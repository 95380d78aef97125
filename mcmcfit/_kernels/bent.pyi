from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.student import StudentMixture
from mcmcfit._types import Array, State

Proposal = Blueprint[StudentMixture]

class Bent(StudentMixture):
    def __init__(
        self,
        state: State,
        /,
        *,
        inner: Proposal,
        centre: Array,
        axes: Array,
        bend: Array,
        skew: float,
    ) -> None: ...

class Guarded(StudentMixture):
    def __init__(
        self, state: State, /, *, main: Proposal, guard: Proposal, share: float
    ) -> None: ...
