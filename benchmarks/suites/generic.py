import ctypes
import importlib
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyximport
import scipy

import mcmcfit as mf
from harness import Race, Timing, least_ess

TITLE = "Your own posterior, missing data and latent classes"
START = [0.82, -0.04, -0.016, 1.19, 0.74, 0.76, 1.34, 1.91, 0.68, -0.44, 0.18]
METROP = """
start <- glm(low ~ ., binomial, d); X <- model.matrix(start); y <- d$low
f <- function(b) {
  if (b[6] <= 0 || b[8] <= b[7]) return(-Inf)
  eta <- X %*% b
  sum(y * eta - log1p(exp(eta))) - sum(log1p(b^2 / 4))
}
MCMCmetrop1R(f, coef(start), tune=0.7, burnin=0, mcmc=N)
"""


def births():
    d = mf.datasets.load("birthwt")
    columns = {"age": d.age, "lwt": d.lwt, "black": d.race == "black", "other": d.race == "other"}
    columns |= {"smoke": d.smoke, "ptd": d.ptl > 0, "ht": d.ht, "ui": d.ui}
    return pd.DataFrame(columns | {"one": d.ftv == 1, "more": d.ftv > 1, "low": d.low}, dtype=float)


def arrays(data):
    return np.c_[np.ones(len(data)), data.iloc[:, :-1]], data["low"].to_numpy()


def one_point(beta, x, y):
    if beta[5] <= 0 or beta[7] <= beta[6]:
        return -np.inf
    eta = x @ beta
    return y @ eta - np.logaddexp(0, eta).sum() - np.log1p(beta**2 / 4).sum()


def many_points(beta, x, y):
    eta = beta @ x.T
    total = eta @ y - np.log1p(np.exp(eta)).sum(1) - np.log1p(beta**2 / 4).sum(1)
    return np.where((beta[:, 5] > 0) & (beta[:, 7] > beta[:, 6]), total, -np.inf)


def in_python(fun, data, **options):
    vectorized = fun is many_points
    return mf.metrop1r(fun, START, args=arrays(data), vectorized=vectorized, mcmc=25_000, **options)


def compiled_births():
    """The data, with the compiled density built so that no fit is charged for that."""
    hook = pyximport.install(build_dir=str(Path(__file__).parents[2] / "build" / "benchmarks"))
    importlib.import_module("birthwt_density")
    pyximport.uninstall(*hook)
    return births()


def compiled(data, **options):
    packed = np.append(len(data), np.column_stack(arrays(data)))
    module, address = (
        importlib.import_module("birthwt_density"),
        ctypes.c_void_p(packed.ctypes.data),
    )
    fun = scipy.LowLevelCallable.from_cython(module, "log_posterior", address)
    return mf.metrop1r(fun, START, mcmc=25_000, **options)


class EmceeRace(Race):
    """emcee's walkers get the same vectorised function, and start as draws from the posterior."""

    def measure(self):
        import emcee

        figures, data = super().measure(), self.data()
        walkers = self.ours(data, seed=0).draws[0, ::390][:64]
        sampler = emcee.EnsembleSampler(64, 11, many_points, args=arrays(data), vectorize=True)
        began = time.process_time()
        sampler.run_mcmc(
            emcee.State(walkers, random_state=np.random.RandomState(0).get_state()), self.iterations
        )
        seconds = time.process_time() - began
        draws = mf.Chain(sampler.get_chain().swapaxes(0, 1))
        return figures | {"peers": {"emcee": least_ess(draws) / seconds}}


def cheap(theta):
    return -0.5 * theta.dot(theta)


def overhead(point, fit, seconds):
    """All of the call that is not the function, shared among the calls made while sampling."""
    own = min(timeit.repeat(partial(cheap, point), number=50_000, repeat=3)) / 50_000
    calls = len(fit.draws) * (fit.info["burnin"] + fit.info["mcmc"])
    return f"{1e6 * (seconds / calls - own):.2f} microseconds of overhead a call"


def normal_rows(rows, columns, lost):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(rows, 3)) @ rng.normal(size=(3, columns))
    values += rng.normal(size=(rows, columns))
    return pd.DataFrame(values).mask(rng.random(values.shape) < lost)


def class_rows(rows, items, levels, classes, lost):
    rng = np.random.default_rng(0)
    ends = rng.dirichlet(np.full(levels, 2), (classes, items)).cumsum(2)
    members = rng.choice(classes, rows, p=rng.dirichlet(np.full(classes, 10)))
    answers = (rng.random((rows, items, 1)) > ends[members]).sum(2)
    return pd.DataFrame(answers).mask(rng.random(answers.shape) < lost)


def outcome(data, fit, seconds):
    verdict = "converged" if fit.info["converged"] else "NOT converged"
    return f"{fit.info['sampler']}, {verdict}, ESS {least_ess(fit):,.0f}"


def classes_timing(items, levels, classes, lost):
    name = (
        f"`latent_class`, 100,000 x {items}, {levels} levels, {classes} classes, {lost:.0%} missing"
    )
    data = partial(class_rows, 100_000, items, levels, classes, lost)
    return Timing(name, data, partial(mf.latent_class, classes=classes, seed=1), outcome)


def on_births(method):
    def call(data):
        return method(many_points, START, args=arrays(data), vectorized=True, seed=1)

    return Timing(f"`{method.__name__}`, birth weight, vectorised", births, call, outcome)


BIRTHS = "`metrop1r`, birth weight"
BENCHMARKS = [
    Race(f"{BIRTHS}, Python", births, partial(in_python, one_point), {"MCMCpack": METROP}, 50_000),
    EmceeRace(f"{BIRTHS}, in batches", births, partial(in_python, many_points), {}, 5000),
    Race(f"{BIRTHS}, `LowLevelCallable`", compiled_births, compiled, {"MCMCpack": METROP}, 50_000),
    Timing(
        "`metrop1r`, 400,000 calls of a trivial density of 10 parameters",
        partial(np.ones, 10),
        partial(mf.metrop1r, cheap, mcmc=100_000, seed=1),
        overhead,
    ),
    *map(on_births, (mf.metrop1r, mf.importance, mf.tempering)),
    Timing(
        "`mvnormal`, air quality",
        partial(mf.datasets.load, "airquality"),
        partial(mf.mvnormal, seed=1),
        outcome,
    ),
    Timing(
        "`mvnormal`, 100,000 x 20, 10% missing",
        partial(normal_rows, 100_000, 20, 0.1),
        partial(mf.mvnormal, seed=1),
        outcome,
    ),
    Timing(
        "`latent_class`, carcinoma, 3 classes",
        partial(mf.datasets.load, "carcinoma"),
        partial(mf.latent_class, classes=3, seed=1),
        outcome,
    ),
    classes_timing(10, 2, 3, 0),
    classes_timing(10, 4, 4, 0.1),
]
