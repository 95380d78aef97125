"""The input layer, and what is computed from a regression's fit."""

import functools

import numpy as np
import pandas as pd

import mcmcfit as mf
from harness import Timing
from mcmcfit._inputs.design import build_design

TITLE = "Formulas, predictions and comparisons"
BIRTHS = "low ~ age + lwt + race + smoke"


def simulated(rows, numbers, levels=0):
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.normal(size=(rows, numbers))).add_prefix("x")
    data["y"] = data.sum(axis=1) / numbers**0.5 + rng.logistic(size=rows) > 0
    if levels:
        names = np.array([f"region {j}" for j in range(levels)])
        data["region"] = names[rng.integers(levels, size=rows)]
    return data


@functools.cache
def large_fit():
    return mf.logit("y ~ .", simulated(100_000, 8, 3), seed=1)


def small_fit(formula=BIRTHS):
    return mf.logit(formula, mf.datasets.load("birthwt"), prior="weak", seed=1)


def two_fits():
    return small_fit(), small_fit("low ~ lwt + smoke")


def design_size(data, result, seconds):
    return f"the design takes {8 * len(data) * len(result.names) / 1e6:,.0f} MB"


def draws_held(fit, result, seconds):
    return f"{fit.draws[..., 0].size:,} draws of {len(fit.names)} coefficients"


BENCHMARKS = [
    Timing(
        "Formula to design: 189 rows, 4 terms",
        lambda: mf.datasets.load("birthwt"),
        lambda d: build_design(BIRTHS, d),
    ),
    Timing(
        "Formula to design: 1,000,000 rows, 4 numbers and a 50-level text factor",
        lambda: simulated(1_000_000, 4, 50),
        lambda d: build_design("y ~ .", d),
        design_size,
        memory=True,
    ),
    Timing(
        "Formula to design: 1,000,000 rows, 20 numbers",
        lambda: simulated(1_000_000, 20),
        lambda d: build_design("y ~ .", d),
        design_size,
        memory=True,
    ),
    Timing(
        "predict_frame: logit, 189 rows", small_fit, lambda fit: fit.predict_frame(), draws_held
    ),
    Timing(
        "predict_frame: logit, 100,000 rows",
        large_fit,
        lambda fit: fit.predict_frame(),
        draws_held,
        memory=True,
    ),
    Timing(
        "marginal_effects: logit, 189 rows",
        small_fit,
        lambda fit: fit.marginal_effects(),
        draws_held,
    ),
    Timing(
        "marginal_effects: logit, 100,000 rows, 8 numbers and a 3-level factor",
        large_fit,
        lambda fit: fit.marginal_effects(),
        draws_held,
        memory=True,
    ),
    Timing(
        "log_marginal_likelihood: logit, 189 rows",
        small_fit,
        lambda fit: fit.log_marginal_likelihood(),
        lambda fit, result, seconds: f"Monte Carlo error {result.error:.3f}",
    ),
    Timing("compare: two logits, 189 rows", two_fits, mf.compare),
]
