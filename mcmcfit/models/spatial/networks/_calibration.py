"""Where an ERGM's posterior lies and how its chain mixes there, or that it is degenerate."""

from dataclasses import dataclass

import numpy as np

from mcmcfit._engine.modes import Mode
from mcmcfit._errors import InputError, listed
from mcmcfit._inputs.priors import Prior
from mcmcfit._types import Array, Generator
from mcmcfit.generic._matching import Match, match_moments, normal_near, pilot_size
from mcmcfit.models.spatial._pilots import CAREFUL, Survey, Walker, covering_length, steer, survey
from mcmcfit.models.spatial.networks._model import MOST_STEPS, GraphModel

MOST_SLOWDOWN = 200  # against independent ties, beyond which a chain is said not to mix
MOST_SEARCH_STEPS = 2e7
CORRECTIONS = 4
PROBES = 4
RAN_AWAY = "its simulated graphs run away from the observed one, or swing between extremes"
UNLIKE = "no coefficients were found whose graphs resemble the observed one"


@dataclass(frozen=True)
class Calibration:
    """Pilot runs of a model. `guess` is the pseudolikelihood's normal approximation."""

    model: GraphModel
    prior: Prior
    guess: Mode
    rng: Generator

    def locate(self) -> tuple[list[Walker], Survey, Match]:
        """Chains in equilibrium near the mode, and what they showed there."""
        model, root, symptom = self.model, self.guess.root, RAN_AWAY
        for search in (self._steer, self._climb):
            walker = model.walker(self.rng)
            theta = search(walker)
            walkers = walker.clones()
            # A search is too short for the chain to settle, so Newton's method has the last word.
            for _ in range(CORRECTIONS):
                if theta is None or model.collapses(theta) or not self._allowed(theta):
                    break
                pilot = survey(walkers, theta, model.first_interval, self._most_time)
                if pilot is None:
                    break
                match = normal_near(theta, model.observed() - pilot.draws, self.prior, root)
                if np.linalg.norm(match.pull) < 1.5 + 0.3 * len(theta) ** 0.5:
                    return walkers, pilot, match
                theta, symptom = theta + match.root @ match.pull, UNLIKE
        raise degenerate(model, symptom)

    def for_exchange(self, walkers: list[Walker], pilot: Survey, near: Match) -> tuple[Match, int]:
        """The mode more exactly, and a length of chain that serves there and out in the tails."""
        model, most = self.model, self._most_time
        match = self._match(walkers[0], int(pilot.time) + 1, near.theta, near.root, 15) or near
        at_mode = survey(walkers, match.theta, model.first_interval, most, CAREFUL)
        if at_mode is None or np.linalg.norm(match.pull) > 1.5:
            raise degenerate(model, UNLIKE if at_mode else RAN_AWAY)
        directions = self.rng.standard_normal((PROBES // 2, len(match.theta)))
        directions *= 2 / np.linalg.norm(directions, axis=1, keepdims=True)
        in_tails = [
            survey(walkers[0].clones(), theta, model.first_interval, 3 * at_mode.time)
            for theta in match.theta + np.vstack([directions, -directions]) @ match.root.T
        ]
        return match, min(covering_length(at_mode, in_tails), MOST_STEPS)

    @property
    def _most_time(self) -> float:
        return min(MOST_SLOWDOWN * self.model.first_interval, MOST_STEPS)

    def _steer(self, walker: Walker) -> Array | None:
        model = self.model
        return steer(walker, model.first_interval, model.observed(), self.prior, self.guess)

    def _climb(self, walker: Walker) -> Array | None:
        """Newton's method from independent ties. It keeps to any prior, and stops at a cliff."""
        model, theta = self.model, np.zeros(len(self.model.names))
        if "edges" in model.names:
            ties = len(model.graph.ties)
            theta[model.names.index("edges")] = np.log(
                (ties + 0.5) / (model.graph.dyads - ties + 0.5)
            )
        if not self._allowed(theta):
            theta = self.guess.point
        rounds = np.clip(MOST_SEARCH_STEPS / model.first_interval / pilot_size(len(theta)), 0, 40)
        if self.prior.marginals or self.prior.function:
            rounds = 40
        match = self._match(walker, model.first_interval, theta, self.guess.root, int(rounds))
        return match.theta if match and np.linalg.norm(match.pull) < 5 else None

    def _match(
        self, walker: Walker, steps: int, theta: Array, root: Array, rounds: int
    ) -> Match | None:
        start, count = walker.snapshot(), pilot_size(len(theta))

        def sample(at: Array) -> Array | None:
            draws = None if self.model.collapses(at) else walker.trace(at, steps, count)
            walker.restore(start)
            return None if draws is None else draws[count // 4 :]

        return match_moments(sample, self.model.observed(), self.prior, theta, root, rounds)

    def _allowed(self, theta: Array) -> bool:
        return bool(self.prior.density.build().log_density(theta)[0] > -np.inf)


def degenerate(model: GraphModel, symptom: str) -> InputError:
    unbounded = [name for name in model.names if name == "triangle" or name[1:5] == "star"]
    mend = (
        "Lower the decay of its geometric terms, add one for the degrees, such as gwdegree(0.5), "
        "or explain more of the ties by attributes."
    )
    if unbounded:
        mend = (
            f"The likely cause is {listed(unbounded)}: use gwesp(0.25) in place of triangles, and "
            "gwdegree(0.5) in place of stars."
        )
    return InputError(f"The model is degenerate for this graph: {symptom}. {mend}")
