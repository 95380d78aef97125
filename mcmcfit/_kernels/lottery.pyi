from typing import final

from mcmcfit._kernels.kernel import Part
from mcmcfit._types import Array, State

@final
class Lottery(Part):
    def __init__(self, state: State, /, *, kinds: Array, tickets: Array) -> None: ...
