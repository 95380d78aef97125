import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import mcmcfit as mf

pytestmark = pytest.mark.filterwarnings("ignore::mcmcfit.ConvergenceWarning")

_rng = np.random.default_rng(1)
_eta = np.linspace(-2, 2, 30)[:, None] * _rng.normal(0, 1.5, 40) + _rng.normal(size=(30, 40))
V = pd.DataFrame((_eta > 0) * 1, index=[f"L{i}" for i in range(30)]).add_prefix("v")
GAPPY = V.mask(_rng.random(V.shape) < 0.1).sort_index().sort_index(axis=1)
LONG = (
    GAPPY.rename_axis("subject").reset_index().melt("subject", var_name="item", value_name="vote")
)
X = pd.DataFrame({"x": np.linspace(0, 1, 30) ** 2}, V.index)
TIMES = np.arange(40) // 10
QUICK = {"mcmc": 8, "burnin": 5, "chains": 1, "seed": 0}
MODELS = {
    "irt1d": mf.irt1d,
    "irtkd": lambda votes, **run: mf.irtkd(votes, 2, **run),
    "dynamic": lambda votes, **run: mf.dynamic_irt1d(votes, np.arange(votes.shape[1]) % 3, **run),
    "hier": lambda votes, **run: mf.irt_hier1d(votes, "~ x", X, **run),
}


@pytest.mark.parametrize(
    "votes",
    [
        GAPPY.astype("Int64"),
        GAPPY.astype("boolean"),
        GAPPY.astype("Float32"),
        GAPPY.astype("category"),
        GAPPY.astype("boolean").astype(object).where(GAPPY.notna(), None),
        GAPPY.astype({"v0": "boolean", "v1": "Int8"}),
        GAPPY.astype(pd.SparseDtype(float)),
        GAPPY.to_numpy(),
        GAPPY.to_numpy().tolist(),
        np.ma.masked_equal(GAPPY.fillna(9).to_numpy(int), 9),
        mf.votes_from_long(LONG),
        mf.votes_from_long(LONG.dropna().sample(frac=1, random_state=0).convert_dtypes()),
        mf.votes_from_long(LONG.astype("category").rename(columns={"item": "bill"}), item="bill"),
    ],
)
def test_every_form_of_the_votes_gives_the_same_draws(votes):
    assert np.array_equal(mf.irt1d(votes, **QUICK).draws, mf.irt1d(GAPPY, **QUICK).draws)


def test_long_votes_come_back_wide():
    wide = mf.votes_from_long(LONG).to_frame()
    pd.testing.assert_frame_equal(wide, GAPPY.astype(float), check_names=False)


