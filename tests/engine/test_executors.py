"""Chains on other processes give the draws that they give on threads."""

import multiprocessing
import os
import signal
from concurrent.futures import Executor, ProcessPoolExecutor

import distributed
import numpy as np
import pytest

import mcmcfit as mf
from every import EXAMPLES, LOCAL_ONLY, RUN, same

pytestmark = pytest.mark.filterwarnings("ignore::mcmcfit.ConvergenceWarning")
BIRTHS = mf.datasets.load("birthwt")


class Watched(Executor):
    """Counts the tasks, and those that carry the data; calls `before(count)` ahead of each."""

    def __init__(self, executor, before=lambda count: None):
        self.executor, self.before, self.tasks, self.laden = executor, before, 0, 0

    def submit(self, function, token, recipe, *arguments):
        self.tasks += 1
        self.laden += recipe is not None
        self.before(self.tasks)
        return self.executor.submit(function, token, recipe, *arguments)


@pytest.fixture(scope="module")
def client():
    local = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module", params=["processes", "dask"])
def executor(request):
    if request.param == "dask":
        yield request.getfixturevalue("client").get_executor()
        return
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        yield pool


def test_every_sampler(executor):
    for name in sorted(EXAMPLES.keys() - LOCAL_ONLY):
        call = EXAMPLES[name]
        assert same(call(mcmc=60, executor=executor, **RUN), call(mcmc=60, **RUN)), name


def test_running_until_converged_does_not_send_the_data_again(executor):
    watched = Watched(executor)
    arguments = {"seed": 3, "thin": 100, "chains": 4}
    fit = mf.logit("low ~ age", BIRTHS, executor=watched, **arguments)
    assert fit.info["mcmc"] > 10000, "the run was not extended"
    assert same(fit, mf.logit("low ~ age", BIRTHS, **arguments))
    longer = fit.extend(ess=3000, executor=watched)
    assert same(longer, fit.extend(ess=3000))
    # Once with each chain at the start, and once more for a worker that none of those reached.
    assert watched.laden <= 4 + 1 < watched.tasks / 3


def test_a_lone_worker_is_sent_the_data_once_for_all_chains():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        watched = Watched(pool)
        mf.logit("low ~ age", BIRTHS, executor=watched, chains=8).extend(50, executor=watched)
    assert watched.laden == 1


def test_a_worker_killed_in_mid_run(client):
    def kill(count):
        if count == 8:
            os.kill(min(client.run(os.getpid).values()), signal.SIGKILL)

    watched = Watched(client.get_executor(), kill)
    arguments = {"seed": 4, "mcmc": 3_000_000, "thin": 3000}
    fit = mf.logit("low ~ age", BIRTHS, executor=watched, **arguments)
    assert watched.tasks >= 8
    assert same(fit, mf.logit("low ~ age", BIRTHS, **arguments))


def test_dask_carries_a_lambda(client):
    arguments = {"prior": lambda beta: -np.abs(beta).sum(), "mcmc": 200, "seed": 5}
    fit = mf.logit("low ~ age", BIRTHS, executor=client.get_executor(), **arguments)
    assert same(fit, mf.logit("low ~ age", BIRTHS, **arguments))
