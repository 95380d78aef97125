"""A rough fit of the normal model, which gives the sampler its coordinates."""

import functools
from dataclasses import dataclass

import numpy as np

from mcmcfit._inputs.priors import Prior
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.grouped import Grouped
from mcmcfit._types import Array
from mcmcfit.models.hierarchical._groups import Reduced
from mcmcfit.models.hierarchical._priors import HALF_T_DF, CovariancePrior
from mcmcfit.models.regression._coordinates import Coordinates, triangle
from mcmcfit.models.regression._edges import has_edges

MOST_ROUNDS = 30
SETTLED = 0.05  # a change in a log variance
MOST_LANES = 128
# What a row's error of variance 1 is of that and a logistic error, as `GroupScales` reckons them.
BLURRED_SHARE = 1 / (1 + 0.5 * 2.5**2)


@dataclass(frozen=True)
class NormalModel:
    """The priors, and the coordinates `place` on which the design is given."""

    prior: Prior
    covariance: CovariancePrior
    place: Coordinates

    @property
    def bounded(self) -> bool:
        """Whether the prior cuts some coefficient's range."""
        own = (marginal for name, marginal in self.prior.marginals.items() if name != "sigma2")
        bounds = [(marginal.lower, marginal.upper) for marginal in own]
        return bool(np.isfinite(bounds).any()) or has_edges(self.prior)

    @property
    def spring(self) -> Array:
        """The prior as rows of [design, response], with a faint one for every coordinate."""
        root, centre = self.prior.spring
        own = np.column_stack([root @ self.place.basis, centre - root @ self.place.shift])
        return np.vstack([own, 1e-4 * np.eye(root.shape[1], root.shape[1] + 1)])


