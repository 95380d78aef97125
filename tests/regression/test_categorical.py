import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import mcmcfit as mf
from reference import assert_moments, grid_moments
from regression.comparing import moments

PARTIES = ("CDA", "D66", "PvdA", "VVD")


def test_oprobit_matches_a_long_run_of_mcmcpack():
    housing = mf.datasets.load("housing").astype(dict.fromkeys(["Infl", "Type", "Cont"], str))
    fit = mf.oprobit("Sat ~ Infl + Type + Cont", housing, weights="Freq", seed=1)
    expected = {
        "Intercept": (0.95944, 0.07458),
        "Infl[T.Low]": (-0.78389, 0.07624),
        "Type[T.Tower]": (0.34766, 0.07237),
        "Cont[T.Low]": (-0.22258, 0.05826),
        "gamma[2]": (0.72802, 0.03051),
    }
    assert_moments(fit, expected, 16_000)
    assert "0 divides 'Low' from 'Medium'; gamma[2] divides 'Medium' from 'High'" in str(fit)


@pytest.mark.parametrize("counts", [(8, 2, 2, 8), (30, 1, 5, 1)])
@pytest.mark.parametrize("ceiling", [None, 1.2])
def test_rare_categories_match_quadrature(counts, ceiling):
    def log_density(beta, second, third):
        cuts = special.ndtr([-beta, second - beta, third - beta])
        chances = np.diff(cuts, axis=0, prepend=0, append=1).clip(1e-300)
        return np.tensordot(counts, np.log(chances), 1)

    cuts = (np.arange(90) + 0.5) / 90 * (ceiling or 3.6)
    expected = grid_moments(log_density, np.linspace(-2.2, 1.6, 40), cuts, cuts)
    prior = ceiling and {"gamma[3]": stats.uniform(0, ceiling)}
    table = pd.DataFrame({"y": range(4), "n": counts})
    fit = mf.oprobit("y ~ 1", table, weights="n", prior=prior, seed=1)
    assert_moments(fit, dict(zip(fit.names, expected, strict=True)))


def test_text_needs_an_order_and_empty_levels_are_dropped(d):
    words = np.array(["low", "mid", "high", "top"])[d.o]
    with pytest.raises(mf.InputError, match="ordered Categorical"):
        mf.oprobit("o ~ x", d.assign(o=words))
    levels = ["none", "low", "mid", "upper mid", "high", "top", "beyond"]
    fit = mf.oprobit("o ~ x", d.assign(o=pd.Categorical(words, levels, ordered=True)), seed=1)
    assert fit.categories == ("low", "mid", "high", "top")
    assert fit["x"].mean() == pytest.approx(1.05, abs=0.02)
    with pytest.raises(mf.InputError, match="'3' has a weight of 0"):
        mf.oprobit("o ~ x", d, weights=d.o < 3)


@pytest.mark.parametrize(("model", "link"), [(mf.oprobit, mf.probit), (mf.mnl, mf.logit)])
def test_two_categories_are_a_binary_model(d, model, link):
    fit, binary = model("b ~ x", d, seed=1), link("b ~ x", d, mcmc=25_000, seed=2)
    assert_moments(fit, dict(zip(fit.names, moments(binary).values(), strict=True)), 40_000)


@pytest.mark.parametrize("model", [mf.oprobit, mf.mnl])
def test_marginal_effects_are_the_slopes_of_the_probabilities(d, model):
    d = d[:50]
    fit = model("o ~ x", d, seed=1)
    above, below = (fit.predict(d.assign(x=d.x + h)).mean((0, 1, 2)) for h in (1e-4, -1e-4))
    effects = fit.marginal_effects("x")["mean"]
    np.testing.assert_allclose(effects, (above - below) / 2e-4, atol=2e-3)


