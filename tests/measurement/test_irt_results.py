"""Against long MCMCpack 1.6-3 runs, published results and exact identities."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import mcmcfit as mf
from mcmcfit.models.measurement.irt._guess import Decomposition
from reference import assert_moments

COURT = mf.datasets.load("supreme_court")
SIDES = {"Stevens": "-", "Scalia": "+"}


@pytest.fixture(scope="module")
def court():
    return mf.irt1d(COURT, theta_constraints=SIDES, store_item=True, mcmc=5000, seed=1)


@pytest.fixture(scope="module")
def terms():
    cases = mf.datasets.load("rehnquist").query("time <= 4")
    signs, votes = {"Stevens": "-", "Thomas": "+"}, cases.iloc[:, :9].T
    return mf.dynamic_irt1d(
        votes, cases.time, theta_constraints=signs, tau2=0.1, A0=1, B0=1, seed=1
    )


def test_martin_and_quinns_court(court):
    means = court.ideal_points()["mean"].sort_values()
    assert means.index[0] == "Stevens"
    assert list(means.index[4:]) == ["O'Connor", "Kennedy", "Rehnquist", "Thomas", "Scalia"]
    liberals = means[["Breyer", "Ginsburg", "Souter"]]
    assert np.ptp(liberals) < 0.5 * (means["O'Connor"] - liberals.max())
    assert court.median_probability()["O'Connor"] > 0.8
    assert court.info["converged"]


def test_irt1d_matches_mcmcpack(court):
    expected = {
        "theta[Rehnquist]": (1.2503, 0.3422),
        "theta[Stevens]": (-1.5363, 0.4236),
        "theta[O'Connor]": (0.2140, 0.2026),
        "theta[Scalia]": (2.3448, 0.5543),
        "theta[Souter]": (-0.9669, 0.2905),
    }
    assert_moments(court, expected, 16_000)


def test_the_senate_converges_and_matches_mcmcpack():
    signs = {"KENNEDY": "-", "HELMS": "+"}
    fit = mf.irt1d(mf.datasets.load("senate"), theta_constraints=signs, seed=1)
    expected = {
        "theta[BOXER]": (-2.3558, 0.2131),
        "theta[BREAUX]": (-0.5772, 0.0585),
        "theta[MILLER]": (-0.1845, 0.2483),
        "theta[SNOWE]": (0.3093, 0.0545),
        "theta[HELMS]": (1.7260, 0.1396),
    }
    assert_moments(fit, expected, 700)
    assert len(fit.info["items_dropped"]) == 76
    assert "76 unanimous items" in repr(fit)


def test_irtkd_matches_mcmcpack():
    constraints = {"case2": {1: "-", 2: 0}, "case1": {2: "+"}}
    fit = mf.irtkd(COURT, 2, item_constraints=constraints, B0=1, store_item=True, seed=1)
    expected = {
        "alpha[case1]": (-0.7679, 0.6710),
        "beta[case1, 2]": (0.8786, 0.6316),
        "beta[case2, 1]": (-1.4507, 0.6120),
        "beta[case3, 1]": (-1.3130, 0.6933),
        "theta[Rehnquist, 1]": (1.5881, 0.5988),
        "theta[Kennedy, 2]": (0.1034, 0.7743),
    }
    assert_moments(fit, expected, 1200)
    assert (fit["beta[case2, 2]"] == 0).all()


def test_dynamic_irt1d_matches_mcmcpack(terms):
    expected = {
        "theta[Stevens, t1]": (-3.4453, 0.5883),
        "theta[O'Connor, t1]": (0.4060, 0.2352),
        "theta[O'Connor, t4]": (0.8584, 0.2712),
        "theta[Scalia, t4]": (2.9955, 0.5346),
        "theta[Breyer, t4]": (-1.1557, 0.3118),
    }
    assert_moments(terms, expected, 2000)
    assert (terms["tau2[Stevens]"] == 0.1).all()


def test_irt_hier1d_matches_mcmcpack_without_expansion():
    data = {"x": [0, 0, 0, 0, 0, 0, 0, 1, 1]}
    priors = {"B0": 1, "c0": 4, "d0": 2, "AB0": 1}
    fit = mf.irt_hier1d(COURT, "~ x", data, theta_constraints={"Scalia": "+"}, **priors, seed=1)
    common = {
        "Intercept": (0.3244, 0.7023),
        "x": (-0.7327, 0.9397),
        "theta[Kennedy]": (0.8334, 0.3882),
    }
    assert_moments(fit, common, 4000)
    assert_moments(fit, {"sigma2": (8.491, 6.864), "theta[Scalia]": (5.458, 2.254)}, 400)


@pytest.mark.parametrize("signs", [{"O'Connor": 1}, {"O'Connor": 1, "Kennedy": -1}])
def test_signs_on_moderates_give_the_truncated_posterior_with_both_mirror_images(court, signs):
    free = court.select("theta").to_frame().set_axis(COURT.index, axis=1)
    free = pd.concat([free, -free])
    kept = free[(free[list(signs)] * signs > 0).all(axis=1)]
    codes = {name: "+" if sign > 0 else "-" for name, sign in signs.items()}
    fit = mf.irt1d(COURT, theta_constraints=codes, seed=1)
    assert 0.01 < (fit["theta[Stevens]"] > 0).mean() < 0.99
    expected = {f"theta[{name}]": (kept[name].mean(), kept[name].std()) for name in kept}
    assert_moments(fit, expected, len(kept) / 3)


def test_opposite_signs_on_allies_converge_and_share_the_mirror_images():
    fit = mf.irt1d(COURT, theta_constraints={"Breyer": "+", "Ginsburg": "-"}, seed=1)
    # From 16 chains of 40,000 that crossed by plain reflections alone (standard error 0.01).
    assert (fit["theta[Stevens]"] > 0).mean() == pytest.approx(0.83, abs=0.05)


def test_a_mirrored_start_is_no_trap(court):
    start = (-court.select("beta").summary()["mean"]).to_dict()
    start |= {f"theta[{name}]": -mean for name, mean in court.ideal_points()["mean"].items()}
    start |= {"theta[Stevens]": -0.01, "theta[Scalia]": 0.01}
    fit = mf.irt1d(COURT, theta_constraints=SIDES, start=start, seed=1)
    assert (fit["theta[Thomas]"] > 0).all()


def test_a_lopsided_prior_picks_the_side():
    for sign in (-1, 1):
        fit = mf.irt1d(COURT, ab0={"beta": sign}, seed=1)
        assert (sign * fit["theta[Stevens]"] > 0).all()


def test_changing_a_covariates_units_changes_only_its_coefficient():
    x = np.random.default_rng(0).normal(size=9)
    fits = [
        mf.irt_hier1d(COURT, "~ x", {"x": shift + scale * x}, c0=6, d0=4, AB0=1, seed=1)
        for shift, scale in [(0, 1), (1.7e9, 3600)]
    ]
    summary = fits[0].summary()
    expected = {name: summary.loc[name, ["mean", "sd"]] for name in ("theta[Souter]", "sigma2")}
    assert_moments(fits[1], expected | {"x": summary.loc["x", ["mean", "sd"]] / 3600}, 1000)


def test_ranks_and_medians_match_scipy(court):
    ranks = stats.rankdata(court.select("theta").to_frame(), axis=1)
    table = court.ranks(level=0.8)
    assert list(table) == ["mean", "10%", "50%", "90%"]
    assert table["mean"].to_numpy() == pytest.approx(ranks.mean(0))
    assert (table["90%"] == np.quantile(ranks, 0.9, axis=0, method="inverted_cdf")).all()
    assert court.median_probability().to_numpy() == pytest.approx((ranks == 5).mean(0))
    assert court.pivot_probability(9).to_numpy() == pytest.approx((ranks == 9).mean(0))


def test_the_middle_two_of_an_even_number_share_the_median():
    fit = mf.irt1d(COURT.drop("Souter"), seed=1)
    shares = (fit.pivot_probability(4) + fit.pivot_probability(5)) / 2
    assert fit.median_probability().to_numpy() == pytest.approx(shares.to_numpy())
    assert shares.sum() == pytest.approx(1)


def test_fitted_probabilities(court):
    expected = special.ndtr(court["beta[case3]"] * court["theta[Kennedy]"] - court["alpha[case3]"])
    table = court.fitted(draws=20_000)
    assert table.loc["Kennedy", "case3"] == pytest.approx(expected.mean(), rel=1e-10)
    assert (
        court.fitted("Kennedy", ["case3"], draws=20_000).iloc[0, 0] == table.loc["Kennedy", "case3"]
    )
    long = court.fitted_votes(draws=20_000)
    wide = long.pivot(index="subject", columns="item").loc[COURT.index]
    np.testing.assert_array_equal(wide["vote"][COURT.columns], COURT)
    np.testing.assert_allclose(wide["fitted"][COURT.columns], table.where(COURT.notna()))


def test_fitted_needs_no_stored_items_and_leaves_the_fit_alone(court, tmp_path):
    fit = mf.irt1d(COURT, seed=2)
    table = fit.fitted(draws=8000)
    assert abs(table - court.fitted(draws=20_000)).max(axis=None) < 0.025
    fit.save(tmp_path / "fit.npz")
    pd.testing.assert_frame_equal(mf.load(tmp_path / "fit.npz").fitted(draws=8000), table)


def test_second_dimensions_are_ranked_and_fitted():
    fit = mf.irtkd(COURT, 2, B0=1, store_item=True, seed=1)
    assert "Procrustes" in repr(fit)
    assert fit.ideal_points(dimension=2).loc["Souter", "mean"] == pytest.approx(
        fit["theta[Souter, 2]"].mean()
    )
    eta = sum(fit[f"beta[case5, {k}]"] * fit[f"theta[Souter, {k}]"] for k in (1, 2))
    expected = special.ndtr(eta - fit["alpha[case5]"]).mean()
    assert fit.fitted(draws=10**6).loc["Souter", "case5"] == pytest.approx(expected)


def test_the_interval_plot_shows_one_dimension_by_subject():
    fit = mf.irtkd(COURT, 2, B0=1, seed=1)
    wings = {name: name in ("Scalia", "Thomas") for name in COURT.index}
    (ax,) = fit.plot("interval", "theta", dimension=2, groups=wings).axes
    order = fit.ideal_points(dimension=2)["50%"].sort_values().index
    assert [label.get_text() for label in ax.get_yticklabels()] == list(order)
    assert len(ax.get_legend().texts) == 2


def test_dynamic_tables_follow_the_periods_of_service():
    votes = COURT.astype(float)
    years = pd.Series(np.resize([2004, 2001, 2002], 43), votes.columns)
    votes.loc["Breyer", years == 2001] = np.nan
    votes.loc["Souter", years == 2002] = np.nan
    fit = mf.dynamic_irt1d(votes, years[::-1], tau2=0.1, A0=1, B0=1, store_item=True, seed=1)
    assert "theta[Breyer, t2001]" not in fit
    assert "theta[Souter, t2002]" in fit
    assert fit.ranks()["mean"].groupby("period").sum().to_dict() == pytest.approx(
        {2001: 36, 2002: 45, 2004: 45}
    )
    assert fit.median_probability().groupby("period").sum().to_numpy() == pytest.approx(1)
    table = fit.fitted(draws=10**6)
    assert (table.loc["Breyer"].isna() == (years == 2001)).all()
    eta = fit["beta[case4]"] * fit["theta[Breyer, t2004]"] - fit["alpha[case4]"]
    assert table.loc["Breyer", "case4"] == pytest.approx(special.ndtr(eta).mean())


def test_cohorts_that_barely_overlap_start_on_one_side():
    rng = np.random.default_rng(0)
    theta, periods = np.resize([-1.5, 1.5, 0.2, -0.6, 0.9], 36), np.repeat(np.arange(10), 15)
    votes = (np.outer(theta, rng.normal(0, 2, 150)) > rng.normal(size=(36, 150))).astype(float)
    seat = np.arange(36)[:, None] - 3 * periods
    votes[(seat < 0) | (seat >= 9)] = np.nan
    fit = mf.dynamic_irt1d(votes, periods, theta_constraints={1: "+"}, tau2=0.02, B0=0.25, seed=1)
    means = fit.ideal_points()["mean"].groupby("subject").mean()
    assert np.corrcoef(means, theta)[0, 1] > 0.9


def test_subjects_fixed_at_one_value_share_their_ranks():
    fit = mf.irt1d(
        COURT, theta_constraints={"O'Connor": 0.3, "Kennedy": 0.3, "Scalia": "+"}, seed=1
    )
    assert fit.median_probability()[["O'Connor", "Kennedy"]].to_numpy() == pytest.approx(
        0.5, abs=0.04
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_band_of_votes_is_told_from_a_scatter(seed):
    rng = np.random.default_rng(seed)
    band = (abs(np.arange(200)[:, None] - np.arange(200)) < 15) * rng.choice([-1, 1], (200, 200))
    tables = [mf.votes_from_long(long_table(t)).signs for t in (band, rng.permuted(band, axis=1))]
    assert [Decomposition(signs).well_linked() for signs in tables] == [False, True]


def long_table(signs):
    subject, item = signs.nonzero()
    return {"subject": subject, "item": item, "vote": signs[subject, item] > 0}
