"""Routes to an observed lattice's posterior, and the fit that they give."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mcmcfit._engine.run import Run
from mcmcfit._engine.settings import Settings
from mcmcfit._errors import InputError
from mcmcfit.models.regression._fitting import Plan
from mcmcfit.models.spatial.lattices._field import Field
from mcmcfit.models.spatial.lattices._normalisers import Strips
from mcmcfit.results.chain import Chain

METHODS = ("auto", "exchange", "auxiliary", "recursion", "reduced", "pseudolikelihood")
# Work is counted in single-site updates, and this much makes a fit of several seconds.
AFFORDABLE_WORK = 8e9
PSEUDO_NOTE = (
    "Approximate: this is the posterior of the pseudolikelihood, whose intervals are usually too "
    "narrow."
)
GAVE_UP = "Not quite exact: "


class LatticeFit(Chain):
    """The posterior of an observed lattice. `info` has the "method", and whether it is "exact"."""

    def _holding(self, run: Run, converged: bool) -> Self:
        fit = super()._holding(run, converged)
        inexact = int(sum(np.sum(chain.state.get("inexact", 0)) for chain in run.checkpoints))
        if inexact:
            fit.info["exact"] = False
            fit.info["notes"] = [
                *(note for note in fit.info["notes"] if not note.startswith((GAVE_UP, "Exact"))),
                f"{GAVE_UP}the auxiliary lattices are perfect samples, but for {inexact:,} that "
                "did not coalesce and came from a long Markov chain.",
            ]
        return fit


def too_slow(method: str) -> InputError:
    return InputError(
        f'Simulated lattices mix too slowly here for method={method!r}. Use method="auto", which '
        "will take a rougher approximation."
    )


@dataclass(frozen=True)
class Route:
    """A method, planned."""

    method: str
    exact: bool
    note: str
    plan: Plan

    def fit(self, settings: Settings, info: dict[str, Any]) -> LatticeFit:
        notes = [*info.get("notes", ()), self.note]
        info = info | {"method": self.method, "exact": self.exact, "notes": notes}
        return LatticeFit._sample(*self.plan, settings, info)


def recursion_route(strips: Strips, planned: Plan) -> Route:
    if strips.exact:
        note = "Exact: the normalising constant comes from the forward recursion."
        return Route("recursion", True, note, planned)
    note = (
        "Approximate: the normalising constant comes from reduced dependence, on strips of "
        f"{strips.width} sites."
    )
    return Route("reduced", False, note, planned)


def choose_strips(
    field: Field, method: str, width: Any, evaluations: int, instead: str
) -> Strips | None:
    """The recursions that `method` calls for, if any, given how often they will be run."""
    if width is not None and method != "reduced":
        raise InputError('width is for method="reduced".')
    affordable = AFFORDABLE_WORK / evaluations
    if method == "reduced":
        strips, instead = Strips.reduced(field, width, 4 * affordable), "Give a smaller width."
    else:
        strips = Strips.of(field)
        if method != "recursion" and (method != "auto" or strips.cost > affordable):
            return None
    strips.require_affordable(min(200 * affordable, 5e9), instead)
    return strips
