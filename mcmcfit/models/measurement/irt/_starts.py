"""Orienting an item response model by its constraints, and starting its chains."""

from dataclasses import dataclass, replace

import numpy as np

from mcmcfit._engine.settings import Settings
from mcmcfit._errors import InputError, listed
from mcmcfit._inputs.constraints import Constraints
from mcmcfit._inputs.votes import texts
from mcmcfit._types import Array, Generator, State
from mcmcfit.models.measurement._identification import Identification, identify
from mcmcfit.models.measurement.irt._guess import Decomposition
from mcmcfit.models.measurement.irt._model import Model

_OVERDISPERSION = 1.5


@dataclass(frozen=True)
class Tables:
    theta: Array
    items: Array  # rows of (alpha, betas)

    def turned(self, turn: Array) -> "Tables":
        items = np.column_stack([self.items[:, 0], self.items[:, 1:] @ turn])
        return Tables(self.theta @ turn, items)


@dataclass(frozen=True)
class Guess:
    """A start, oriented as the draws are reported, and the rough sds about it."""

    centre: Tables
    scales: Tables
    identification: Identification
    well_linked: bool

    @property
    def axes(self) -> Array:
        """The gauge's. They sum to zero, so that a shift keeps it, even if the guess lacks rank."""
        theta = np.random.default_rng(0).normal(self.centre.theta, 1e-4)
        return self.identification.axes(theta - theta.mean(0))


def oriented_guess(model: Model) -> Guess:
    layout, prior = model.layout, model.item_prior
    table = Decomposition(model.votes.signs)
    theta = table.ideal_points(model.dimensions)[layout.subjects]
    if layout.signs is not model.votes.signs:
        table = Decomposition(layout.signs)
    if model.by_items:
        identification = identify(
            "item_constraints",
            model.items[:, 1:],
            table.items(theta)[:, 1:],
            texts(model.votes.items),
            mean=prior.mean[:, 1:],
            precision=prior.precision[:, 1:],
            word="dimension",
        )
    else:
        identification = _identify_by_subjects(model, theta)
    theta = _through_fixed(theta @ identification.turn, model.theta)
    items = table.items(theta)
    by_theta, by_item = table.information(theta, items)
    scales = Tables(
        (by_theta + np.reshape(model.subject_prior.precision, (-1, 1))) ** -0.5,
        (by_item + prior.precision) ** -0.5,
    )
    return Guess(Tables(theta, items), scales, identification, table.well_linked())


def _identify_by_subjects(model: Model, theta: Array) -> Identification:
    # Either side will do for a lopsided prior: the kernel's reflections find the likelier.
    lopsided = model.item_prior.lopsided or np.any(model.subject_prior.mean)
    names = texts(model.votes.subjects[model.layout.subjects])
    identification = identify(
        "theta_constraints", model.theta, theta, names, mean=lopsided * theta, word="scale"
    )
    if not lopsided or model.theta.signs.any() or model.theta.fixed.any():
        return identification
    note = (
        "Only the prior tells theta from its mirror image, so the draws are not reflected. If they "
        "visit both, choose one with theta_constraints."
    )
    return replace(identification, notes=[note])


def contradictions(model: Model, guess: Guess) -> list[str]:
    """A note on the sign constraints that the votes plainly oppose."""
    signs = model.flat(model.theta.signs, model.items.signs)
    centre = model.flat(guess.centre.theta, guess.centre.items)
    sds = abs(model.flat(guess.scales.theta, guess.scales.items))
    opposed = np.flatnonzero(signs * centre < -0.5 - 2 * sds)
    if model.theta.fixed.any() or np.any(model.subject_prior.mean) or not len(opposed):
        return []  # fixed values and prior means move zero away from where the guess has it
    names = model.names()
    return [
        f"The votes oppose the sign constraint on {listed((names[j] for j in opposed), 3)}, given "
        "the others. It holds, but distorts the fit; check it."
    ]


def _through_fixed(theta: Array, constraints: Constraints) -> Array:
    """The guess, shifted and scaled to pass near the fixed ideal points."""
    guessed, wanted = theta[constraints.fixed], constraints.values[constraints.fixed]
    if len(np.unique(wanted)) < 2 or guessed.std() < 0.2:
        return theta
    slope = np.copysign(wanted.std() / guessed.std(), np.cov(guessed, wanted)[0, 1])
    return wanted.mean() + slope * (theta - guessed.mean())


def unfolded(model: Model, guess: Guess) -> Model:
    """Without the signs that a reflection of each draw will meet, which the sampler can ignore."""
    theta, items = (replace(c, signs=c.signs.copy()) for c in (model.theta, model.items))
    (items[:, 1:] if model.by_items else theta).signs[:] = guess.identification.signs
    return replace(model, theta=theta, items=items)


def starting_states(
    model: Model, names: list[str], guess: Guess, settings: Settings
) -> list[State]:
    kept, axes = unfolded(model, guess), guess.axes
    states, centre = [], guess.centre
    for given in settings.starts(names):
        theta, items, further = np.split(given, np.cumsum([centre.theta.size, centre.items.size]))
        chosen = Tables(theta.reshape(centre.theta.shape), items.reshape(centre.items.shape))
        broken = model.flat(
            model.theta.broken_by(chosen.theta), model.items.broken_by(chosen.items)
        )
        if broken.any():
            culprits = listed(names[j] for j in np.flatnonzero(broken))
            raise InputError(f"start breaks the constraint on {culprits}. Change or omit it.")
        start = _completed(chosen, guess, settings.rng)
        if guess.identification.zeros.any():
            start = start.turned(guess.identification.turn_into(start.theta, axes))
        theta, items = kept.theta.impose(start.theta), kept.items.impose(start.items)
        position = model.flat(theta * ~kept.theta.fixed, items * ~kept.items.fixed)
        states.append({"position": position} | model.subject_prior.start(theta[:, 0], further))
    return states


def _completed(chosen: Tables, guess: Guess, rng: Generator) -> Tables:
    """The user's values, and for the rest a point near the guess or near its mirror image."""
    agreement = np.nansum(chosen.theta * guess.centre.theta, 0)
    agreement += np.nansum(chosen.items * guess.centre.items, 0)[1:]
    near = guess.centre.turned(np.diag(np.where(agreement < 0, -1, 1)))

    def fill(given: Array, centre: Array, scales: Array) -> Array:
        return np.where(np.isnan(given), rng.normal(centre, _OVERDISPERSION * scales), given)

    return Tables(
        fill(chosen.theta, near.theta, guess.scales.theta),
        fill(chosen.items, near.items, guess.scales.items),
    )
