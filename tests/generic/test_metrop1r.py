import ctypes
import math
import threading
import traceback

import numpy as np
import pytest
import scipy
from hypothesis import given, settings
from hypothesis import strategies as st

import mcmcfit as mf
from generic import posteriors
from generic.posteriors import normal, two_hills
from reference import assert_moments, assert_quantiles

ignore_short = pytest.mark.filterwarnings("ignore::mcmcfit.ConvergenceWarning")


@pytest.mark.parametrize("vectorized", [False, True])
def test_published_constrained_cauchy_table(vectorized):
    x, y = posteriors.birthwt()
    start = dict.fromkeys(x, 0.0) | {"smoke": 0.1, "ht": 0.1}
    fit = mf.metrop1r(
        posteriors.constrained_logit, start, args=(x.to_numpy(), y), vectorized=vectorized, seed=1
    )
    table = {"smoke": (0.11, 0.79, 1.59), "ptd": (0.35, 1.19, 2.08), "ht": (1.02, 2.02, 3.31)}
    assert_quantiles(fit, table, reference_ess=5000)
    assert (fit["smoke"] > 0).all() and (fit["ht"] > fit["ptd"]).all()
    assert fit.info["mcmc"] == 2500 and fit.info["acceptance_rate"] > 0.85


def boxed(inside, density=lambda p: 0.0):
    return lambda p: density(p) if inside(p) else -np.inf


AWKWARD = {
    "flat Hessian": (
        boxed(lambda p: abs(p[1]) < 1, lambda p: -(p[0] ** 2) / 2),
        [0.1, 0],
        [(0, 1), (0, 3**-0.5)],
    ),
    "truncated at 10": (boxed(lambda p: p[0] > 10, normal), 11, [(10.0981, 0.09719)]),
    "truncated at 40": (boxed(lambda p: p[0] > 40, normal), 41, [(40.02497, 0.02495)]),
    "corner": (boxed(lambda p: p.min() >= 0, lambda p: -p.sum()), [0, 0, 0], [(1, 1)] * 3),
    "simplex": (boxed(lambda p: p.min() > 0 and p.sum() < 1), [0.1, 0.1], [(1 / 3, 18**-0.5)] * 2),
    "ordered": (
        boxed(lambda p: p[0] < p[1], normal),
        [3, 4],
        [(side / math.sqrt(math.pi), math.sqrt(1 - 1 / math.pi)) for side in (-1, 1)],
    ),
    "kink": (lambda p: -abs(p).sum(), [1, 2], [(0, 2**0.5)] * 2),
    "pole": (
        boxed(lambda p: p[0] > 0, lambda p: -0.5 * math.log(p[0]) - p[0]),
        1,
        [(0.5, 0.5**0.5)],
    ),
    "ridge": (
        lambda p: normal(np.array([1e5 * (p[0] + p[1]), p[0] - p[1]])),
        [1, 2],
        [(0, 0.5)] * 2,
    ),
    "overflows far away": (lambda p: p[0] - math.exp(p[0]), 0, [(-0.5772157, math.pi / 6**0.5)]),
    "changes its argument": (lambda p: normal(np.subtract(p, 3, out=p)), 0, [(3, 1)]),
}


@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_densities(case):
    fun, start, moments = AWKWARD[case]
    fit = mf.metrop1r(fun, start, seed=2)
    assert_moments(fit, dict(zip(fit.names, moments, strict=True)))


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(-9, 9), st.floats(-1e3, 1e3)), min_size=1, max_size=4))
def test_units_and_distance_of_the_start_do_not_matter(axes):
    sds = 10.0 ** np.array([power for power, _ in axes])
    means = sds * [distance for _, distance in axes]
    fit = mf.metrop1r(lambda p: normal((p - means) / sds), 0 * means, vectorized=True, seed=3)
    assert_moments(fit, dict(zip(fit.names, zip(means, sds, strict=True), strict=True)))
    assert fit.info["mcmc"] == 2500


def test_forty_skewed_and_bounded_parameters():
    def gammas(p):
        return np.where((p > 0).all(1), (3 * np.log(abs(p)) - p).sum(1), -np.inf)

    fit = mf.metrop1r(gammas, np.ones(40), vectorized=True, seed=1)
    assert_moments(fit, dict.fromkeys(fit.names, (4, 2)))
    assert fit.info["mcmc"] < 30_000


