from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

import mcmcfit as mf
from subjects import Method, Subject

PARAMETERS, ROWS = "{:,} parameters", "{:,} rows"
ON_APPROXIMATIONS: dict[str, Method] = {
    "expect": lambda result, _: result.expect(lambda theta: np.exp(theta[0])),
    "marginal": lambda result, _: result.marginal("theta[1]"),
}
ON_BLOCKS: dict[str, Method] = {
    "average": lambda fit, _: fit.average("beta"),
    "block": lambda fit, _: fit.block("beta"),
}


def trial(rng: np.random.Generator, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Correlated predictors in unlike units, and binary outcomes: about ten for each."""
    rows = 60 + 8 * size
    x = rng.normal(size=(rows, size)) + 0.7 * rng.normal(size=(rows, 1))
    eta = x @ rng.normal(0, 1 / size**0.5, size)
    return x * rng.lognormal(0, 1, size), 1.0 * (rng.random(rows) < special.expit(eta))


def logit(beta: np.ndarray, x: np.ndarray, y: np.ndarray) -> Any:
    """For one point or for rows of them."""
    eta = beta @ x.T
    return eta @ y - np.log1p(np.exp(eta)).sum(-1) - (beta * beta).sum(-1) / 50


def of_logit(name: str, small: int, large: int, *methods: str, **options: Any) -> Subject:
    def call(data: tuple[np.ndarray, np.ndarray]) -> Any:
        start = np.zeros(data[0].shape[1])
        method = getattr(mf, name.partition(",")[0])
        return method(logit, [start] if name == "find_modes" else start, args=data, **options)

    chosen = {method: ON_APPROXIMATIONS[method] for method in methods}
    return Subject(name, PARAMETERS, small, large, trial, call, chosen)


class Few(Subject):
    """For a method that suits only a few parameters: its third size is twice the second."""

    @property
    def sizes(self) -> tuple[int, int, int]:
        return self.small, self.large, 2 * self.large


def hills(rng: np.random.Generator, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The centres and widths of three normals of equal mass."""
    return np.arange(3)[:, None] * rng.normal(0, 8 / size**0.5, (3, size)), rng.uniform(0.5, 1, 3)


def hilly(theta: np.ndarray, centres: np.ndarray, widths: np.ndarray) -> np.ndarray:
    squares = ((theta[:, None] - centres) ** 2).sum(2) / widths**2
    return np.logaddexp.reduce(-squares / 2 - theta.shape[1] * np.log(widths), axis=1)


def probit_by_gibbs(data: tuple[np.ndarray, np.ndarray]) -> mf.Chain:
    x, sign = data[0], 2 * data[1] - 1
    root = np.linalg.cholesky(np.linalg.inv(x.T @ x + np.eye(x.shape[1])))
    solve = root @ root.T @ x.T

    def latent(state: Any, rng: np.random.Generator) -> np.ndarray:
        eta = x @ state["beta"]
        return eta - sign * special.ndtri(rng.random(len(x)) * special.ndtr(sign * eta))

    def beta(state: Any, rng: np.random.Generator) -> np.ndarray:
        return solve @ state["z"] + root @ rng.normal(size=len(root))

    steps = {"z": latent, "beta": beta}
    return mf.gibbs(steps, {"beta": np.zeros(len(root))}, store=["beta"], seed=1)


def of_step(step: Callable[..., Any]) -> Subject:
    def call(data: tuple[np.ndarray, np.ndarray]) -> mf.Chain:
        steps = {"beta": step(lambda beta, _: logit(beta, *data))}
        return mf.gibbs(steps, {"beta": np.zeros(data[0].shape[1])}, seed=1)

    return Few(f"{step.__name__}, in gibbs", PARAMETERS, 1, 5, trial, call, ON_BLOCKS)


def with_draws(rng: np.random.Generator, size: int) -> tuple[mf.Chain, tuple[np.ndarray, ...]]:
    data = trial(rng, size)
    return mf.metrop1r(logit, np.zeros(size), args=data, vectorized=True, seed=1), data


def measurements(rng: np.random.Generator, rows: int, columns: int = 20) -> pd.DataFrame:
    values = rng.normal(size=(rows, 3)) @ rng.normal(size=(3, columns))
    values += rng.normal(size=(rows, columns)) + rng.normal(0, 5, columns)
    return pd.DataFrame(values).mask(rng.random(values.shape) < rng.uniform(0, 0.2, columns))


def answers(rng: np.random.Generator, rows: int) -> pd.DataFrame:
    """Four classes' answers to ten items of four levels, a twentieth of them missing."""
    ends = rng.dirichlet(np.ones(4), (4, 10)).cumsum(2)
    members = rng.choice(4, rows, p=[0.4, 0.3, 0.2, 0.1])
    codes = (rng.random((rows, 10, 1)) > ends[members]).sum(2)
    return pd.DataFrame(codes).mask(rng.random(codes.shape) < 0.05)


def of_counts(name: str, *arguments: Any, shape: str = ROWS, large: int = 100_000) -> Subject:
    def call(y: np.ndarray) -> mf.Chain:
        return getattr(mf, name)(y, *arguments, seed=1)

    return Subject(name, shape, 10, large, lambda rng, size: rng.binomial(20, 0.3, size), call)


def of_distribution(name: str, shape: str, large: int, arguments: Callable[..., Any]) -> Subject:
    function = getattr(mf.distributions, name)
    return Subject(f"distributions.{name}", shape, 3, large, arguments, lambda a: function(*a))


def scatter(rng: np.random.Generator, size: int) -> np.ndarray:
    return np.cov(rng.normal(size=(size, 2 * size + 2)))


VALUES, SQUARE, ALPHA = "{:,} values", "{0:,} x {0:,}", np.arange(1.0, 6)
DISTRIBUTIONS: dict[str, tuple[str, int, Callable[..., Any]]] = {
    "ddirichlet": (VALUES, 100_000, lambda rng, n: (rng.dirichlet(ALPHA, n), ALPHA)),
    "rdirichlet": (VALUES, 100_000, lambda rng, n: (n, ALPHA, rng)),
    "dinvgamma": (VALUES, 100_000, lambda rng, n: (rng.gamma(2, size=n), 3, 2)),
    "rinvgamma": (VALUES, 100_000, lambda rng, n: (n, 3, 2, rng)),
    "dwish": (SQUARE, 30, lambda rng, p: (scatter(rng, p), p + 2, scatter(rng, p), True)),
    "rwish": (SQUARE, 30, lambda rng, p: (p + 2, scatter(rng, p), rng)),
    "diwish": (SQUARE, 30, lambda rng, p: (scatter(rng, p), p + 2, scatter(rng, p), True)),
    "riwish": (SQUARE, 30, lambda rng, p: (p + 2, scatter(rng, p), rng)),
    "dnoncenhypergeom": ("groups of {:,}", 1000, lambda _, n: (None, n, n, n, 1.5)),
    "rnoncenhypergeom": ("{0:,} from groups of {0:,}", 1000, lambda r, n: (n, n, n, n, 1.5, r)),
    "vech": (SQUARE, 100, lambda rng, p: (scatter(rng, p),)),
    "xpnd": (SQUARE, 100, lambda rng, p: (mf.vech(scatter(rng, p)),)),
}
SUBJECTS = [
    of_logit("metrop1r", 2, 6, seed=1),
    of_logit("metrop1r, vectorised", 3, 10, vectorized=True, seed=1),
    of_logit("metrop1r, plain walk", 1, 2, tune=0.7, seed=1),
    Subject(
        "tempering",
        PARAMETERS,
        1,
        2,
        hills,
        lambda data: mf.tempering(hilly, data[0][0], args=data, vectorized=True, seed=1),
    ),
    of_logit("importance", 2, 5, "expect", vectorized=True, seed=1),
    of_logit("find_modes", 2, 10, vectorized=True),
    of_logit("laplace", 2, 5, "expect", "marginal", vectorized=True),
    Few(**vars(of_logit("quadrature", 1, 3, "expect", "marginal", vectorized=True))),
    Subject("gibbs", PARAMETERS, 2, 3, trial, probit_by_gibbs, ON_BLOCKS),
    of_step(mf.metropolis_step),
    of_step(mf.slice_step),
    Subject(
        "gibbs_stopper",
        PARAMETERS,
        2,
        5,
        with_draws,
        lambda pair: mf.gibbs_stopper(pair[0], logit, args=pair[1], vectorized=True),
    ),
    of_counts("binomial_beta", 20),
    of_counts("poisson_gamma", 1, 1),
    of_counts("normal_normal", 4, 0, 100),
    of_counts("multinomial_dirichlet", shape="{:,} categories", large=30),
    Subject(
        "mvnormal", ROWS + " x 20", 200, 10_000, measurements, lambda d: mf.mvnormal(d, seed=1)
    ),
    Subject(
        "latent_class",
        ROWS + " x 10, 4 classes",
        300,
        10_000,
        answers,
        lambda data: mf.latent_class(data, 4, seed=1),
    ),
    *(of_distribution(name, *details) for name, details in DISTRIBUTIONS.items()),
]
