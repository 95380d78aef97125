from functools import partial

import numpy as np
import pandas as pd

import mcmcfit as mf
from harness import Race, Timing
from quantile_coverage import ERRORS, coverage
from simulated import regression
from suites.regressions import sampler_and_ess

TITLE = "Categorical, overdispersed and robust regressions"
PARTIES = ("CDA", "D66", "PvdA", "VVD")
TERMS = "relig + income + educ + age + urban"
load = mf.datasets.load


def residents():
    table = load("housing")
    return (
        table.loc[table.index.repeat(table.Freq)]
        .reset_index(drop=True)
        .assign(Sat=lambda d: d.Sat.cat.codes)
    )


def race(name, model, formula, data, peer, iterations, **arguments):
    ours = partial(model, formula, mcmc=10_000, **arguments)
    return Race(f"`{model.__name__}`, {name}", data, ours, {"MCMCpack": peer}, iterations)


def simulated(model, rows, size):
    def data():
        frame, rng = regression("normal", rows, size), np.random.default_rng(0)
        y = frame.y.to_numpy()
        responses = {
            mf.oprobit: np.digitize(y, [-1.5, -0.5, 0.5]),
            mf.mnl: (np.outer(y, [0, 1, -1]) + rng.gumbel(size=(rows, 3))).argmax(1),
            mf.negbin: rng.poisson(np.exp(y / 2)),
            mf.tregress: y + 20 * (rng.random(rows) < 0.02),
        }
        return frame.assign(y=responses.get(model, y))

    call = partial(model, "y ~ .", seed=1)
    return Timing(f"`{model.__name__}`, {rows:,} x {size}", data, call, sampler_and_ess)


def two_lines():
    rng = np.random.default_rng(1)
    x = np.r_[rng.normal(size=186), rng.normal(10, 0.2, 14)]
    return pd.DataFrame(
        {"x": x, "y": np.r_[1 + 2 * x[:186], np.full(14, -4)] + rng.normal(size=200)}
    )


def covering(errors, tau, rows, fits=1000):
    def note(data, shares, seconds):
        return f"95% intervals cover {', '.join(f'{share:.1%}' for share in shares)}"

    name = f"`quantreg`, {fits:,} fits to {rows:,} rows, tau {tau}, errors {errors}"
    return Timing(name, lambda: None, lambda _: coverage(errors, tau, rows, fits), note)


BENCHMARKS = [
    race(
        "housing",
        mf.oprobit,
        "Sat ~ Infl + Type + Cont",
        residents,
        "MCMCoprobit(Sat ~ Infl + Type + Cont, d, tune=0.07, burnin=0, mcmc=N)",
        4000,
    ),
    race(
        "Dutch vote",
        mf.mnl,
        f"vote ~ {TERMS}",
        partial(load, "nethvote"),
        "MCMCmnl(vote ~ "
        + "".join(f'choicevar(dist{party}, "dist", "{party}") + ' for party in PARTIES)
        + f'{TERMS}, baseline="D66", data=d, tdf=30, burnin=0, mcmc=N)',
        15_000,
        baseline="D66",
        choice_vars={"dist": {party: f"dist{party}" for party in PARTIES}},
    ),
    race(
        "school absences",
        mf.negbin,
        "Days ~ Eth + Sex + Age + Lrn",
        partial(load, "quine"),
        "MCMCnegbin(Days ~ Eth + Sex + Age + Lrn, d, B0=0.01, burnin=0, mcmc=N)",
        8000,
        B0=0.01,
    ),
    race(
        "1,000 x 5, tau 0.9",
        mf.quantreg,
        "y ~ .",
        partial(regression, "normal", 1000, 5),
        "MCMCquantreg(y ~ ., d, tau=0.9, seed=1, burnin=0, mcmc=N)",
        10_000,
        tau=0.9,
        scale=1,
        adjust=False,
    ),
    Timing(
        "`tregress`, 200 x 2 with two modes",
        two_lines,
        partial(mf.tregress, "y ~ x", seed=1),
        sampler_and_ess,
    ),
    *(
        simulated(model, *shape)
        for model in (mf.oprobit, mf.mnl, mf.negbin, mf.tregress, mf.quantreg)
        for shape in ((1000, 30), (30_000, 10), (10**6, 10))
    ),
    simulated(mf.quantreg, 30_000, 150),
    *(covering(errors, tau, 300) for errors in ERRORS for tau in (0.5, 0.9)),
]