def test_a_huge_sparse_table_is_never_made_dense():
    rng, size = np.random.default_rng(0), 20_000
    subject = np.repeat(np.arange(size), 5)
    item = (7 * subject + np.tile([0, 1, 30, 900, 5000], size)) % size
    long = pd.DataFrame({"subject": subject, "item": item, "vote": rng.random(len(item)) < 0.5})
    tracemalloc.start()
    fit = mf.irt1d(mf.votes_from_long(long), drop_constant_items=False, mcmc=1, burnin=0, chains=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < size**2 / 8
    assert len(fit.fitted_votes(draws=1)) == len(long)
    with pytest.raises(mf.InputError, match="fitted_votes"):
        fit.fitted()


@pytest.mark.parametrize("model", MODELS)
def test_what_is_dropped_is_reported(model):
    votes = V.astype(float).assign(all_yes=1, nobody=np.nan)
    votes.loc["L3"] = np.nan
    with pytest.warns(mf.DataWarning, match="L3"):
        fit = MODELS[model](votes, store_item=True, **QUICK)
    kept = model == "dynamic"
    assert fit.info["subjects_dropped"] == ["L3"]
    assert fit.info["items_dropped"] == ["all_yes", "nobody"][kept:]
    assert ("alpha[all_yes]" in fit) == kept
    assert f"{'Kept' if kept else 'Dropped'} 1 unanimous item ('all_yes')" in repr(fit)


@pytest.mark.parametrize("model", MODELS)
def test_chains_agree_without_constraints_even_from_mirrored_starts(model):
    fit = MODELS[model](V, store_item=True, **QUICK)
    last = dict(zip(fit.names, fit.draws[0, -1], strict=True))
    last = {name: value for name, value in last.items() if name.startswith(("theta", "beta"))}
    starts = [last, {name: -value for name, value in last.items()}]
    fit = MODELS[model](V, start=starts, chains=2, mcmc=2000, seed=1)
    assert fit.summary()["r_hat"].max() < 1.1
    assert "No constraint fixes" in repr(fit)


def test_groups_with_no_item_in_common_are_named():
    votes = V.astype(float)
    votes.iloc[::2, :20] = votes.iloc[1::2, 20:] = np.nan
    with pytest.warns(mf.DataWarning, match="2 groups"):
        mf.irt1d(votes, **QUICK)


def test_a_sign_that_the_votes_oppose_is_noted():
    assert "oppose" in repr(mf.irt1d(V, theta_constraints={"L0": "+", "L29": "+"}, **QUICK))
    assert "oppose" not in repr(mf.irt1d(V, theta_constraints={"L0": "-", "L29": "+"}, **QUICK))


def test_covariates_are_matched_by_label_and_incomplete_subjects_dropped():
    plain = mf.irt_hier1d(V, "~ x", X, **QUICK).draws
    extra = pd.concat([X[::-1], pd.DataFrame({"x": [9.0]}, ["other"])])
    for data in (extra, X.reset_index()):
        assert np.array_equal(mf.irt_hier1d(V, "~ x", data, **QUICK).draws, plain)
    with pytest.warns(mf.DataWarning, match="1 of 30"):
        fit = mf.irt_hier1d(V, "~ x", X.mask(X == 0), **QUICK)
    assert fit.info["subjects_dropped"] == ["L0"]


@pytest.mark.parametrize("first", [0, 1])
def test_numbered_subjects_are_not_matched_to_the_covariates_row_numbers(first):
    court = mf.datasets.load("supreme_court").set_axis(pd.Index(np.arange(9) + first, name="id"))
    people = pd.DataFrame({"id": np.arange(12)[::-1], "age": np.sqrt(np.arange(12))})
    with pytest.raises(mf.InputError, match=r"set_index\('id'\)"):
        mf.irt_hier1d(court, "~ age", people)


def test_priors_by_position_count_dropped_rows_and_columns():
    votes = V.astype(float).assign(v0=1)
    votes.loc["L0"] = np.nan
    with pytest.warns(mf.DataWarning):
        by_place = mf.irt1d(votes, t0=np.arange(30) == 5, T0=1e6, mcmc=50, seed=0)
    assert by_place["theta[L5]"].mean() == pytest.approx(1, abs=0.01)
    prior = {"b0": {"v3": {0: 2}}, "B0": {"v3": {0: 1e6}}}
    fit = mf.irtkd(V.assign(v0=1), 1, **prior, store_item=True, mcmc=50, seed=0)
    assert fit["alpha[v3]"].mean() == pytest.approx(2, abs=0.01)


def test_periods_may_be_labels_in_order():
    seasons = pd.Categorical.from_codes(
        TIMES, ["spring", "summer", "autumn", "winter"], ordered=True
    )
    fit = mf.dynamic_irt1d(V, seasons, **QUICK)
    assert fit.names[:2] == ("theta[L0, tspring]", "theta[L0, tsummer]")
    by_name = dict(zip(V.columns[::-1], TIMES[::-1], strict=True))
    assert np.array_equal(fit.draws, mf.dynamic_irt1d(V, by_name, **QUICK).draws)


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.filterwarnings("ignore::mcmcfit.DataWarning")
def test_any_small_table_gives_finite_draws_that_keep_the_constraints(seed):
    rng = np.random.default_rng(seed)
    shape = rng.choice([2, 3, 7, 50]), rng.choice([1, 2, 9, 300])
    votes = np.where(rng.random(shape) < rng.choice([0.1, 1]), rng.random(shape) < 0.5, np.nan)
    votes[:2, 0] = [0, 1]
    codes = dict(enumerate(["+", "-", 0, 1.5][k] for k in rng.integers(4, size=rng.integers(3))))
    run = {"theta_constraints": codes, "mcmc": 30, "burnin": 40, "chains": 1, "seed": seed}
    fit = [
        lambda: mf.irt1d(votes, **run),
        lambda: mf.dynamic_irt1d(votes, rng.integers(3, size=shape[1]), **run),
        lambda: mf.irt_hier1d(votes, "~ x", {"x": rng.normal(size=shape[0])}, **run),
    ][seed % 3]()
    assert np.isfinite(fit.draws).all()
    assert np.isfinite(fit.fitted_votes(draws=5)["fitted"]).all()
    for subject, code in codes.items():
        own = [
            name
            for name in fit.names
            if name.startswith((f"theta[{subject}]", f"theta[{subject},"))
        ]
        theta = fit.select(own).draws
        assert {"+": theta > 0, "-": theta < 0}.get(code, theta == code).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mf.irt1d(V, theta_constraints={"L92": "+"}), "Did you mean 'L9'"),
        (lambda: mf.irt1d(V, theta_constraints={"L0": "positive"}), 'Give "\\+"'),
        (lambda: mf.irt1d(V.replace({0: 2}).assign(v0=9)), "'v0' holds 9"),
        (lambda: mf.irt1d(V.replace({0: 2})), "holds 2. Votes must be"),
        (lambda: mf.irt1d(V.replace({0: -1})), "holds -1"),
        (lambda: mf.irt1d(V / 2), "holds 0.5"),
        (lambda: mf.irt1d(V.assign(v3=np.inf)), "'v3' holds inf"),
        (lambda: mf.irt1d(V.assign(v3="yea")), "'v3' holds 'yea'"),
        (lambda: mf.irt1d(V.assign(v3=pd.Timestamp(0))), "'v3' holds '1970"),
        (lambda: mf.irt1d(V.reset_index()), "belong in the index"),
        (lambda: mf.irt1d(LONG), "votes_from_long"),
        (lambda: mf.irt1d(sparse.csr_array(V)), "cannot tell a no"),
        (lambda: mf.irt1d(V.where(V == 1)), "No item has both"),
        (lambda: mf.irt1d(V[:0]), "no votes"),
        (lambda: mf.irt1d(V.rename(index={"L1": "L0"})), "subject is named 'L0'"),
        (lambda: mf.irt1d(V.rename(columns={"v1": "v0"})), "item is named 'v0'"),
        (lambda: mf.irt1d(V, AB0=0), "improper"),
        (lambda: mf.irt1d(V, T0=0), "improper"),
        (lambda: mf.irt1d(V, t0={"L92": 1}), "Did you mean"),
        (lambda: mf.irt1d(V, store_ability=False), "Nothing would be stored"),
        (lambda: mf.irt1d(V, theta_constraints={"L0": "-"}, start={"theta[L0]": 1}), "breaks"),
        (lambda: mf.votes_from_long(pd.concat([LONG, LONG[-1:]])), "'L9' has more than one row"),
        (lambda: mf.votes_from_long(LONG.assign(item=None)), "'item' is missing"),
        (lambda: mf.votes_from_long(LONG, vote="votes"), "Did you mean 'vote'"),
        (lambda: mf.votes_from_long(LONG.fillna(9)), "holds 9"),
        (lambda: mf.votes_from_long(LONG[:0]), "no rows"),
        (lambda: mf.irtkd(V.assign(v1=1), 1, item_constraints={"v1": {1: "+"}}), "dropped"),
        (lambda: mf.irtkd(V, 2, item_constraints={"v1": {1: "+"}, "v2": {2: "+"}}), "unidentified"),
        (lambda: mf.irtkd(V.iloc[:, :5], 3), "more than 5 items can carry"),
        (lambda: mf.irtkd(V, 10**9), "items can carry"),
        (lambda: mf.irtkd(V.iloc[[0, 29]], 2), "more than 2 subjects"),
        (lambda: mf.irtkd(V, 2, item_constraints={v: {2: 0} for v in V}), "dimension 2 unident"),
        (lambda: mf.irtkd(V, 0), "at least 1"),
        (lambda: mf.irtkd(V, 2, B0=0), "improper"),
        (lambda: mf.dynamic_irt1d(V.T, TIMES), r"votes\.T"),
        (lambda: mf.dynamic_irt1d(V, {"v0": 1}), "none is given for 'v1'"),
        (lambda: mf.dynamic_irt1d(mf.votes_from_long(LONG), TIMES), "dict by item"),
        (lambda: mf.dynamic_irt1d(V, "term"), "each item's period"),
        (lambda: mf.dynamic_irt1d(V, np.where(TIMES, TIMES, np.nan)), "no period for 'v0'"),
        (lambda: mf.dynamic_irt1d(V, ["a", "b"] * 20), "ordered Categorical"),
        (lambda: mf.dynamic_irt1d(V, pd.date_range("2000", periods=40)), "dt.year"),
        (lambda: mf.dynamic_irt1d(V, TIMES, c0=-1), "give tau2"),
        (lambda: mf.dynamic_irt1d(V, TIMES, tau2=0), "tau2 must be positive"),
        (lambda: mf.dynamic_irt1d(V, TIMES, A0=0), "A0 is a precision"),
        (lambda: mf.dynamic_irt1d(V, TIMES, tau2=1, start={"tau2[L0]": 2}), "fixed value"),
        (lambda: mf.irt_hier1d(V, "y ~ x", X), "no left side"),
        (lambda: mf.irt_hier1d(V, "~ x", X[1:]), "no row for 'L0'"),
        (lambda: mf.irt_hier1d(V, "~ x", X[::-1].reset_index()), "set_index"),
        (lambda: mf.irt_hier1d(V, "~ x", {"x": [1, 2]}), "2 rows"),
        (lambda: mf.irt_hier1d(V, "~ x", X, B0={"x": 0}), "improper"),
        (lambda: mf.irt_hier1d(V, "~ offset(x)", X), "offset"),
        (lambda: mf.irt_hier1d(V, "~ x", X, start={"sigma2": 0}), "positive"),
        (lambda: mf.irt1d(V, **QUICK).ranks(dimension=2), "from 1 to 1"),
        (lambda: mf.irt1d(V, **QUICK).ranks(level=95), "between 0 and 1"),
        (lambda: mf.irt1d(V, **QUICK).pivot_probability(31), "from 1 to 30"),
        (lambda: mf.irt1d(V, **QUICK).fitted(["L92"]), "Did you mean"),
        (lambda: mf.irt1d(V, store_ability=False, store_item=True, **QUICK).ranks(), "not stored"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(mf.InputError, match=message):
        call()
