from typing import Any

import numpy as np
import pandas as pd

import mcmcfit as mf
from subjects import Method, Subject

IDEAL_POINT_METHODS: dict[str, Method] = {
    "pivot_probability": lambda fit, _: fit.pivot_probability(3),
}


def questionnaire(
    rng: np.random.Generator, rows: int, variables: int, factors: int, ordinal: int = 0
) -> pd.DataFrame:
    """Correlated traits, cross-loadings, uneven five-point scales and 2% of cells missing."""
    loadings = rng.normal(0, 0.12, (variables, factors))
    main = rng.uniform(0.5, 0.9, variables) * rng.choice([-1, 1, 1], variables)
    loadings[range(variables), np.arange(variables) % factors] = main
    traits = rng.normal(rng.normal(0, 0.4, (rows, 1)), 0.9, (rows, factors))
    cells = rng.normal(traits @ loadings.T, rng.uniform(0.5, 0.8, variables))
    cells[rng.random(cells.shape) < 0.02] = np.nan
    frame = pd.DataFrame(cells).add_prefix("q")
    for name in frame.columns[:ordinal]:
        cuts = rng.normal(-0.3, 0.3) + np.cumsum(rng.uniform(0.4, 1, 4)) - 1.75
        frame[name] = pd.cut(frame[name], [-np.inf, *cuts, np.inf], labels=range(1, 6))
    return frame


def factor_model(
    name: str, small: int, large: int, variables: int, factors: int, ordinal: int, spare: int = 0
) -> Subject:
    model = getattr(mf, name.partition(",")[0])
    return Subject(
        name,
        f"{{:,}} rows x {variables}, {factors + spare} factors",
        small,
        large,
        lambda rng, rows: questionnaire(rng, rows, variables, factors, ordinal),
        lambda frame: model(frame, factors=factors + spare, seed=1),
    )


def answers(rng: np.random.Generator, eta: np.ndarray, absent: float) -> pd.DataFrame:
    cells = np.where(rng.random(eta.shape) < absent, np.nan, rng.normal(eta) > 0)
    return pd.DataFrame(cells).add_prefix("item").add_prefix("subject", axis=0)


def roll_calls(rng: np.random.Generator, items: int, dimensions: int = 1) -> pd.DataFrame:
    """A chamber of two parties, divided mostly along one dimension."""
    theta = rng.normal(0, 0.5, (100, dimensions))
    theta[:, 0] += np.where(np.arange(100) < 45, -0.85, 0.85)
    beta = rng.normal(0, 1.8, (dimensions, items))
    return answers(rng, theta @ beta + rng.normal(0.5, 1, items), absent=0.05)


def exam(rng: np.random.Generator, ability: np.ndarray) -> pd.DataFrame:
    eta = np.outer(ability, rng.lognormal(-0.2, 0.35, 30)) + rng.normal(0.4, 0.8, 30)
    return answers(rng, eta, absent=0.02)


def pupils(rng: np.random.Generator, rows: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    age, school = rng.uniform(10, 14, rows), rng.choice(list("abcd"), rows)
    votes = exam(rng, rng.normal(0.3 * (age - 12) + 0.4 * (school == "a"), 0.9))
    return votes, pd.DataFrame({"age": age, "school": school}, votes.index)


def court(rng: np.random.Generator, terms: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Nine seats and 40 cases a term. A judge drifts, and is replaced after about 15 terms."""
    holders = np.cumsum(rng.random((terms, 9)) < 1 / 15, axis=0) * 9 + np.arange(9)
    walks = rng.normal(0, 0.15, (terms, holders.max() + 1)).cumsum(0)
    theta = walks - walks.mean(0) + rng.normal(0, 1.2, walks.shape[1])
    periods = np.arange(terms).repeat(40)
    eta = theta[periods].T * rng.normal(0, 1.5, len(periods)) + rng.normal(0, 1, len(periods))
    sitting = (holders[periods] == np.arange(len(eta))[:, None, None]).any(2)
    return answers(rng, eta, absent=0.02).where(sitting).dropna(how="all"), periods


def ratings(rng: np.random.Generator, rows: int) -> pd.DataFrame:
    """A long table. Each subject meets about 40 items, some much more popular than others."""
    subjects, items = rows // 40, max(rows // 100, 60)
    popularity = rng.lognormal(0, 0.7, items)
    subject = rng.integers(subjects, size=rows)
    item = rng.choice(items, rows, p=popularity / popularity.sum())
    eta = rng.normal(size=subjects)[subject] * rng.normal(0, 1, items)[item]
    vote = rng.normal(eta + rng.normal(0, 0.7, items)[item]) > 0
    frame = pd.DataFrame({"subject": subject, "item": item, "vote": vote})
    return frame.drop_duplicates(["subject", "item"])


def item_response(name: str, shape: str, small: int, large: int, data: Any, call: Any) -> Subject:
    return Subject(name, shape, small, large, data, call, IDEAL_POINT_METHODS)


SUBJECTS = [
    factor_model("factanal", 100, 2000, 20, 4, ordinal=0),
    factor_model("factanal, a factor too many", 100, 1000, 12, 2, ordinal=0, spare=1),
    factor_model("ordfactanal", 100, 1000, 15, 3, ordinal=15),
    factor_model("ordfactanal, a factor too many", 100, 200, 10, 1, ordinal=10, spare=1),
    factor_model("mixfactanal", 100, 500, 12, 2, ordinal=6),
    Subject(
        "procrustes",
        "{:,} tables of 20 x 3",
        1,
        4000,
        lambda rng, tables: rng.normal(size=(tables + 1, 20, 3)),
        lambda stack: mf.procrustes(stack[1:], stack[0], translation=True, dilation=True),
    ),
    item_response(
        "irt1d, roll calls", "100 x {:,}", 30, 600, roll_calls, lambda d: mf.irt1d(d, seed=1)
    ),
    item_response(
        "irt1d, a test",
        "{:,} x 30",
        100,
        1000,
        lambda rng, rows: exam(rng, rng.normal(size=rows)),
        lambda d: mf.irt1d(d, store_item=True, seed=1),
    ),
    item_response(
        "irt1d, a sparse long table",
        "{:,} votes",
        2000,
        6000,
        ratings,
        lambda d: mf.irt1d(mf.votes_from_long(d), seed=1),
    ),
    item_response(
        "irtkd",
        "100 x {:,}, 2 dimensions",
        30,
        100,
        lambda rng, items: roll_calls(rng, items, 2),
        lambda d: mf.irtkd(d, 2, seed=1),
    ),
    item_response(
        "dynamic_irt1d",
        "9 seats, {:,} terms of 40 cases",
        2,
        4,
        court,
        lambda d: mf.dynamic_irt1d(*d, seed=1),
    ),
    item_response(
        "irt_hier1d",
        "{:,} x 30",
        100,
        1000,
        pupils,
        lambda d: mf.irt_hier1d(d[0], "~ age + school", d[1], seed=1),
    ),
    Subject("votes_from_long", "{:,} votes", 1000, 20_000, ratings, mf.votes_from_long),
]
