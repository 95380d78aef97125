from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.indicators import Indicators
from mcmcfit._kernels.loadings import Loadings
from mcmcfit._kernels.orientation import Orientation
from mcmcfit._kernels.scores import Scores
from mcmcfit._kernels.target import Target
from mcmcfit._types import Array, State

class Factors(Target):
    def __init__(
        self,
        state: State,
        /,
        *,
        loadings: Blueprint[Loadings],
        orientation: Blueprint[Orientation],
        shown: Array,
        shift: Array,
        scale: Array,
        store_scores: bool,
        indicators: Blueprint[Indicators] | None = None,
        scorer: Blueprint[Indicators] | None = None,
        sampled: Blueprint[Scores] | None = None,
        stretch: Array | None = None,
        centre: Array | None = None,
    ) -> None: ...