def test_ordered_separation(d):
    sorted_by_x = d.assign(o=np.digitize(d.x, [-1, 0, 1]))
    with pytest.raises(mf.InputError, match=r"Separation.*'x'"):
        mf.oprobit("o ~ x", sorted_by_x)
    assert mf.oprobit("o ~ x", sorted_by_x, prior="weak", seed=1)["x"].min() > 2
    some_top, cauchy = d.assign(q=1 * ((d.o == 3) & (d.z > 1))), {"q": stats.cauchy(0, 2.5)}
    with pytest.raises(mf.InputError, match="Separation: 'q' can"):
        mf.oprobit("o ~ x + q", some_top)
    assert np.median(mf.oprobit("o ~ x + q", some_top, prior=cauchy, seed=1)["q"]) > 1
    with pytest.raises(mf.InputError, match="tails of the prior on 'q' are too heavy"):
        mf.oprobit("o ~ x + q", d.assign(q=1 * (d.o == 3)), prior=cauchy)


def test_cutpoint_priors_must_leave_room(d):
    with pytest.raises(mf.InputError, match="no room"):
        mf.oprobit(
            "o ~ x", d, prior={"gamma[2]": stats.uniform(2, 1), "gamma[3]": stats.uniform(0, 1)}
        )


def test_evidence_allows_for_the_cutpoints_order():
    table, rng = pd.DataFrame({"y": [0, 0, 1, 2, 2, 3]}), np.random.default_rng(0)
    prior = {"gamma[2]": stats.norm(1, 1), "gamma[3]": stats.expon(0, 2)}
    fit = mf.oprobit("y ~ 1", table, B0=1, prior=prior, seed=1)
    beta, second, third = rng.normal(size=10**6), rng.normal(1, 1, 10**6), rng.exponential(2, 10**6)
    cuts = np.array([-beta, second - beta, third - beta])[:, (second > 0) & (third > second)]
    chances = np.diff(special.ndtr(cuts), axis=0, prepend=0, append=1)
    expected = np.log(chances[table.y].prod(0).mean())
    assert float(fit.log_marginal_likelihood()) == pytest.approx(expected, abs=0.03)


def test_mnl_matches_a_long_run_of_mcmcpack():
    fit = mf.mnl(
        "vote ~ relig + income + educ + age + urban",
        mf.datasets.load("nethvote"),
        baseline="D66",
        choice_vars={"dist": {party: f"dist{party}" for party in PARTIES}},
        seed=1,
    )
    assert fit.names[:5] == (
        "dist",
        "Intercept[CDA]",
        "Intercept[PvdA]",
        "Intercept[VVD]",
        "relig[CDA]",
    )
    expected = {
        "dist": (-0.29139, 0.02436),
        "Intercept[PvdA]": (2.18785, 0.28342),
        "relig[CDA]": (2.03882, 0.22117),
        "income[VVD]": (0.22023, 0.05947),
    }
    assert_moments(fit, expected, 60_000)


@pytest.fixture
def trips():
    rng = np.random.default_rng(0)
    cost, offered = rng.normal(size=(80, 3)), rng.random((80, 3)) < [0.7, 1, 0.6]
    mode = np.where(offered, rng.gumbel(size=(80, 3)) - cost, -np.inf).argmax(1)
    frame = pd.DataFrame(np.where(offered, cost, np.nan), columns=["bus", "car", "rail"])
    return frame.assign(mode=frame.columns[mode], has_bus=offered[:, 0], has_rail=1 * offered[:, 2])


TRAVEL = {
    "choice_vars": {"cost": {"bus": "bus", "car": "car", "rail": "rail"}},
    "available": {"bus": "has_bus", "rail": "has_rail"},
}


def test_unavailable_choices_may_have_gaps_and_match_quadrature(trips):
    cost = trips[["bus", "car", "rail"]].to_numpy()
    chosen = cost[np.arange(80), trips.columns.get_indexer(trips["mode"])]

    def log_density(delta):
        return delta * chosen.sum() - np.log(np.nansum(np.exp(delta[:, None, None] * cost), 2)).sum(
            1
        )

    fit = mf.mnl("mode ~ 0", trips, **TRAVEL, seed=1)
    assert fit.info["rows_used"] == 80
    assert_moments(fit, {"cost": grid_moments(log_density, np.linspace(-4, 2, 300))[0]})
    chances = fit.predict(trips.drop(columns="mode"), draws=40)
    assert ((chances == 0) == np.isnan(cost)).all()
    np.testing.assert_allclose(chances.sum(-1), 1)


