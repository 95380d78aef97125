import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage, special, stats

import mcmcfit as mf
from subjects import Subject

SITES, PIXELS, NODES = "{:,} sites", "{:,} pixels", "{:,} nodes"
ATTRIBUTES = "edges + nodematch('year') + nodematch('sex') + nodecov('income')"
FRIENDSHIP = ATTRIBUTES + " + gwesp(0.25) + gwdegree(0.5)"
ADVICE = ATTRIBUTES + " + mutual + gwesp(0.25)"


def square(sites: int) -> tuple[int, int]:
    return (math.isqrt(sites),) * 2


def smooth(rng: np.random.Generator, sites: int, reach: float) -> np.ndarray:
    values = ndimage.gaussian_filter(rng.normal(size=square(sites)), reach)
    return values / values.std()


def land_use(rng: np.random.Generator, sites: int) -> np.ndarray:
    """Three kinds of cover in ragged patches, which no Potts model made."""
    return np.argmax([smooth(rng, sites, 2) + smooth(rng, sites, 0) for _ in range(3)], axis=0)


def quadrats(rng: np.random.Generator, sites: int) -> pd.DataFrame:
    """A species that likes wet, low ground, and something unmeasured that is patchy too."""
    wet, height, unmeasured = (smooth(rng, sites, reach) for reach in (1, 4, 2))
    present = rng.random(wet.shape) < special.expit(wet - 0.6 * height + 1.5 * unmeasured - 0.5)
    row, col = np.indices(wet.shape)
    columns = {"present": present, "wet": wet, "height": 900 + 200 * height, "r": row, "c": col}
    return pd.DataFrame({name: grid.ravel() for name, grid in columns.items()})


def scan(rng: np.random.Generator, pixels: int) -> np.ndarray:
    """Three tissues in smooth regions, under noise."""
    tissue = np.digitize(smooth(rng, pixels, 5), [-0.6, 0.5])
    return rng.normal(np.array([60, 100, 150])[tissue], np.array([15, 20, 20])[tissue])


def school(directed: bool) -> Callable[[np.random.Generator, int], dict[str, Any]]:
    def data(rng: np.random.Generator, size: int) -> dict[str, Any]:
        """Pupils who meet within their year, and then meet their friends' friends."""
        year, sex = rng.integers(4, size=size), rng.integers(2, size=size)
        income = rng.lognormal(3, 0.4, size)
        odds = np.exp(2 * (year[:, None] == year) + 0.5 * (sex[:, None] == sex))
        ties = np.triu(rng.random(odds.shape) < 2.2 * size * odds / odds.sum(), 1)
        ties |= ties.T
        paths = ties.astype(np.float32) @ ties.astype(np.float32)
        ties = np.triu(ties | (rng.random(odds.shape) < 0.12 * paths), 1)
        ties |= ties.T
        if directed:
            ties &= rng.random(odds.shape) < 0.6
        nodes = pd.DataFrame({"year": year, "sex": sex, "income": income})
        return {"graph": ties, "nodes": nodes, "directed": directed}

    return data


def potts(method: str, large: int) -> Subject:
    def call(grid: np.ndarray) -> mf.Chain:
        return mf.potts(grid, method=method, seed=1)

    return Subject(f"potts, {method}", SITES, 100, large, land_use, call)


def autologistic(method: str, large: int) -> Subject:
    def call(data: pd.DataFrame) -> mf.Chain:
        formula = "present ~ wet + height"
        return mf.autologistic(formula, data, row="r", col="c", method=method, seed=1)

    return Subject(f"autologistic, {method}", SITES, 100, large, quadrats, call)


def hidden_potts(method: str, large: int) -> Subject:
    def call(image: np.ndarray) -> mf.Chain:
        return mf.hidden_potts(image, 3, method=method, seed=1)

    return Subject(f"hidden_potts, {method}", PIXELS, 1024, large, scan, call)


def ergm(name: str, formula: str, directed: bool = False) -> Subject:
    def call(data: dict[str, Any]) -> mf.Chain:
        return mf.ergm(formula, **data, seed=1)

    return Subject(f"ergm, {name}", NODES, 30, 50 if directed else 100, school(directed), call)


def simulate_graphs(data: dict[str, Any]) -> list[pd.DataFrame]:
    theta = [-np.log(len(data["graph"])), 1]
    return mf.network.simulate("edges + gwesp(0.25)", coefficients=theta, draws=100, **data, seed=1)


def simulate_lattice(method: str) -> Subject:
    def call(shape: tuple[int, int]) -> np.ndarray:
        return mf.lattice.simulate(shape, 0.8, 3, method=method, seed=1)

    return Subject(f"lattice.simulate, {method}", SITES, 100, 40_000, shapes, call)


def shapes(_: np.random.Generator, sites: int) -> tuple[int, int]:
    return square(sites)


def exchange(counts: np.ndarray) -> mf.Chain:
    x = np.vander(np.linspace(-1, 1, len(counts)), 2)
    return mf.exchange(
        lambda y: y @ x,
        lambda theta, rng: rng.poisson(np.exp(x @ theta)),
        counts,
        [0, 0],
        prior=stats.norm(0, 2),
        seed=1,
    )


SUBJECTS = [
    potts("auto", 40_000),
    potts("exchange", 400),
    potts("reduced", 40_000),
    potts("pseudolikelihood", 40_000),
    autologistic("auto", 25_000),
    autologistic("pseudolikelihood", 10_000),
    hidden_potts("mcmc", 40_000),
    hidden_potts("anneal", 10_000),
    hidden_potts("vb", 65_536),
    *map(simulate_lattice, ("perfect", "swendsen_wang", "gibbs")),
    Subject(
        "lattice.log_normalizer",
        "{:,} rows of 12 sites",
        12,
        1000,
        lambda _, rows: (rows, 12),
        lambda shape: mf.lattice.log_normalizer(shape, [0.4, 0.8]),
    ),
    Subject("lattice.equal_pairs", SITES, 100, 100_000, land_use, mf.lattice.equal_pairs),
    ergm("independent ties", ATTRIBUTES),
    ergm("clustered", FRIENDSHIP),
    ergm("directed", ADVICE, directed=True),
    Subject("network.simulate", NODES + ", 100 graphs", 30, 100, school(False), simulate_graphs),
    Subject(
        "network.statistics",
        NODES,
        30,
        300,
        school(False),
        lambda data: mf.network.statistics(FRIENDSHIP, **data),
    ),
    Subject("exchange", "{:,} counts", 20, 200, lambda rng, size: rng.poisson(3, size), exchange),
]
