"""The normal model that stands in for counts, and the rows as `GroupedCounts` reads them."""

import functools
from dataclasses import dataclass

import numpy as np

from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.grouped import Grouped
from mcmcfit._kernels.grouped_counts import GroupedCounts
from mcmcfit._kernels.kernel import aligned_zeros
from mcmcfit._types import Array
from mcmcfit.models.hierarchical._families import GroupedCountFamily
from mcmcfit.models.hierarchical._groups import Groups
from mcmcfit.models.hierarchical._normal_model import (
    BLURRED_SHARE,
    MOST_ROUNDS,
    Conditional,
    NormalModel,
    better_variance,
    in_lanes,
    settled,
)

LANES = 16  # floats in the widest vector
PANEL_ROWS = 512
# Above this total information, float32's error in eta is a fair part of a posterior sd.
MOST_FLOAT_INFORMATION = 1e7


@dataclass(frozen=True)
class Counts:
    """Rows in order of their groups, with `x` as (coordinate, row)."""

    x: Array
    offset: Array
    totals: Array
    sizes: Array
    signs: Array  # the family's, or NaN for a row that does not count

    def extreme(self, groups: Groups) -> Array:
        """Whether each group's rows all pull its intercept the same way without end."""
        return (groups.sums(1 * (self.signs <= 0)) == 0) | (groups.sums(1 * (self.signs >= 0)) == 0)

    def lone(self, groups: Groups) -> Array:
        """Whether each group is one row, of size 1 and at an extreme."""
        whole = (self.sizes == 1) & (self.signs != 0)
        return groups.sums(np.where(whole, 1, 2 * (self.sizes > 0))) == 1


@dataclass(frozen=True)
class Linearised:
    """Each row as a normal `response` of that `precision`, to which any `dispersion` is added."""

    response: Array
    precision: Array
    dispersion: float

    @property
    def weights(self) -> Array:
        return self.precision / (1 + self.precision * self.dispersion)


@dataclass(frozen=True)
class Working:
    """The `normal` model of all the groups, and the exact `likelihood` on its coordinates.

    A point of that has the effects of the groups that are `held`.
    """

    normal: Blueprint[Grouped]
    likelihood: Blueprint[GroupedCounts]
    held: Array


def working_model(
    family: GroupedCountFamily, model: NormalModel, groups: Groups, counts: Counts
) -> Working:
    blurred = family.overdispersed and family.logistic and bool(counts.sizes.max() == 1)
    rows, rough = _reweighted(family, model, groups, counts, blurred)
    weights, extreme = rows.weights, counts.extreme(groups) | blurred
    # The error's share of each row's variance tells this much about the log of its sd.
    information = 2 * ((weights * rows.dispersion) ** 2).sum() + 0.5 * family.overdispersed
    normal = functools.partial(
        rough.likelihood,
        information,
        (rows.dispersion or 1) if family.overdispersed else None,
        known=True,
        drift=float(np.average(extreme, weights=groups.sums(weights))) * family.logistic,
        blurred=blurred,
    )
    offset, x = counts.offset + rough.mean @ counts.x, rough.axes[0].T @ counts.x
    columns = [offset, counts.totals, counts.sizes, *groups.z, *x]
    held = ~(counts.lone(groups) & family.logistic & (not family.overdispersed))
    packed = groups.spread(held)
    lone = np.array([column[~packed & (counts.sizes > 0)] for column in columns])
    if rows.dispersion:
        columns += [rows.precision, rows.response]
    panels, owners = pack(groups.sizes[held], columns, packed, flat=bool(rows.dispersion))
    rotated = groups.reduce(counts.x[:0], rows.response, weights).between[..., -1]
    likelihood = Blueprint(
        GroupedCounts,
        working=normal(held=held),
        extremes=in_lanes(np.column_stack([rotated, extreme])[held]),
        panels=panels,
        owners=owners,
        lone=lone,
        logistic=family.logistic,
        precise=bool(rows.precision.sum() > MOST_FLOAT_INFORMATION),
    )
    return Working(normal(), likelihood, held)