def test_a_centred_hierarchy_whose_mode_is_in_the_neck_of_its_funnel():
    y = np.random.default_rng(0).normal(0, 3, 30)

    def centred(p):
        log_sd, effects = p[:, 0], p[:, 1:]
        return (
            normal(log_sd[:, None])
            + normal(effects / np.exp(p[:, :1]))
            - 30 * log_sd
            + normal(y - effects)
        )

    grid = np.linspace(-3, 3, 601)
    spreads = np.sqrt(1 + np.exp(2 * grid))[:, None]
    weights = scipy.special.softmax(scipy.stats.norm.logpdf(y, 0, spreads).sum(1) - grid**2 / 2)
    mean = weights @ grid
    fit = mf.metrop1r(centred, np.zeros(31), vectorized=True, seed=1)
    assert_moments(fit, {"theta[1]": (mean, (weights @ (grid - mean) ** 2) ** 0.5)})


def test_finds_and_weighs_a_second_mode():
    fit = mf.metrop1r(two_hills, [0, 0], seed=4)
    assert fit.info["modes"] == 2 and "2 modes" in repr(fit)
    assert (fit["theta[1]"] > 5).mean() == pytest.approx(0.25, abs=0.03)


def test_murrays_correlation_has_both_modes_in_proportion():
    fit = mf.metrop1r(posteriors.murray, 0, names=["rho"], seed=5)
    assert_moments(fit, {"rho": (0, posteriors.MURRAY_SQUARE**0.5)})
    assert (abs(fit["rho"]) < 0.5).mean() == pytest.approx(posteriors.MURRAY_MIDDLE, abs=0.03)


@pytest.mark.parametrize("run", [{"mcmc": 5000}, {"chains": 1}])
def test_a_plain_walk_stuck_in_modes_warns_and_points_to_tempering(run):
    with pytest.warns(mf.ConvergenceWarning, match="tempering"):
        fit = mf.metrop1r(two_hills, [0, 0], tune=1, **run, seed=6)
    assert not fit.info["converged"]


@pytest.mark.parametrize(
    ("arguments", "sd"), [({"V": 4}, 2), ({"tune": 3}, 3), ({"V": [[4]], "tune": 2}, 4)]
)
def test_plain_walk_takes_the_steps_it_is_given(arguments, sd):
    fit = mf.metrop1r(normal, 1, **arguments, mcmc=5000, seed=7)
    assert fit.info["acceptance_rate"] == pytest.approx(2 / np.pi * np.arctan(2 / sd), abs=0.015)


@ignore_short
def test_given_V_and_start_it_calls_fun_only_to_sample():
    calls = []
    fun = lambda p: calls.append(p) or normal(p)  # noqa: E731
    mf.metrop1r(fun, 0, V=1, start={"theta[1]": 1}, chains=1, burnin=0, mcmc=50)
    assert len(calls) < 55 and len({id(point) for point in calls}) == len(calls)


def test_a_python_function_is_never_called_from_two_threads_at_once():
    lock = threading.Lock()

    def fun(p):
        assert lock.acquire(blocking=False)
        value = normal(p)
        lock.release()
        return value

    assert mf.metrop1r(fun, [0], mcmc=10_000, seed=1).info["converged"]


def test_low_level_callables_give_the_draws_of_the_same_python_function():
    number, pointer = ctypes.c_double, ctypes.POINTER(ctypes.c_double)
    centre = number(2.0)
    plain = ctypes.CFUNCTYPE(number, ctypes.c_int, pointer)(lambda n, x: -((x[n - 1] - 2) ** 2))
    with_data = ctypes.CFUNCTYPE(number, ctypes.c_int, pointer, ctypes.c_void_p)(
        lambda n, x, data: -((x[0] - ctypes.cast(data, pointer)[0]) ** 2)
    )
    expected = mf.metrop1r(lambda x: -((float(x[0]) - 2) ** 2), 0, seed=8).draws
    data = ctypes.cast(ctypes.pointer(centre), ctypes.c_void_p)
    for fun in (scipy.LowLevelCallable(plain), scipy.LowLevelCallable(with_data, data)):
        np.testing.assert_array_equal(mf.metrop1r(fun, 0, seed=8).draws, expected)
    with pytest.raises(mf.InputError, match="signature"):
        mf.metrop1r(scipy.LowLevelCallable(ctypes.CFUNCTYPE(number, number)(abs)), 0)