def test_a_gap_in_an_available_choice_drops_the_row(trips):
    trips.loc[trips.has_bus.idxmax(), "bus"] = np.nan
    with pytest.warns(mf.DataWarning, match="1 of 80"):
        mf.mnl("mode ~ 1", trips, **TRAVEL, seed=1)


@pytest.mark.parametrize("prior", [None, "weak"])
def test_the_baseline_changes_only_the_labels(d, prior):
    first = mf.mnl("o ~ x", d[:60], prior=prior, mcmc=10_000, seed=1)
    last = mf.mnl("o ~ x", d[:60], baseline=3.0, prior=prior, seed=2)
    (mean, sd), ess = moments(first)["x[3]"], first.summary().ess_tail.min()
    assert_moments(last, {"x[0]": (-mean, sd)}, ess)


def test_offsets_by_alternative(d):
    plain, fit = (
        mf.mnl("o ~ x", d, mcmc=10_000, seed=1),
        mf.mnl("o ~ x", d, offset={2: "x"}, seed=2),
    )
    (mean, sd), other = moments(plain, "x[2]", "x[3]").values()
    assert_moments(fit, {"x[2]": (mean - 1, sd), "x[3]": other}, plain.summary().ess_tail.min())


def test_separation_within_one_choice(d):
    d = d.assign(q=1 * ((d.o != 2) & (d.z > 0.5)))
    with pytest.raises(mf.InputError, match=r"Separation: 'q\[2\]' can"):
        mf.mnl("o ~ x + q", d)
    assert mf.mnl("o ~ x + q", d, prior="weak", seed=1)["q[2]"].mean() < -2


def test_a_cauchy_prior_cannot_hold_an_alternative_that_is_wholly_separated(d):
    d, prior = d.assign(o=np.where(d.x > 0.5, 2, d.z > 0)), {"x[2]": stats.cauchy(0, 2.5)}
    with pytest.raises(mf.InputError, match="too heavy"):
        mf.mnl("o ~ x", d, prior=prior)
    assert np.median(mf.mnl("o ~ x", d, B0=0.1, prior=prior, seed=1)["x[2]"]) > 5


def test_an_alternative_chosen_once_has_its_exact_posterior():
    # Under flat priors the shares are Dirichlet with the counts.
    fit = mf.mnl("y ~ 1", pd.DataFrame({"y": list("abc"), "n": [20, 9, 1]}), weights="n", seed=1)
    mean, variance = special.digamma(1) - special.digamma(20), special.polygamma(1, [1, 20]).sum()
    assert_moments(fit, {"Intercept[c]": (mean, variance**0.5)})


def test_an_alternative_never_chosen_counts_only_if_described(trips):
    trips = trips[trips["mode"] != "rail"].astype(
        {"mode": pd.CategoricalDtype(["bus", "car", "rail"])}
    )
    assert mf.mnl("mode ~ 1", trips, seed=1).categories == ("bus", "car")
    assert mf.mnl("mode ~ 0", trips, **TRAVEL, seed=1).categories == ("bus", "car", "rail")
    with pytest.raises(mf.InputError, match=r"Separation: 'Intercept\[rail\]'"):
        mf.mnl("mode ~ 1", trips, **TRAVEL)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"baseline": "cra"}, "Did you mean 'car'"),
        ({"available": {"buss": "has_bus"}}, "Did you mean 'bus'"),
        ({"available": {"bus": "car"}}, "True or False"),
        ({"available": {"car": "has_bus"}}, "not available|No alternative"),
        ({"available": "has_bus"}, "must be a dict"),
        ({"choice_vars": ["car"]}, "must be a dict"),
        ({"choice_vars": {"cost": "car"}}, "must be a dict"),
        ({"choice_vars": {"cost": {"car": "car"}}}, "nothing for 'bus', 'rail'"),
        ({"choice_vars": {"cost": {"car": "cars", "bus": 0, "rail": 0}}}, "Did you mean 'car'"),
        ({"choice_vars": {"cost": {"car": "mode", "bus": 0, "rail": 0}}}, "numbers"),
        ({"choice_vars": {"cost": dict.fromkeys(["car", "bus", "rail"], "car")}}, "the same for"),
    ],
)
def test_mnl_refusals(trips, arguments, message):
    with pytest.raises(mf.InputError, match=message):
        mf.mnl("mode ~ 1", trips, **arguments)
