"""Linear regression with Student t errors."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
import scipy

from mcmcfit._engine.machine import one_blas_thread
from mcmcfit._engine.settings import Options, Settings
from mcmcfit._errors import InputError
from mcmcfit._inputs import responses
from mcmcfit._inputs.arguments import number
from mcmcfit._inputs.design import Rows, build_design
from mcmcfit._inputs.marginals import Marginal, variance_prior
from mcmcfit._inputs.priors import ByName, Prior, PriorChoice
from mcmcfit._kernels import special
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.posterior import Posterior
from mcmcfit._kernels.tregress import Student
from mcmcfit._types import Array, Generator
from mcmcfit.models.regression._coordinates import Coordinates, least_error, standardise, triangle
from mcmcfit.models.regression._fitting import fit, plan
from mcmcfit.models.regression._normal import LeastSquares, prior_with_variance, require_variance
from mcmcfit.models.regression._panels import pack
from mcmcfit.models.regression._several_modes import find_modes, plan_jumps
from mcmcfit.models.regression._student_modes import Search, determined
from mcmcfit.results.family import Family
from mcmcfit.results.regression import RegressionFit

# Juarez and Steel's (2010) prior, moved up by 1: nearer 0, a few tied rows make sigma2 collapse.
DF_PRIOR = Marginal(
    "1 + gamma(shape 2, scale 10)", "gamma", 1, 10, 2, lower=1, log_constant=-math.log(10)
)


@dataclass(frozen=True)
class StudentFamily(Family):
    """`df` is None if it is the last parameter. What is predicted as the mean is the centre."""

    df: float | None

    def _scale_and_df(self, parameters: Array, rows: Rows) -> tuple[Array, Array | float]:
        return np.sqrt(parameters[:, rows.x.shape[1], None]), self.df or parameters[:, -1:]

    def continuous(self, rows: Rows) -> Array:
        return np.ones(len(rows.x), bool)

    def simulate(self, eta: Array, parameters: Array, rows: Rows, rng: Generator) -> Array:
        scale, df = self._scale_and_df(parameters, rows)
        return eta + scale * rng.standard_t(df, eta.shape)

    def log_density(self, eta: Array, parameters: Array, rows: Rows) -> Array:
        assert rows.y is not None
        scale, df = self._scale_and_df(parameters, rows)
        width = scale * np.sqrt(df)
        height = -scipy.special.betaln(0.5, df / 2) - np.log(width)
        return height - (df + 1) / 2 * special.log1p(((rows.y - eta) / width) ** 2)


@one_blas_thread()
def tregress(
    formula: str,
    data: Any,
    *,
    df: float | None = 4,
    offset: Any = None,
    weights: Any = None,
    b0: ByName = 0,
    B0: ByName = 0,
    c0: float = 0,
    d0: float = 0,
    prior: PriorChoice = None,
    **options: Unpack[Options],
) -> RegressionFit:
    """Regression that resists outliers: y is x'beta plus sqrt(sigma2) times a Student t.

    `df` is the t's degrees of freedom. With None it is estimated, as 1 plus a gamma of shape 2 and
    scale 10 unless `prior` names it. Outliers can give the posterior several modes; these are
    searched for, and the chains jump between them. The other arguments are those of `regress`.
    """
    settings = Settings(**options)
    df = None if df is None else number("df", df, above=0)
    design = build_design(formula, data, offset=offset, weights=weights)
    y = responses.numbers(design.response)
    squares = LeastSquares.of(design.rows, y)
    named = isinstance(prior, Mapping) and "df" in prior
    if named and df:
        raise InputError("prior names df, which is fixed. Pass df=None to estimate it.")
    further = {} if df else {"df": Marginal("", lower=0) if named else DF_PRIOR}
    belief = prior_with_variance(design, squares, b0, B0, c0, d0, prior, further)
    place = standardise(squares.data, squares.count, belief, squares.noise)
    require_variance(belief, squares.count, squares.error)

    scaled_to_data = isinstance(prior, str) and not (c0 or d0)
    starts = _candidates(squares, place, belief, df, scaled_to_data, settings.rng)
    size = belief.coefficients
    if scaled_to_data and not _fits_exactly(squares, starts[0, :size], belief, df):
        # Outliers inflate the least-squares variance, from which the weak prior was set.
        variance = variance_prior(1, starts[0, size])
        belief = replace(belief, marginals=belief.marginals | {"sigma2": variance})
    _require_scatter(squares, starts, belief, df)

    def centred_at(parameters: Array) -> Blueprint[Student]:
        noise = math.sqrt(parameters[size])
        basis = standardise(squares.data, squares.count, belief, noise).basis
        floors = np.array([0] if df else [0, belief.marginals["df"].lower])
        centre = Coordinates(parameters[:size], basis)
        return student_likelihood(squares, centre, parameters[size:] - floors, floors, df)

    likelihood = centred_at(starts[0])
    posterior = Blueprint(Posterior, likelihood=likelihood, prior=belief.density)
    target, notes = posterior.build(), []
    tilt = np.eye(target.dim)[size] * determined(size, squares.count) / 2
    with np.errstate(all="ignore"):
        modes, log_masses = find_modes(target, belief, list(starts), tilt, settings)
    peaks = target.parameters(np.array([mode.point for mode in modes]))
    _require_scatter(squares, peaks, belief, df)
    # With few rows to spare, `plan` would climb into one of the density's spikes.
    spiky = _least_df(belief, df) * (squares.count - size) < 3 * size
    if len(modes) > 1 or spiky:
        planned = plan_jumps(posterior, belief, modes, log_masses, settings)
        if (count := np.count_nonzero(log_masses > math.log(0.01))) > 1:
            notes = [f"The posterior has at least {count} modes, so look at it with fit.plot()."]
    else:
        likelihood = centred_at(peaks[0])
        planned = plan(likelihood, belief, design.rows.weights, settings)
    model = f"Student t regression with {df:g} degrees of freedom" if df else "Student t regression"
    return fit(model, design, y, StudentFamily(df), belief, planned, settings, notes)


def student_likelihood(
    squares: LeastSquares, place: Coordinates, units: Array, floors: Array, df: float | None
) -> Blueprint[Student]:
    """sigma2 and df are `floors` + `units` at the origin."""
    x, noise = squares.rows.x, math.sqrt(units[0])
    offset = (x @ place.shift - squares.y) / noise
    return Blueprint(
        Student,
        panels=pack(x, place.basis / noise, offset, squares.rows.weights),
        shift=place.shift,
        basis=place.basis,
        units=units,
        floors=floors,
        df=df or 0,
    )


def _candidates(
    squares: LeastSquares,
    place: Coordinates,
    prior: Prior,
    df: float | None,
    ignore_variance_prior: bool,
    rng: Generator,
) -> Array:
    """Parameters near each mode that may matter, the likeliest first."""
    x, noise, own = squares.rows.x, squares.noise, prior.marginals["sigma2"]
    conjugate = own.family == "inverse gamma" and not ignore_variance_prior
    shape, rate = (own.shape, own.second_shape * own.scale / noise**2) if conjugate else (0, 0)
    spring = prior.spring[0] @ place.basis, prior.spring[1] - prior.spring[0] @ place.shift
    columns, residuals = x @ (place.basis / noise), (squares.y - x @ place.shift) / noise
    tails = [df]
    if df is None:  # heavy and light tails may favour different modes
        least, most = prior.marginals["df"].lower, prior.marginals["df"].upper
        room = min((most - least) / 10, 1)
        tails = [least + room * (0.05 if least else 0.5), least + room * 5]
    found = []
    for tail in tails:
        assert tail is not None
        kernel = student_likelihood(squares, place, np.array([noise**2]), np.zeros(1), tail)
        search = Search(kernel, columns, residuals, squares.rows.weights, tail, spring, shape, rate)
        basins = search.basins(rng)
        # Masses under this stand-in for the prior are only a rough guide.
        margin = math.inf if prior.function or len(prior.marginals) > 2 - bool(df) else 20
        points = [b.point for b in basins if basins[0].log_mass - b.log_mass < margin]
        rows = search.kernel.parameters(np.array(points or [np.zeros(search.kernel.dim)]))
        found.append(rows if df else np.column_stack([rows, np.full(len(rows), tail)]))
    return np.vstack(found)


def _least_df(prior: Prior, df: float | None) -> float:
    return df or max(prior.marginals["df"].lower, 0.1)


def _fits_exactly(squares: LeastSquares, near: Array, prior: Prior, df: float | None) -> bool:
    """Whether a plane `near` these coefficients holds enough rows for sigma2 to collapse to 0.

    With s of n rows on it, that is when s - k >= df (n - s) (Fernandez and Steel 1999).
    """
    x, weights, tail = (
        squares.rows.x,
        squares.rows.weights,
        _least_df(prior, df),
    )
    needed = (tail * squares.count + min(x.shape[1], squares.count)) / (1 + tail)
    order = np.argsort(abs(squares.y - x @ near))
    nearest = order[: np.searchsorted(weights[order].cumsum(), needed - 1e-9) + 1]
    return least_error(triangle(x[nearest], squares.y[nearest], weights[nearest])) == 0


def _require_scatter(squares: LeastSquares, starts: Array, prior: Prior, df: float | None) -> None:
    own, size = prior.marginals["sigma2"], prior.coefficients
    if own.lower > 0 or (own.family == "inverse gamma" and own.second_shape > 0):
        return
    if squares.count > size and _fits_exactly(
        squares, starts[starts[:, size].argmin(), :size], prior, df
    ):
        raise InputError(
            "The terms fit so many rows exactly that the rest pass for outliers, and the posterior "
            "of sigma2 collapses to 0. Tied responses do this. Raise df, or give sigma2 a proper "
            'prior, with c0 and d0 or prior="weak".'
        )
