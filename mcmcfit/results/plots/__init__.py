"""Plots of a `Chain`. Matplotlib is imported only when one is drawn."""

from collections.abc import Callable
from typing import Any

from mcmcfit._errors import choice
from mcmcfit.diagnostics.sample import as_sample
from mcmcfit.results.chain import Chain
from mcmcfit.results.plots import densities, intervals, joint, mixing

KINDS: dict[str, Callable[..., Any]] = {
    "trace": densities.trace,
    "density": densities.density,
    "rank": mixing.rank,
    "autocorr": mixing.autocorr,
    "running": mixing.running,
    "gelman": mixing.gelman,
    "geweke": mixing.geweke,
    "pairs": joint.pairs,
    "crosscorr": joint.crosscorr,
    "interval": intervals.interval,
}


def plot(fit: Chain, kind: str, parameters: Any, **options: Any) -> Any:
    choice("plot of kind", kind, KINDS)
    as_sample(fit)
    return KINDS[kind](fit, parameters, **options)
