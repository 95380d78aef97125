"""Exponential random graphs at known coefficients: their statistics, and draws.

`graph`, `nodes`, `covariates` and `directed` are as in `ergm`.
"""

from typing import Any

import numpy as np
import pandas as pd

from mcmcfit._engine.settings import Settings, whole_number
from mcmcfit._errors import InputError, choice
from mcmcfit._inputs.arguments import per_name
from mcmcfit._inputs.priors import ByName
from mcmcfit.models.spatial._pilots import CAREFUL, ROUGH, Walker, survey
from mcmcfit.models.spatial.networks._model import MOST_STEPS, GraphModel, current_ties

__all__ = ["simulate", "statistics"]

MOST_TIES = 200_000
MOST_PASSES = 50  # of the pairs, in a relaxation time, before a chain is said not to mix


def statistics(
    formula: str, graph: Any, *, nodes: Any = None, covariates: Any = None, directed: Any = None
) -> pd.Series:
    """The graph's value of each of the formula's statistics."""
    model = GraphModel.read(formula, graph, nodes, covariates, directed)
    return pd.Series(model.observed(), model.names)


def simulate(
    formula: str,
    graph: Any,
    coefficients: ByName,
    *,
    draws: int = 1,
    output: str = "ties",
    steps: int | None = None,
    nodes: Any = None,
    covariates: Any = None,
    directed: Any = None,
    seed: Any = None,
) -> Any:
    """Graphs on the nodes of `graph`, from a Markov chain that starts there.

    `output="ties"` gives a list of frames of (source, target), and "statistics" one frame with a
    row for each draw. `steps` is the number of proposals before each draw; by default a pilot run
    measures how many make the draws as good as independent.
    """
    model = GraphModel.read(formula, graph, nodes, covariates, directed)
    theta, rng = per_name("coefficients", coefficients, model.names), Settings(seed=seed).rng
    output, count = (
        choice("output", output, ("ties", "statistics")),
        whole_number("draws", draws, 1),
    )
    model = model.suited_to(theta, np.zeros((len(theta), 1)))
    state = model.state(MOST_TIES)
    room = len(state["ties"]) - 1 if model.graph.dyads > len(state["ties"]) else np.inf
    walker = Walker(model.simulator, state, rng, lambda now: now["tie_count"][0] >= room)
    if steps is None:
        most = min(MOST_PASSES * model.graph.dyads, MOST_STEPS)
        pilot = survey(
            [walker], theta, model.first_interval, most, CAREFUL if count > 50 else ROUGH
        )
        if pilot is None:
            raise InputError(
                "The model is degenerate at these coefficients: its graphs run away towards the "
                "complete one, or do not mix. Lower the coefficients of stars and triangles, or "
                "give steps= to see the chain as it is."
            )
        steps = pilot.length
    if whole_number("steps", steps, 1) > 10 * MOST_STEPS:
        raise InputError(f"steps must be at most {10 * MOST_STEPS:,}; ask for more draws instead.")
    results: list[Any] = []
    for _ in range(count):
        row = walker.step(theta, int(steps))
        if walker.lost:
            raise InputError(
                f"A simulated graph passed the limit of {len(state['ties']):,} ties. The model is "
                "degenerate at these coefficients, or too dense to simulate."
            )
        results.append(model.tie_frame(current_ties(state)) if output == "ties" else row)
    return results if output == "ties" else pd.DataFrame(np.array(results), columns=model.names)
