"""What the regressions for counts share."""

import numpy as np

from mcmcfit._errors import InputError
from mcmcfit._inputs import responses
from mcmcfit._inputs.design import Design, Rows
from mcmcfit._inputs.priors import Normal, Prior, weak_normal
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.panels import Panels
from mcmcfit._types import Array
from mcmcfit.models.regression._coordinates import Coordinates, standardise, triangle
from mcmcfit.models.regression._panels import pack
from mcmcfit.models.regression._separation import require_overlap

# No exposures differ by a factor of e to this power.
WIDEST_OFFSET = 50


def read_counts(design: Design) -> Array:
    """The response, once the offset is seen not to be an exposure that lacks its log."""
    y, x, offset = responses.counts(design.response), design.rows.x, design.rows.offset
    # The terms may take up an offset of any size.
    if (
        offset.min() >= 0
        and np.ptp(offset) > WIDEST_OFFSET
        and np.ptp(offset - x @ np.linalg.lstsq(x, offset, rcond=None)[0]) > WIDEST_OFFSET
    ):
        raise InputError(
            f"The offset runs from {offset.min():g} to {offset.max():g}, but it is added to the "
            "log of the mean. If it is an exposure, take its log, as in offset(log(exposure))."
        )
    return y


def _mean_count(rows: Rows, y: Array) -> float:
    return (rows.weights @ y + 0.5) / rows.weights.sum()


def weak_for_counts(rows: Rows, y: Array) -> Normal:
    level = np.log(_mean_count(rows, y)) - np.average(rows.offset, weights=rows.weights)
    return weak_normal(rows.x, rows.weights, level=level)


def lay_out(rows: Rows, y: Array, prior: Prior) -> tuple[Coordinates, Blueprint[Panels]]:
    working = np.log(y + min(_mean_count(rows, y), 0.5)) - rows.offset
    place = standardise(triangle(rows.x, working, rows.weights), rows.weights.sum(), prior)
    offset = rows.x @ place.shift + rows.offset
    return place, pack(rows.x, place.basis, offset, rows.weights, response=y)


def require_some_counts(rows: Rows, y: Array, place: Coordinates, prior: Prior) -> None:
    signs = np.where(rows.weights > 0, -1.0 * (y == 0), np.nan)
    require_overlap(rows.x, signs, place.basis, prior, "pick out rows whose counts are all 0")
