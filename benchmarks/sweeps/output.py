import atexit
import functools
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from scipy import signal

import mcmcfit as mf
from mcmcfit.results.plots import KINDS
from subjects import Subject
from sweeps.regressions import FORMULA, RESPONSES, survey

WIDE = "4 x 4,000 draws of {:,} parameters"


def draws(rng: np.random.Generator, parameters: int, length: int = 4000) -> np.ndarray:
    """Autocorrelated chains on many scales, of which every third parameter is skewed."""
    values = signal.lfilter([0.6], [1, -0.8], rng.normal(size=(4, length, parameters)), axis=1)
    values[:, :, ::3] = np.exp(values[:, :, ::3])
    return values * 10 ** rng.uniform(-3, 3, parameters)


def runs(rng: np.random.Generator, parameters: int) -> list[mf.Chain]:
    return [mf.Chain(chain[None]) for chain in draws(rng, parameters)]


def logits(rng: np.random.Generator, rows: int) -> list[mf.Chain]:
    frame, eta = survey(rng, rows)
    frame["y"] = RESPONSES["logit"](eta, rng)
    return [mf.logit(formula, frame, prior="weak", seed=1) for formula in (FORMULA, "y ~ age")]


@functools.cache
def scratch() -> Path:
    folder = tempfile.TemporaryDirectory()
    atexit.register(folder.cleanup)
    return Path(folder.name)


def saved(rng: np.random.Generator, parameters: int) -> Path:
    mf.Chain(draws(rng, parameters)).save(scratch() / "fit.npz")
    return scratch() / "fit.npz"


def coda_files(rng: np.random.Generator, parameters: int) -> Path:
    return mf.Chain(draws(rng, parameters)).to_coda(scratch() / "fit")[0]


def plot(kind: str) -> Subject:
    def chain(rng: np.random.Generator, length: int) -> mf.Chain:
        return mf.Chain(draws(rng, 12, length))

    shape = "4 x {:,} draws of 12 parameters"
    return Subject(f"Chain.plot, {kind}", shape, 500, 5000, chain, lambda fit: fit.plot(kind))


def only_the_call(function: Any) -> Any:
    """For a function that returns a `Chain`, whose methods have their own row."""
    return lambda data: function(data).draws


SUBJECTS = [
    Subject("Chain", WIDE, 5, 100, draws, mf.Chain),
    Subject(
        "Chain, long",
        "4 x {:,} draws of 3 parameters",
        500,
        20_000,
        lambda rng, length: draws(rng, 3, length),
        mf.Chain,
    ),
    *map(plot, KINDS),
    *(
        Subject(f"diagnostics.{name}", WIDE, 5, 100, draws, getattr(mf.diagnostics, name))
        for name in mf.diagnostics.__all__
    ),
    Subject("join", WIDE, 5, 100, runs, only_the_call(mf.join)),
    Subject("load", WIDE, 5, 100, saved, only_the_call(mf.load)),
    Subject("read_coda", WIDE, 5, 20, coda_files, only_the_call(mf.read_coda)),
    Subject("compare", "two logits of {:,} rows", 200, 10_000, logits, mf.compare),
    Subject("bayes_factor", "two logits of {:,} rows", 200, 10_000, logits, mf.bayes_factor),
    Subject("table", WIDE, 5, 100, runs, lambda fits: mf.table(fits, format="latex")),
    Subject(
        "datasets.load",
        "{:,} calls",
        1,
        10,
        lambda rng, calls: rng.choice(mf.datasets.available().index, calls),
        lambda names: [mf.datasets.load(name) for name in names],
    ),
    Subject(
        "datasets.available",
        "{:,} calls",
        1,
        10,
        lambda _, calls: range(calls),
        lambda calls: [mf.datasets.available() for _ in calls],
    ),
]
