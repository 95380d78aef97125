"""gibbs, its ready steps, and the Gibbs stopper."""

import math
import traceback

import numpy as np
import pytest

import mcmcfit as mf
from generic.posteriors import LINKAGE, draw_x, linkage, normal, two_hills, y_given_x
from reference import assert_moments

ignore_short = pytest.mark.filterwarnings("ignore::mcmcfit.ConvergenceWarning")


def augmented_linkage(counts, error=0, **options):
    a, b, c, d = counts

    def shapes(state):
        return state["z"] + d + 1 + error, b + c + 1

    def density(state, grid=np.array([0.55, 0.65, 0.85])):  # noqa: B008
        p, q = shapes(state)
        constant = math.lgamma(p + q) - math.lgamma(p) - math.lgamma(q)
        return np.exp(constant + (p - 1) * np.log(grid) + (q - 1) * np.log1p(-grid))

    steps = {
        "z": lambda state, rng: rng.binomial(a, state["t"] / (2 + state["t"])),
        "t": lambda state, rng: rng.beta(*shapes(state)),
    }
    record = {"mean": lambda s: shapes(s)[0] / sum(shapes(s)), "density": density}
    return mf.gibbs(steps, lambda rng: {"t": rng.random()}, record=record, store=["t"], **options)


@pytest.mark.parametrize("counts", LINKAGE)
def test_linkage_and_rao_blackwellisation(counts):
    fit, (mean, sd, _) = augmented_linkage(counts, seed=1), LINKAGE[counts]
    assert_moments(fit, {"t": (mean, sd)})
    errors = fit.summary()["mcse"]
    assert abs(fit.average("mean") - mean) < 4.5 * errors["mean"] < 4.5 * errors["t"] / 2
    exact = mf.quadrature(linkage, 0.5, args=(counts,)).marginal("theta[1]", [0.55, 0.65, 0.85])
    assert (abs(fit.average("density") - exact.to_numpy()) < 4.5 * errors.iloc[2:] + 1e-4).all()
    assert "z" not in fit


@ignore_short
def test_rao_blackwellisation_lowers_the_actual_error():
    counts = (14, 0, 1, 5)
    fit = augmented_linkage(counts, chains=60, mcmc=50, burnin=10, seed=2)
    plain, smoothed = (np.mean((fit[n].mean(1) - LINKAGE[counts][0]) ** 2) for n in ("t", "mean"))
    assert smoothed < plain / 4


def table_sampler(table, **options):
    def draw(chances, rng):
        return int(np.searchsorted(chances.cumsum(), chances.sum() * rng.random()))

    steps = {
        "row": lambda state, rng: draw(table[:, state["column"]], rng),
        "column": lambda state, rng: draw(table[state["row"]], rng),
    }
    return mf.gibbs(steps, [{"column": 0}, {"column": 3}], mcmc=1500, **options)


def test_two_islands_warn_and_fail_the_stopper():
    table = np.kron(np.diag([0.8, 0.2]), [[0.1, 0.2], [0.3, 0.4]])
    with pytest.warns(mf.ConvergenceWarning, match="islands.*tempering"):
        fit = table_sampler(table, seed=3)
    check = mf.gibbs_stopper(fit, lambda cell: math.log(table[tuple(cell.astype(int))]))
    assert not check.passed and check.table["gap"].iloc[-1] == pytest.approx(0.3, abs=0.03)
    bridged = table + 0.1
    fit = table_sampler(bridged, seed=3)
    assert mf.gibbs_stopper(fit, lambda cell: math.log(bridged[tuple(cell.astype(int))])).passed


@pytest.mark.parametrize("error", [0, 1])
def test_the_stopper_sees_a_wrong_conditional_that_r_hat_passes(error):
    counts = (14, 0, 1, 5)
    fit = augmented_linkage(counts, 2 * error, seed=4)
    assert fit.info["converged"]
    assert mf.gibbs_stopper(fit, linkage, names=["t"], args=(counts,)).passed == (not error)


@pytest.mark.parametrize("share", [0.25, 0.5])
def test_the_stopper_sees_modes_in_the_wrong_proportion(share):
    fit = mf.metrop1r(two_hills, [0, 0], args=(share,), vectorized=True, seed=5)
    check = mf.gibbs_stopper(fit, two_hills, vectorized=True)
    assert check.passed == (share == 0.25) == ("NOT" not in repr(check))
    assert (check.table["spread"].iloc[-1] < 0.3) == check.passed