def _reweighted(
    family: GroupedCountFamily, model: NormalModel, groups: Groups, counts: Counts, blurred: bool
) -> tuple[Linearised, Conditional]:
    """Reweighted least squares, with each row's weight averaged over the doubt about its eta.

    If the rows are `blurred`, an error of variance 1 only scales eta. Only the sampler's speed
    depends on where this stops.
    """
    eta, doubt = family.guess(counts.totals, counts.sizes), np.zeros(len(counts.offset))
    variances = np.full(len(groups.z), 0.1)
    dispersion = 0.3 if family.overdispersed and not blurred else 0.0
    scale = (1 - BLURRED_SHARE * blurred) ** -0.5
    observed = counts.totals / np.maximum(counts.sizes, 1e-300)
    for _ in range(MOST_ROUNDS):
        means, slopes = family.expected(eta / scale, doubt / scale**2)
        step = ((observed - means) / slopes).clip(-1e6, 1e6)
        rows = Linearised(eta + scale * step, counts.sizes * slopes / scale**2, dispersion)
        reduced = groups.reduce(counts.x, rows.response - counts.offset, rows.weights)
        rough = Conditional(model, reduced, variances, 1.0)
        fitted, unsure = _predicted(rough, groups, counts)
        variances = rough.better_variances()
        if dispersion:
            share = rows.weights * dispersion
            errors = share * (rows.response - fitted)
            squares, freedom = errors @ errors / dispersion, share @ (1 - rows.weights * unsure)
            fitted, unsure = fitted + errors, (1 - share) * ((1 - share) * unsure + dispersion)
            dispersion = better_variance(model.prior, dispersion, squares, float(freedom))
        change = fitted - eta
        eta, doubt = eta + change.clip(-1.5, 1.5), (doubt + unsure) / 2
        old = np.append(rough.variances, rows.dispersion or 1)
        if settled(old, np.append(variances, dispersion or 1)) and abs(change).max() < 0.1:
            break
    return rows, rough


def _predicted(rough: Conditional, groups: Groups, counts: Counts) -> tuple[Array, Array]:
    """Each row's eta, and the variance that it owes to its group's effects."""

    def by_row(values: Array) -> Array:
        return (groups.z * groups.spread(values)).sum(0)

    covariances = zip(groups.z, rough.effect_covariances.T, strict=True)
    doubt = np.sum([z * by_row(row) for z, row in covariances], axis=0)
    return counts.offset + rough.mean @ counts.x + by_row(rough.effects.T), doubt.clip(0)


def pack(sizes: Array, columns: list[Array], kept: Array, flat: bool) -> tuple[Array, Array]:
    """Cut the `kept` rows' groups into lanes of one depth, so that loops need no lookups."""
    if not len(sizes):
        return np.zeros((len(columns), 0, 1, LANES)), np.zeros(0, np.intc)
    depths = np.arange(1, 2 if flat else 33)
    lengths, tally = np.unique(sizes, return_counts=True)
    needed = -(-(tally @ -(-lengths[:, None] // depths)) // LANES)
    # Finding a lane's effects costs about as much as three rows.
    depth = int(depths[np.argmin(needed * (depths + 3))])
    lanes = -(-sizes // depth)
    count = -(-needed[depth - 1] // (PANEL_ROWS // (depth * LANES)))
    breadth = -(-needed[depth - 1] // count) * LANES
    owners = np.zeros(count * breadth, np.intc)
    owners[: lanes.sum()] = np.repeat(np.arange(len(sizes)), lanes)
    gaps = depth * lanes - sizes
    places = np.arange(sizes.sum()) + np.repeat(gaps.cumsum() - gaps, sizes)
    spaced = np.zeros(len(owners) * depth)
    panels = aligned_zeros(len(columns) * len(spaced)).reshape(-1, count, depth, breadth)
    for j, column in enumerate(columns):
        spaced[places] = column[kept]
        panels[j] = spaced.reshape(count, breadth, depth).mT
    return panels, owners