@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize("kind", [KeyError, ZeroDivisionError])
def test_an_exception_comes_out_with_its_traceback_and_the_point(vectorized, kind):
    def fragile(p):
        if (p > 2).any():
            raise kind("too large")
        return normal(p)

    with pytest.raises(kind, match="too large") as caught:
        mf.metrop1r(fragile, 0, vectorized=vectorized, seed=1)
    assert traceback.extract_tb(caught.tb)[-1].name == "fragile"
    assert float(caught.value.__notes__[0].split("[")[1].split("]")[0]) > 2


@pytest.mark.parametrize(
    ("fun", "start", "arguments", "message"),
    [
        (lambda p: -np.inf, [1.5], {}, r"-inf at theta_init, the point \[1.5\]"),
        (lambda p: np.nan, [1.5], {}, r"nan at the point \[1.5\]"),
        (lambda p: np.nan if p[0] > 1 else normal(p), 0, {}, r"nan at the point \[\d"),
        (lambda p: np.inf, [1.5], {}, "returned inf"),
        (lambda p: -(p**2), [1, 2], {}, r"point \[1.0, 2.0\].*summed"),
        (lambda p: None, 0, {}, "returned None"),
        (lambda p: p[0] > 0, 1, {}, "one number"),
        (lambda p: -(p[0] ** 2), [0, 0], {}, r"never falls as 'theta\[2\]'"),
        (lambda p: p[0] ** 2, 1, {}, "not its negative"),
        (lambda p: -(p**2).sum(), [1, 2], {"vectorized": True}, "one log density for each"),
        (lambda p: -(p[:, 0] ** 2) - (p**2).sum(), 1, {"vectorized": True}, "axis=1"),
        (normal, [0, np.nan], {}, "finite"),
        (normal, [], {}, "vector"),
        (normal, np.zeros(501), {}, "1 to 500"),
        (normal, [0, 0], {"names": ["a", "a"]}, "2 different names"),
        (normal, [0, 0], {"V": [[1, 2], [2, 1]]}, "positive definite"),
        (normal, [0, 0], {"tune": 0}, "positive"),
        (posteriors.linkage, 0.5, {"start": {"theta[1]": 2}}, "-inf at start"),
        ("normal", 0, {}, "must be a function"),
    ],
)
def test_refusals(fun, start, arguments, message):
    with pytest.raises(mf.InputError, match=message):
        mf.metrop1r(fun, start, **arguments, seed=1)


@pytest.mark.parametrize("unit", [1e-6, 1, 1e3, 1e9])
@pytest.mark.parametrize("scale", ["sd", "variance", "log sd"])
def test_a_regression_started_at_zeros_and_ones_whatever_its_units(unit, scale):
    rng = np.random.default_rng(1)
    x = np.column_stack([np.ones(200), rng.normal(2000, 10, 200)])
    y = unit * (x @ [20, 0.1] + rng.normal(size=200))
    slopes, (scatter,), *_ = np.linalg.lstsq(x, y)

    def log_posterior(p):
        if p[2] <= 0 and scale != "log sd":
            return -np.inf
        log_sd = p[2] if scale == "log sd" else math.log(p[2]) / (1 + (scale == "variance"))
        prior = 0 if scale == "log sd" else -math.log(p[2])
        return prior - 200 * log_sd - ((y - x @ p[:2]) ** 2).sum() / 2 * np.exp(-2 * log_sd)

    fit = mf.metrop1r(log_posterior, [0, 0, 1], seed=1)
    sd = (scatter / 196 * np.linalg.inv(x.T @ x)[1, 1]) ** 0.5
    assert_moments(fit, {"theta[2]": (slopes[1], sd)})
    assert fit.info["mcmc"] == 2500 and fit.info["modes"] == 1
