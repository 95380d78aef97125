from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import scipy
from scipy import special

import mcmcfit as mf
from subjects import Subject
from sweeps.regressions import METHODS, RESPONSES, survey

FORMULA = "y ~ age + np.log(income) + female + region"
MARGINS = "r0", "r1", "c0", "c1"


def clustered(model: str, typical: int, rng: np.random.Generator, rows: int) -> pd.DataFrame:
    """A survey in groups of uneven size, which differ in their level and in the effect of age."""
    frame, eta = survey(rng, rows)
    shares = rng.lognormal(0, 0.7, rows // typical)
    group = rng.choice(len(shares), rows, p=shares / shares.sum())
    level, slope = rng.standard_normal((2, len(shares)))[:, group]
    eta += 0.7 * level + 0.01 * (slope + 0.3 * level) * (frame.age.to_numpy() - 50)
    return frame.assign(y=RESPONSES[model[1:]](eta, rng), place=[f"place {g}" for g in group])


def mixed(model: str, mode: str, typical: int, large: int, **options: Any) -> Subject:
    call = partial(getattr(mf, model), FORMULA, group="place", seed=1, **options)
    shape = f"{{:,}} rows in groups of about {typical}"
    return Subject(
        model + mode, shape, 200, large, partial(clustered, model, typical), call, METHODS
    )


def studies(rng: np.random.Generator, count: int) -> pd.DataFrame:
    errors = rng.lognormal(-1.5, 0.6, count)
    return pd.DataFrame({"y": rng.normal(rng.normal(0.2, 0.15, count), errors), "se": errors})


def tables(noise: np.ndarray, mix: float, rng: np.random.Generator) -> pd.DataFrame:
    """`noise` is in the two rows' log odds. A small `mix` leaves most tables nearly one row."""
    people = rng.lognormal(6.5, 0.8, noise.shape[1]).astype(int)
    r0 = rng.binomial(people, rng.beta(0.3 * mix, 0.7 * mix, len(people)))
    p0, p1 = special.expit(noise + np.array([[1.5], [-0.4]]))
    c0 = rng.binomial(r0, p0) + rng.binomial(people - r0, p1)
    return pd.DataFrame({"r0": r0, "r1": people - r0, "c0": c0, "c1": people - c0})


def precincts(rng: np.random.Generator, count: int, mix: float = 3) -> pd.DataFrame:
    return tables(rng.normal(0, 0.5, (2, count)), mix, rng)


def series(rng: np.random.Generator, count: int) -> pd.DataFrame:
    return tables(rng.normal(0, count**-0.5, (2, count)).cumsum(1), 3, rng)


def districts(rng: np.random.Generator, count: int) -> tuple[pd.DataFrame, Any]:
    """Places on a map, with rates that vary smoothly over it, and which of them adjoin."""
    places = rng.random((count, 2))
    waves = np.sin(places @ rng.normal(0, 6, (2, 20)) + rng.uniform(0, 7, 20))
    noise = (waves @ rng.normal(0, 0.15, (20, 2))).T + rng.normal(0, 0.1, (2, count))
    first, neighbour = scipy.spatial.Delaunay(places).vertex_neighbor_vertices
    return tables(noise, 3, rng), scipy.sparse.csr_array((1 + 0 * neighbour, neighbour, first))


def ecological(name: str, large: int, data: Any) -> Subject:
    call = partial(getattr(mf, name.partition(",")[0]), *MARGINS, seed=1)
    return Subject(name, "{:,} tables", 20, large, data, call)


SUBJECTS = [
    mixed("hregress", "", 25, 4000, random="1 + age"),
    mixed("hlogit", "", 25, 4000, random="1 + age"),
    mixed("hlogit", ", tiny groups", 2, 500),
    mixed("hpoisson", "", 25, 4000, random="1 + age"),
    mixed("hpoisson", ", overdispersed", 25, 300, overdispersion=True),
    Subject("hnormal", "{:,} studies", 10, 100, studies, partial(mf.hnormal, "y", "se", seed=1)),
    ecological("hier_ei", 200, precincts),
    ecological("hier_ei, segregated", 200, partial(precincts, mix=0.3)),
    ecological("dynamic_ei", 50, series),
    Subject(
        "dynamic_ei, on a map",
        "{:,} tables",
        20,
        50,
        districts,
        lambda data: mf.dynamic_ei(*MARGINS, data[0], W=data[1], seed=1),
    ),
    Subject(
        "tomography_plot", "{:,} tables", 20, 1000, precincts, partial(mf.tomography_plot, *MARGINS)
    ),
]
