from typing import final

from mcmcfit._kernels.kernel import Part
from mcmcfit._types import Array, State

@final
class EffectSampler(Part):
    def __init__(
        self,
        state: State,
        /,
        *,
        rows: Array,
        firsts: Array,
        keys: Array,
        effect_basis: Array,
        family: str,
    ) -> None: ...
    def log_likelihood(self, parameters: Array, rule: Array) -> Array: ...
    def effects(self, parameters: Array, groups: Array, keys: Array) -> Array: ...

def add_effects(eta: Array, effects: Array, groups: Array, z: Array) -> None: ...