@pytest.mark.parametrize("step", [mf.metropolis_step, mf.slice_step])
def test_ready_steps_tune_themselves_to_any_scale_and_shape(step):
    scales = np.array([[0.01, 0.02], [0.03, 0.01]])
    steps = {
        "x": draw_x,
        "y": step(y_given_x),
        "wide": step(lambda value, state: -value / 1e5 if value > 0 else -np.inf),
        "grid": step(lambda value, state: normal((value / scales).ravel())),
    }
    fit = mf.gibbs(steps, {"y": 3, "wide": 1, "grid": np.zeros((2, 2))}, seed=6)
    assert_moments(fit, {"x": (0, 1), "y": (0, 1), "wide": (1e5, 1e5), "grid[2, 1]": (0, 0.03)})
    assert np.mean(fit["x"] * fit["y"]) == pytest.approx(0.6, abs=0.15)
    assert fit.block("grid").std((0, 1)) == pytest.approx(scales, rel=0.15)


@ignore_short
def test_blocks_keep_their_types_and_may_be_drawn_together_or_in_place():
    def count(state, rng):
        assert type(state["n"]) is int and state["flags"].dtype == bool
        state["flags"][state["n"] % 2] ^= True
        return state["n"] + 1, state["flags"]

    init = {"n": 0, "flags": np.zeros(2, bool)}
    fit = mf.gibbs({("n", "flags"): count}, init, start={"n": 10}, burnin=0, mcmc=2).extend(2)
    assert (fit.draws == [[11, 1, 0], [12, 1, 1], [13, 0, 1], [14, 0, 0]]).all()
    assert not init["flags"].any() and "began at one point" in repr(fit)


def test_an_exception_comes_out_with_its_traceback_and_the_state():
    def fragile(state, rng):
        return 1 / (state["x"] < 2)

    with pytest.raises(ZeroDivisionError) as caught:
        mf.gibbs({"x": lambda state, rng: rng.normal(), "y": fragile}, {"x": 0, "y": 0}, seed=1)
    assert traceback.extract_tb(caught.tb)[-1].name == "fragile"
    assert "'y' from the state {'x': 2." in caught.value.__notes__[0]


def noise(state, rng):
    return rng.normal()


@pytest.mark.parametrize(
    ("steps", "init", "arguments", "message"),
    [
        ([noise], {}, {}, "must be a dict"),
        ({"x": 1}, {}, {}, "to functions"),
        ({"x": noise}, [1, 2], {}, "init must be"),
        ({"x": noise}, [{"x": 0}] * 5, {}, "chains=5"),
        ({"x": noise}, {"x": [0, 0]}, {}, r"shape \(2,\) in every sweep"),
        ({"x": noise}, {"x": "a"}, {}, "must be a number"),
        ({"x": noise}, {"x": np.nan}, {}, "finite"),
        ({"x": lambda s, r: None}, {"x": 0}, {}, "came out as None"),
        ({"x": lambda s, r: s["x"] * 1e10}, {"x": 1}, {}, "not finite"),
        ({"x": mf.slice_step(lambda x, s: 0)}, {}, {}, "init needs a value for 'x'"),
        ({"x": mf.slice_step(lambda x, s: -np.inf)}, {"x": 0}, {}, "-inf at its current"),
        ({"x": mf.metropolis_step(lambda x, s: np.nan)}, {"x": 0}, {}, "'x' returned nan"),
        ({"x": noise}, {}, {"store": ["y"]}, "no step draws"),
        ({"x": noise}, {}, {"record": {"x": len}}, "already a block"),
    ],
)
def test_refusals(steps, init, arguments, message):
    with pytest.raises(mf.InputError, match=message):
        mf.gibbs(steps, init, **arguments)


def test_a_metropolis_step_learns_a_block_of_ten_unlike_scales():
    sds = np.geomspace(0.02, 20, 10)
    steps = {"x": mf.metropolis_step(lambda x, _: -0.5 * (x / sds) @ (x / sds))}
    fit = mf.gibbs(steps, {"x": np.zeros(10)}, seed=1)
    assert_moments(fit, {name: (0, sd) for name, sd in zip(fit.names, sds, strict=True)})
