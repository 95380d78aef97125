from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.kernel import Part
from mcmcfit._kernels.target import Target, TargetKernel
from mcmcfit._types import Array, State

class Stride(Part):
    def __init__(
        self, state: State, /, *, root: Array, tunes: str, prefix: str = "stride_"
    ) -> None: ...

class Walk(TargetKernel):
    def __init__(
        self, state: State, /, *, target: Blueprint[Target], root: Array, tunes: str, batch: int = 1
    ) -> None: ...

class Reverting(Walk):
    def __init__(
        self,
        state: State,
        /,
        *,
        target: Blueprint[Target],
        centre: Array,
        root: Array,
        df: float,
        bounds: Array | None,
        batch: int = 1,
    ) -> None: ...

class Slice(TargetKernel):
    def __init__(self, state: State, /, *, target: Blueprint[Target], widths: Array) -> None: ...

class Turns(TargetKernel):
    def __init__(
        self,
        state: State,
        /,
        *,
        first: Blueprint[TargetKernel],
        second: Blueprint[TargetKernel],
        lengths: tuple[int, int],
    ) -> None: ...
