from mcmcfit._kernels.kernel import Part
from mcmcfit._types import Array, State

class Widenings(Part):
    def __init__(self, state: State, /, *, units: Array, signs: Array) -> None: ...
