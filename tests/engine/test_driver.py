"""The driver, on a kernel that only counts."""

import os
import pickle
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import threadpoolctl
from hypothesis import given
from hypothesis import strategies as st

import mcmcfit as mf
from mcmcfit._engine import crews, driver
from mcmcfit._engine.run import Recipe
from mcmcfit._engine.settings import Settings
from mcmcfit._kernels.blueprint import Blueprint
from mcmcfit._kernels.probes import Counter

pytestmark = pytest.mark.filterwarnings("ignore::mcmcfit.ConvergenceWarning")
RECIPE = Recipe(Blueprint(Counter), ("sweep", "tuned", "uniform"), "counting", burnin=7)
BIRTHS = mf.datasets.load("birthwt")


def count(recipe=RECIPE, **options):
    settings = Settings(**options)
    return mf.Chain._sample(recipe, [{} for _ in range(settings.chains)], settings, {})


def logit(**options):
    return mf.logit("low ~ age + smoke", BIRTHS, **options)


@given(st.integers(0, 30), st.integers(9, 60), st.integers(1, 9), st.integers(1, 40))
def test_kept_sweeps_and_extension(burnin, mcmc, thin, more):
    fit = count(burnin=burnin, mcmc=mcmc, thin=thin, seed=1)
    assert (fit["sweep"] == np.arange(burnin + thin, burnin + mcmc + 1, thin)).all()
    assert (fit["tuned"] == burnin).all()
    whole = count(burnin=burnin, mcmc=mcmc + more, thin=thin, seed=1)
    assert np.array_equal(fit.extend(more).draws, whole.draws)
    assert np.array_equal(fit.extend(more).draws, whole.draws), "extending changed the original"


def test_seeds():
    first, second = count(mcmc=5), count(mcmc=5)
    assert len(np.unique([first["uniform"], second["uniform"]])) == 40
    assert np.array_equal(count(mcmc=5, seed=first.info["seed"]).draws, first.draws)
    sequence = np.random.SeedSequence(3)
    assert np.array_equal(count(mcmc=5, seed=sequence).draws, count(mcmc=5, seed=sequence).draws)
    rng = np.random.default_rng(3)
    assert not np.array_equal(count(mcmc=5, seed=rng).draws, count(mcmc=5, seed=rng).draws)
    assert np.array_equal(count(mcmc=5, seed=2, chains=2).draws, count(mcmc=5, seed=2).draws[:2])


def test_runs_until_converged():
    fit = logit(seed=1, thin=40)
    assert fit.info["converged"] and fit.info["mcmc"] > 4000
    summary = fit.extend(ess=3000).summary()
    assert (summary[["ess_bulk", "ess_tail"]] > 3000).all(axis=None)
    assert (summary["r_hat"] < 1.01).all()


def test_gives_up_at_the_cap_and_names_the_worst():
    with pytest.warns(mf.ConvergenceWarning, match=r"tuned \(never moved.*sweep \(R-hat") as caught:
        fit = count(replace(RECIPE, length=200, cap=5))
    assert fit.info["mcmc"] == 1000 and not fit.info["converged"]
    assert caught[0].filename == __file__
    assert "NOT CONVERGED" in repr(fit)


def test_a_fixed_parameter_may_be_constant():
    with pytest.warns(mf.ConvergenceWarning, match="1 of 3 parameters"):
        count(replace(RECIPE, fixed=("tuned",)), mcmc=2000, seed=0)


def test_stops_extending_at_the_memory_cap(monkeypatch):
    monkeypatch.setattr(driver, "MOST_AUTOMATIC_BYTES", 500_000)
    assert 400_000 < count().draws.nbytes <= 500_000


def test_refuses_draws_that_cannot_fit():
    with pytest.raises(mf.InputError, match=r"GB.*thin=\d+"):
        logit(mcmc=10**13)
    with pytest.raises(mf.InputError, match="thin="):
        logit().extend(10**13)


def test_a_failing_chain_is_named():
    with pytest.raises(ArithmeticError) as caught:
        count(replace(RECIPE, kernel=Blueprint(Counter, failing=30)), mcmc=100)
    assert "sweeps" in caught.value.__notes__[0] and "chain" in caught.value.__notes__[1]


@pytest.mark.parametrize("executor", [None, ThreadPoolExecutor(2)], ids=["threads", "executor"])
def test_ctrl_c_keeps_the_draws(executor, monkeypatch):
    def interrupt_once_all_have_drawn(self, done, total):
        if not sent and all(crew.sweeps(chain) > 2 * 10**5 for chain in crew.chains):
            sent.append(os.kill(os.getpid(), signal.SIGINT))

    def note_crew(self, run):
        nonlocal crew
        crew = self
        initialise(self, run)

    sent, crew, initialise = [], None, crews.Crew.__init__
    monkeypatch.setattr(crews.Crew, "__init__", note_crew)
    monkeypatch.setattr(driver.Progress, "show", interrupt_once_all_have_drawn)
    with pytest.raises(KeyboardInterrupt) as caught:
        count(mcmc=10**11, thin=10**5, seed=5, chains=3, executor=executor)
    monkeypatch.undo()
    part = pickle.loads(pickle.dumps(caught.value)).fit
    assert part.draws.shape[1] > 0 and not part.info["converged"]
    furthest = max(chain.sweeps for chain in part._run.checkpoints)
    whole = count(mcmc=furthest + 10**5, thin=10**5, seed=5, chains=3)
    for more in (1, furthest + 10**5 - part.info["mcmc"]):
        resumed = pickle.loads(pickle.dumps(part)).extend(more).draws
        assert np.array_equal(resumed, whole.draws[:, : resumed.shape[1]])
    assert resumed.shape == whole.draws.shape
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("mcmcfit")]


def test_progress_bar(capsys):
    logit()
    assert capsys.readouterr().err == ""
    logit(progress=True)
    assert "Sampling" in capsys.readouterr().err


def test_fits_at_once_disturb_neither_each_other_nor_blas():
    def threads():
        return [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]

    before = threads()
    lengths = [20000, 1000, 40000, 5000, 30000, 2000]
    with ThreadPoolExecutor(3) as pool:
        fits = list(pool.map(lambda mcmc: logit(mcmc=mcmc, seed=mcmc), lengths))
        assert threads() == before
    for fit, mcmc in zip(fits, lengths, strict=True):
        assert np.array_equal(fit.draws, logit(mcmc=mcmc, seed=mcmc).draws)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"chains": 0}, "chains must be at least 1"),
        ({"mcmc": 10.5}, "mcmc must be a whole number"),
        ({"mcmc": np.inf}, "mcmc must be a whole number"),
        ({"burnin": -1}, "burnin must be at least 0"),
        ({"mcmc": 5, "thin": 10}, "lower thin"),
        ({"seed": "abc"}, "seed must be"),
        ({"start": {"Age": 0}}, "Did you mean 'age'"),
        ({"start": [{"age": 0}]}, "list of 4"),
        ({"start": [0, 0, 0]}, "must map parameter names"),
        ({"start": {"age": np.nan}}, "finite number"),
        ({"executor": object()}, "get_executor"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(mf.InputError, match=message):
        logit(**options)


def test_an_unknown_argument_is_a_type_error():
    with pytest.raises(TypeError, match="Did you mean 'burnin'"):
        logit(burn_in=10)
    with pytest.raises(TypeError, match=r"offset=np\.log"):
        logit(exposure="age")
