"""What a regression says about one row, from which prediction and comparison are built."""

from dataclasses import dataclass

import numpy as np
import scipy

from mcmcfit._errors import InputError
from mcmcfit._inputs.design import Rows
from mcmcfit._kernels.inversion import small_counts
from mcmcfit._types import Array, Generator


@dataclass(frozen=True)
class Family:
    """A response distribution. Its fields are plain data, so that a fit can be saved.

    `parameters` is (draw, parameter) in the fit's order, and `eta` is what `link` returned.
    Results are (draw, row), with a last axis over `categories` in `mean` where there are any.
    """

    @property
    def no_likelihood(self) -> str:
        """Why the fit's draws are not a posterior under `log_density`; "" if they are."""
        return ""

    @property
    def categories(self) -> tuple[str, ...]:
        """The labels of a categorical response, which `rows.y` and `simulate` count from 0."""
        return ()

    @property
    def covariates(self) -> tuple[str, ...]:
        """The keys of `rows.columns` that are predictors, and so have marginal effects."""
        return ()

    @property
    def additive(self) -> bool:
        """Whether eta is x times the first parameters, plus the offset."""
        return type(self).link is Family.link

    def continuous(self, rows: Rows) -> Array:
        """Whether each row's `log_density` is of a density, and not of a probability."""
        return np.zeros(len(rows.x), bool)

    def link(self, parameters: Array, rows: Rows) -> Array:
        eta = cells(len(parameters), len(rows.x))
        return linear(parameters[:, : rows.x.shape[1]], rows.x, rows.offset, eta)

    def mean(self, eta: Array, parameters: Array, rows: Rows) -> Array:
        """It must rise with eta, unless it is of categories."""
        return eta

    def slope(self, eta: Array, parameters: Array, rows: Rows) -> Array:
        """The derivative of `mean` in eta. The default suits an eta without units."""
        step = 1e-5
        above, below = (self.mean(eta + shift, parameters, rows) for shift in (step, -step))
        return (above - below) / (2 * step)

    def simulate(self, eta: Array, parameters: Array, rows: Rows, rng: Generator) -> Array:
        raise NotImplementedError

    def log_density(self, eta: Array, parameters: Array, rows: Rows) -> Array:
        """Of each row's `rows.y`, with every constant and without its frequency weight."""
        raise NotImplementedError

    def latent_residuals(self, eta: Array, parameters: Array, rows: Rows, rng: Generator) -> Array:
        """A draw of each row's latent variable given `rows.y`, less eta."""
        raise InputError('This model has no latent normal variable. Use kind="response".')


def cells(draws: int, rows: int, *layers: int) -> Array:
    """An empty (layer, draw, row) array, laid out so that NumPy's inner loops are the long ones."""
    if draws > rows:
        return np.empty((*layers, rows, draws)).swapaxes(-1, -2)
    return np.empty((*layers, draws, rows))


def linear(coefficients: Array, x: Array, offset: Array, out: Array) -> Array:
    """Write each draw's coefficients times each row of x, plus the row's offset, to `cells`."""
    if out.flags.c_contiguous:
        np.matmul(coefficients, x.T, out=out)
    else:
        np.matmul(x, coefficients.T, out=out.T)
    if offset.any():
        out += offset
    return out


def draw_counts(means: Array, rng: Generator, size: Array | None = None) -> Array:
    """Poisson counts, or negative binomial ones of variance mean + mean^2 / `size`."""
    flat = means.ravel()
    dispersions = np.broadcast_to(0.0 if size is None else 1 / size, means.shape).ravel()
    counts = small_counts(flat, dispersions, rng.random(len(flat)))
    large = np.flatnonzero(counts < 0)
    rates, spread = flat[large], dispersions[large]
    counts[large] = rng.poisson(rates if size is None else rng.gamma(1 / spread, rates * spread))
    return counts.reshape(means.shape)


def truncated_normal(lower: Array, upper: Array, rng: Generator) -> Array:
    """Standard normal draws between bounds, by inversion in logs so that far tails stay exact."""
    flip = np.where(lower > -upper, -1.0, 1.0)
    near = scipy.special.log_ndtr(np.maximum(flip * lower, flip * upper))
    far = scipy.special.log_ndtr(np.minimum(flip * lower, flip * upper))
    share = np.maximum(rng.random(flip.shape), 1e-17) * np.expm1(far - near)
    return flip * scipy.special.ndtri_exp(near + np.log1p(share))
