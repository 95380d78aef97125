from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

import mcmcfit as mf
from subjects import Method, Subject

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


def subject(model: str) -> Subject:
    def data(rng: np.random.Generator, rows: int) -> pd.DataFrame:
        frame, eta = survey(rng, rows)
        return frame.assign(y=RESPONSES[model](eta, rng))

    def call(frame: pd.DataFrame) -> mf.Chain:
        return getattr(mf, model)(FORMULA, frame, prior="weak", seed=1)

    return Subject(model, "{:,} rows x 11", 200, 10_000, data, call, METHODS)


SUBJECTS = [subject(model) for model in RESPONSES]
