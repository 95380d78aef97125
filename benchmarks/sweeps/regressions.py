from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats

import mcmcfit as mf
from subjects import Method, Subject

Predictors = Callable[[np.random.Generator, int], tuple[pd.DataFrame, np.ndarray]]
FORMULA = "y ~ age + np.log(income) + visits + female * region"
RESPONSES: dict[str, Callable[[Any, np.random.Generator], Any]] = {
    "regress": lambda eta, rng: rng.normal(eta),
    "tregress": lambda eta, rng: eta + rng.standard_t(3, len(eta)),
    "quantreg": lambda eta, rng: eta + rng.gumbel(size=len(eta)),
    "tobit": lambda eta, rng: rng.normal(eta).clip(0),
    "logit": lambda eta, rng: rng.random(len(eta)) < special.expit(eta),
    "probit": lambda eta, rng: rng.normal(eta) > 0,
    "poisson": lambda eta, rng: rng.poisson(np.exp(eta)),
    "negbin": lambda eta, rng: rng.poisson(np.exp(eta) * rng.gamma(2, 0.5, len(eta))),
    "oprobit": lambda eta, rng: np.digitize(rng.normal(eta), [-1, -0.2, 0.5, 1.2]),
    "mnl": lambda eta, rng: np.array(["bus", "car", "foot", "rail"])[
        (np.outer(eta, [0, 1, -1, 0.5]) + rng.gumbel(size=(len(eta), 4))).argmax(axis=1)
    ],
}
METHODS: dict[str, Method] = {
    "plot_effect": lambda fit, _: fit.plot_effect("age"),
    "predict": lambda fit, data: fit.predict(data[:100]),
    "predict_along": lambda fit, _: fit.predict_along("age"),
}


def survey(rng: np.random.Generator, rows: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Predictors as a survey has them (skewed, counted, labelled), and a linear predictor."""
    age, wealth = rng.integers(18, 90, rows), rng.normal(0, 0.8, rows)
    female, region = rng.random(rows) < 0.5, rng.choice(4, rows, p=[0.4, 0.25, 0.2, 0.15])
    visits = rng.negative_binomial(1, 0.3, rows)
    eta = rng.normal(0, 0.3, 4)[region] + 0.015 * (age - 50) + 0.4 * wealth - 0.3 * female
    columns = {
        "age": age,
        "income": 30_000 * np.exp(wealth + 0.005 * age),
        "visits": visits,
        "female": female,
        "region": np.array(["east", "north", "south", "west"])[region],
    }
    return pd.DataFrame(columns), eta + 0.03 * visits


def subject(
    name: str,
    shape: str,
    large: int,
    predictors: Predictors,
    formula: str = FORMULA,
    **arguments: Any,
) -> Subject:
    """The name starts with the model's. Its prior is weak, unless the arguments give another.

    A name that goes on after a comma is a variant, whose methods are not timed again.
    """
    model = name.partition(",")[0]
    prior = {} if arguments.keys() & {"prior", "B0"} else {"prior": "weak"}

    def data(rng: np.random.Generator, size: int) -> pd.DataFrame:
        frame, eta = predictors(rng, size)
        return frame.assign(y=RESPONSES[model](eta, rng))

    def call(frame: pd.DataFrame) -> Any:
        fit = getattr(mf, model)(formula, frame, **prior, **arguments, seed=1)
        assert name == model or fit.info["converged"], name
        return fit if name == model else fit.draws

    return Subject(name, shape, SMALL.get(predictors, 200), large, data, call, METHODS)


def wide(rng: np.random.Generator, columns: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Age, and correlated scores of which each matters a little."""
    x = rng.normal(size=(5000, columns - 2)) + 0.5 * rng.normal(size=(5000, 1))
    age = rng.integers(18, 90, len(x))
    eta = 0.015 * (age - 50) + x @ rng.normal(0, columns**-0.5, columns - 2)
    return pd.DataFrame(x).add_prefix("score").assign(age=age), eta


def rare(rng: np.random.Generator, rows: int) -> tuple[pd.DataFrame, np.ndarray]:
    """About 20 events, however many the rows."""
    frame, eta = survey(rng, rows)
    return frame, eta + np.log(20 / rows)


def towns(rng: np.random.Generator, levels: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Of 25 rows on average, and some of only one or two."""
    (frame, eta), sizes = survey(rng, 25 * levels), rng.gamma(2, size=levels)
    town = rng.choice(levels, len(eta), p=sizes / sizes.sum())
    return frame.assign(town=pd.Categorical(town)), eta + rng.normal(0, 0.5, levels)[town]


def weighted(rng: np.random.Generator, rows: int) -> tuple[pd.DataFrame, np.ndarray]:
    frame, eta = survey(rng, rows)
    return frame.assign(weight=rng.lognormal(-0.25, 0.7, rows)), eta


def separated(rng: np.random.Generator, rows: int) -> tuple[pd.DataFrame, np.ndarray]:
    """The outcome is just whether income passes a threshold."""
    frame, _ = survey(rng, rows)
    return frame, np.where(frame.income > 40_000, 50, -50)


def ordered_signs(beta: np.ndarray) -> float:
    """Age raises the odds, and visits do so by more."""
    return -0.005 * beta @ beta if 0 < beta[1] < beta[3] else -np.inf


ROWS, COLUMNS, LEVELS = "{:,} rows x 11", "5,000 rows x {:,}", "{:,} levels of about 25 rows"
SMALL = {wide: 5, towns: 8}
# The data oppose the first of these bounds.
SIGNS = dict.fromkeys(["female[T.True]", "age", "visits"], stats.halfnorm(0, 1))
SUBJECTS = [
    *(subject(model, ROWS, 10_000, survey) for model in RESPONSES),
    *(subject(f"{model}, tall", ROWS, 100_000, survey) for model in RESPONSES),
    subject("tregress, df estimated", ROWS, 10_000, survey, df=None),
    subject("logit, wide", COLUMNS, 25, wide, "y ~ ."),
    subject("mnl, wide", COLUMNS, 8, wide, "y ~ ."),
    subject("logit, rare events", ROWS, 2_000, rare),
    subject("logit, many levels", LEVELS, 30, towns, f"{FORMULA} + town"),
    subject("tobit, many levels", LEVELS, 20, towns, f"{FORMULA} + town"),
    subject("probit, weighted", ROWS, 5_000, weighted, weights="weight"),
    subject("logit, bounded", ROWS, 5_000, survey, prior=SIGNS),
    subject("logit, constrained by a function", ROWS, 1_000, survey, prior=ordered_signs),
    subject("logit, separated", "{:,} rows x 3", 1_000, separated, "y ~ age + income", B0=0.01),
]
