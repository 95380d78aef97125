"""From tables of parameters, the user's among them, to points that the sampler may start at."""

import numpy as np

from mcmcfit._errors import InputError, listed
from mcmcfit._inputs.constraints import Constraints
from mcmcfit._types import Array
from mcmcfit.models.measurement.factors._model import FactorModel, turned
from mcmcfit.models.measurement.factors._prior import FARTHEST


def admissible(model: FactorModel, table: Array, logs: Array) -> Array:
    """The sampler's coordinates for a table made to meet the constraints."""
    prior = model.prior
    zero = prior.shift / prior.units  # sign constraints are about the user's zero
    shifted = Constraints(prior.constraints.values + zero, prior.constraints.signs)
    table = shifted.impose(table + zero) - zero
    table, logs = model.rescaled(table, logs, 1 / model.extents(table, logs))
    return model.coordinates(turned(table, model.into_gauge(table)), model.coded(logs))


def start_at(model: FactorModel, point: Array, given: Array) -> Array:
    """An admissible point with the user's values put in."""
    cells, back = model.cells, model.into_gauge(model.scaled_guess).T
    values = np.zeros(len(model.owners))
    values[model.free] = point
    table = values[:cells].reshape(model.held.shape)
    logs = model.logs(values[cells:])
    units = np.exp(-logs[: len(table)] / 2)
    table[:], values[cells:] = model.rescaled(turned(table, back), logs, units)
    if not np.isnan(given).all():
        _put(model, values, given)
    return admissible(model, table, values[cells:])


def _put(model: FactorModel, values: Array, given: Array) -> None:
    cells, names = model.cells, np.array(model.names)
    wanted = np.full(len(values), np.nan)
    wanted[model.shown] = given
    wrong = np.zeros(len(values), bool)
    wrong[:cells] = model.prior.given.broken_by(wanted[:cells].reshape(model.held.shape)).ravel()
    wanted[model.shown] = (given - model.shift) / np.where(model.scale, model.scale, 1)
    wrong |= abs(wanted) > FARTHEST
    values[:cells] = np.where(np.isnan(wanted[:cells]), values[:cells], wanted[:cells])
    positive = model.shown[model.shown >= cells]
    for owner in np.unique(model.owners[positive]):
        last, places = 0.0, positive[model.owners[positive] == owner]
        for place in places:  # a variance, or a first free cutpoint, must be above 0
            if wanted[place] > last:
                values[place] = np.log(wanted[place] - last)
            wrong[place] |= wanted[place] <= last
            room = np.fmin.reduce(wanted[places[places > place]], initial=np.inf) - last
            if np.isnan(wanted[place]) and room > 0:
                values[place] = min(values[place], np.log(room / 2))
            last += np.exp(values[place])
    if wrong.any():
        raise InputError(
            f"start for {listed(names[wrong[model.shown]])} is impossible. Loadings must meet "
            "lambda_constraints, variances be positive, cutpoints rise from above 0, and all be "
            "on the scale of the data."
        )
