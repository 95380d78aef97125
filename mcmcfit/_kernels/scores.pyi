from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.guide import Guide
from mcmcfit._kernels.kernel import Part
from mcmcfit._kernels.ratings import Ratings
from mcmcfit._types import Array, State

class Scores(Part):
    def __init__(
        self,
        state: State,
        /,
        *,
        guide: Blueprint[Guide],
        ratings: Blueprint[Ratings],
        values: Array,
    ) -> None: ...
