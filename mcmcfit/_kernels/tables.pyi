from typing import final

from mcmcfit._kernels.hypergeometric import Hypergeometric
from mcmcfit._types import Array

@final
class Tables(Hypergeometric):
    def log_likelihoods(self, first: Array, second: Array) -> Array: ...
