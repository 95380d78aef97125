from functools import partial

import numpy as np
import pandas as pd

import mcmcfit as mf
from harness import Race, Timing, least_ess

TITLE = "Factor analysis"
load = mf.datasets.load
SWISS = {"Examination": {1: "+", 2: "-"}, "Education": {2: 0}, "Infant.Mortality": {1: 0}}
TRIANGLE = {"v1": {1: "+", 2: 0, 3: 0}, "v2": {2: "+", 3: 0}, "v3": {3: "+"}}


def survey(rows, variables, factors, ordinal=0, levels=5, missing=0.0):
    rng = np.random.default_rng(0)
    loadings = rng.normal(0, 0.1, (variables, factors))
    loadings[range(variables), np.arange(variables) % factors] = rng.uniform(0.5, 0.9, variables)
    cells = rng.normal(rng.normal(size=(rows, factors)) @ loadings.T, 0.65)
    if missing:
        cells[rng.random(cells.shape) < missing] = np.nan
    data = pd.DataFrame(cells, columns=[f"v{j + 1}" for j in range(variables)])
    edges = [-np.inf, *np.linspace(-1.8, 1.6, levels + 1)[1:-1], np.inf]
    for name in data.columns[:ordinal]:
        data[name] = pd.cut(data[name], edges, labels=range(levels))
    return data.dropna(how="all")


def converged(data, fit, seconds):
    verdict = "converged" if fit.info["converged"] else "not converged"
    return f"{verdict} in {fit.info['mcmc']:,} iterations a chain, ESS {least_ess(fit):,.0f}"


def defaults(model, label, rows, variables, factors, **kind):
    name = (
        f"`{model.__name__}`, {rows:,} x {variables}{label}, {factors} factor{'s' * (factors > 1)}"
    )
    data = partial(survey, rows, variables, factors, **kind)
    return Timing(name, data, partial(model, factors=factors, seed=1), converged)


def further_draws(rows):
    return Timing(
        f"`factanal`, 40,000 further draws from {rows:,} x 12",
        lambda: mf.factanal(survey(rows, 12, 3), factors=3, seed=1),
        lambda fit: fit.extend(10_000),
    )


BENCHMARKS = [
    Race(
        "`factanal`, swiss, 47 x 5, 2 factors",
        lambda: load("swiss").drop(columns="Fertility"),
        partial(mf.factanal, factors=2, lambda_constraints=SWISS, mcmc=10_000),
        {
            "MCMCpack": "MCMCfactanal(as.matrix(d), 2, a0=1, b0=0.15, L0=1, burnin=0, mcmc=N, "
            'lambda.constraints=list(Examination=list(1, "+"), Examination=list(2, "-"), '
            "Education=c(2, 0), Infant.Mortality=c(1, 0)))"
        },
        60_000,
    ),
    Race(
        "`factanal`, 2,000 x 12, 3 factors",
        partial(survey, 2000, 12, 3),
        partial(mf.factanal, factors=3, lambda_constraints=TRIANGLE, mcmc=10_000),
        {
            "MCMCpack": "MCMCfactanal(as.matrix(d), 3, a0=1, b0=0.15, L0=1, burnin=0, mcmc=N, "
            'lambda.constraints=list(v1=list(1, "+"), v1=c(2, 0), v1=c(3, 0), v2=list(2, "+"), '
            'v2=c(3, 0), v3=list(3, "+")))'
        },
        3_000,
    ),
    Race(
        "`ordfactanal`, 400 x 8 of 3 levels",
        partial(survey, 400, 8, 1, ordinal=8, levels=3),
        partial(mf.ordfactanal, factors=1, lambda_constraints={"v1": {1: "+"}}, L0=0.25),
        {
            "MCMCpack": 'MCMCordfactanal(as.matrix(d), 1, list(v1=list(2, "+")), L0=0.25, '
            "tune=0.5, burnin=0, mcmc=N)"
        },
        6_000,
    ),
    Race(
        "`mixfactanal`, political-economic risk, 62 x 5",
        partial(load, "perisk"),
        partial(mf.mixfactanal, factors=1, lambda_constraints={"courts": {1: "-"}}, L0=0.25),
        {
            "MCMCpack": "d[c(1, 3, 4)] <- lapply(d[c(1, 3, 4)], ordered); "
            "MCMCmixfactanal(~ courts + barb2 + prsexp2 + prscorr2 + gdpw2, 1, data=d, L0=0.25, "
            'lambda.constraints=list(courts=list(2, "-")), a0=1, b0=0.15, tune=1.2, burnin=0, '
            "mcmc=N)"
        },
        40_000,
    ),
    further_draws(1000),
    further_draws(1_000_000),
    defaults(mf.factanal, "", 1_000_000, 12, 3),
    defaults(mf.factanal, "", 2800, 25, 5),
    defaults(mf.factanal, "", 1000, 100, 8),
    defaults(mf.factanal, ", 10% missing", 2000, 20, 3, missing=0.1),
    defaults(mf.ordfactanal, " of 5 levels", 600, 12, 3, ordinal=12),
    defaults(mf.ordfactanal, " of 6 levels", 2800, 25, 5, ordinal=25, levels=6),
    defaults(mf.ordfactanal, " of 5 levels", 400, 70, 1, ordinal=70),
    defaults(mf.ordfactanal, ", 90% missing", 3000, 60, 1, ordinal=60, levels=4, missing=0.9),
    Timing(
        "`ordfactanal`, 500 x 10 of 5 levels, a factor too many",
        partial(survey, 500, 10, 1, ordinal=10),
        partial(mf.ordfactanal, factors=2, seed=1),
        converged,
    ),
    defaults(mf.mixfactanal, ", 8 ordinal, 10% missing", 600, 12, 2, ordinal=8, missing=0.1),
    Timing(
        "`scores()` of 100,000 rows, 3 factors",
        lambda: mf.factanal(survey(100_000, 12, 3), factors=3, seed=1),
        lambda fit: fit.scores(),
    ),
]