class Conditional:
    """The normal posterior of coefficients and effects, given uncorrelated `variances`."""

    def __init__(self, model: NormalModel, data: Reduced, variances: Array, noise: float) -> None:
        """`noise` is the rows' variance."""
        self.model, self.data, self.variances, self.noise = model, data, variances, noise
        terms, self.spring = len(variances), model.spring
        rows = data.between / np.sqrt(noise)
        rows[..., :terms] *= np.sqrt(variances)
        m = rows[..., :terms]
        self.whitener = np.linalg.inv(np.linalg.cholesky(np.eye(terms) + m @ m.mT))
        rows = self.whitener @ rows
        self.m, rest = rows[..., :terms], rows[..., terms:]
        stack = np.vstack(
            [rest.reshape(-1, rest.shape[2]), data.within / np.sqrt(noise), self.spring]
        )
        upper = triangle(stack[:, :-1], stack[:, -1], np.ones(len(stack)))[:-1]
        self.root = np.linalg.inv(upper[:, :-1])
        self.mean = self.root @ upper[:, -1]
        self.errors = rest @ np.append(-self.mean, 1)
        # Each group's effects over their prior sds, and how the coefficients bear on them.
        self.scores = (self.errors[:, None] @ self.m)[:, 0]
        self.leverages = self.m.mT @ rest[..., :-1] @ self.root
        self.freedom = (self.m**2).sum((0, 1)) - (self.leverages**2).sum((0, 2))

    @property
    def effects(self) -> Array:
        return self.scores * np.sqrt(self.variances)

    @property
    def effect_covariances(self) -> Array:
        sds = np.sqrt(self.variances)
        return (np.eye(len(sds)) - self.m.mT @ self.m) * np.outer(sds, sds)

    def better_variances(self) -> Array:
        """A fixed-point step towards the mode of their logs (MacKay 1992)."""
        prior, variances = self.model.covariance, self.variances
        gain, loss = np.ones(len(variances)), (HALF_T_DF + 1) / (1 + HALF_T_DF / variances)
        if prior.scale is not None:
            gain, loss[:] = np.diag(prior.scale) / variances, prior.df - len(variances) + 1
        factor = ((self.scores**2).sum(0) + gain) / (self.freedom.clip(0) + loss)
        return variances * factor.clip(0.01, 10)

    def better_noise(self, count: float) -> float:
        """Likewise for the variance of `count` rows."""
        within = self.data.within @ np.append(-self.mean, 1)
        squares = within @ within / self.noise + ((self.errors[:, None] @ self.whitener) ** 2).sum()
        coefficients = len(self.mean) - ((self.spring[:, :-1] @ self.root) ** 2).sum()
        freedom = count - self.freedom.sum() - coefficients
        return better_variance(self.model.prior, self.noise, squares, freedom)

    def likelihood(
        self,
        count: float,
        dispersion: float | None = None,
        *,
        known: bool = False,
        drift: float = 0,
        blurred: bool = False,
        held: Array | slice = slice(None),
    ) -> Blueprint[Grouped]:
        """On coordinates centred here. `dispersion` is any further variance when `known`.

        The coefficients are expected to grow by a share `drift` of the latent sd's growth.
        `blurred` is as in `GroupScales`, and only the groups `held` are included.
        """
        place, prior, terms = self.model.place, self.model.covariance, len(self.variances)
        basis, shares = self.axes
        further = [v for v in [dispersion if known else self.noise] if v is not None]
        # The rows' part stays constant if their variance is known.
        shares = np.pad(shares, ((0, 0), (0, len(further))))
        if self.model.bounded:  # its walls must stay straight
            shares[:, :2], shares[:, 2:] = (0, 1), 0
        elif not known:
            shares[:, [1, -1]] = shares[:, [-1, 1]]
        elif blurred:
            shares[:, [1, -1]] = shares[:, 1:2] * [1 - BLURRED_SHARE, BLURRED_SHARE]
        change = np.block([[basis, -self.mean[:, None]], [0 * self.mean, 1]])
        between = np.concatenate(
            [self.data.between[..., :terms], self.data.between[..., terms:] @ change], axis=2
        )
        origin = [np.log(self.variances), np.zeros(terms * (terms - 1) // 2), np.log(further)]
        shift = place.shift + place.basis @ self.mean
        drifting = shift * (0 if self.model.bounded else drift)
        return Blueprint(
            Grouped,
            shift=shift,
            basis=place.basis @ basis,
            origin=np.concatenate(origin) / 2,
            shares=shares,
            effect_basis=prior.effect_basis,
            df=prior.df,
            scale=prior.scale,
            groups=in_lanes(between[held]),
            within=self.data.within @ change,
            count=count,
            known=known,
            drift=np.linalg.solve(place.basis @ basis, drifting),
            blurred=blurred,
            tie=None if known else self._tie(count),
        )

    def _tie(self, count: float) -> tuple[int, float, float] | None:
        """For `Grouped`, if the groups are too small to tell the intercept from the error."""
        own = self.model.prior.marginals["sigma2"]
        within, intercept = max(self.data.spare / count, 0), self.model.covariance.intercept
        if within > 0.5 or intercept is None or own.lower > 0 or own.upper < np.inf:
            return None
        size = (self.data.between[..., intercept] ** 2).sum() / (count * (1 - within))
        return intercept, float(size * self.variances[intercept] / self.noise), within

    @functools.cached_property
    def axes(self) -> tuple[Array, Array]:
        """Axes that each owe their uncertainty to few sources, and `Grouped`'s `shares` on them."""
        sources = [self.spring[:, :-1] @ self.root, *self.leverages.transpose(1, 0, 2)]
        parts = np.array([source.T @ source for source in sources])
        rotation = np.linalg.eigh(np.tensordot(np.arange(len(parts)) * 2 - 1, parts, 1))[1]
        owed = (parts @ rotation * rotation).sum(1)
        held = owed[0].clip(0, 1 - 1e-9)
        due = (owed[1:] / (1 - held)).clip(0, 1)
        return self.root @ rotation, np.vstack([held, (1 - due.sum(0)).clip(1e-9), due]).T


def in_lanes(values: Array) -> Array:
    """(group, ...) as (block, ..., lane), filled out with zeros."""
    count = max(len(values), 1)
    lanes = -(-count // (8 * -(-count // MOST_LANES))) * 8
    filled = np.zeros((-(-len(values) // lanes) * lanes, *values.shape[1:]))
    filled[: len(values)] = values
    return np.moveaxis(filled.reshape(-1, lanes, *values.shape[1:]), 1, -1).copy()


def better_variance(prior: Prior, variance: float, squares: float, freedom: float) -> float:
    """A fixed-point step for sigma2, from `squares` in its units on `freedom` degrees."""
    own = prior.marginals["sigma2"]
    gain, loss = 1.0, 0.5
    if own.family == "inverse gamma":
        gain, loss = 2 * own.second_shape * own.scale / variance, 2 * own.shape
    elif own.family == "beta prime":
        gain, loss = 2 * own.shape, 2 * (own.shape + own.second_shape) / (1 + own.scale / variance)
    factor = np.clip((squares + gain) / max(freedom + loss, 1e-3), 0.01, 10)
    return float(np.clip(variance * factor, own.lower, own.upper))


def settled(old: Array, new: Array) -> bool:
    return bool(abs(np.log(new / old)).max() < SETTLED)
