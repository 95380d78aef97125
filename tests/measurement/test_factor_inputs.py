"""What the factor models accept, and what they refuse."""

import numpy as np
import pandas as pd
import polars
import pytest

import mcmcfit as mf

pytestmark = pytest.mark.filterwarnings("ignore::mcmcfit.ConvergenceWarning")
RNG = np.random.default_rng(1)
F = pd.DataFrame(
    0.8 * RNG.normal(size=(80, 1)) + 0.6 * RNG.normal(size=(80, 5)), columns=list("abcde")
)
LEVELS = F.round().clip(-1, 1).astype(int)
MIXED = F.assign(a=F.a > 0, b=pd.Categorical(LEVELS.b, ordered=True))
SHORT = {"factors": 1, "mcmc": 20, "burnin": 0, "seed": 1}


def fit(x=F, data=None, model=mf.factanal, **arguments):
    return model(x, data, **SHORT | arguments)


def constrained(constraints, factors=1, **arguments):
    return fit(lambda_constraints=constraints, factors=factors, **arguments)


REFUSALS = {
    "more than 5 variables can carry.*at most 2": lambda: fit(factors=4),
    "factors=50 is more": lambda: fit(factors=50),
    "more than 2 variables can carry.*Add variables": lambda: fit(F[["a", "b"]]),
    "factors must be at least 1": lambda: fit(factors=0),
    "from 2 to 1,000 variables": lambda: fit(F[["a"]]),
    "but there are 1,001": lambda: fit(np.zeros((3, 1001))),
    "'c' is 1.5 in every row": lambda: fit(F.assign(c=1.5)),
    "'c' is True in every row": lambda: fit(LEVELS.assign(c=True), model=mf.ordfactanal),
    "'c' has no observed value": lambda: fit(F.assign(c=np.nan)),
    "'a' has no observed value": lambda: fit(F.iloc[:0]),
    "'c' must be finite": lambda: fit(F.assign(c=F.c.mask(F.index == 3, np.inf))),
    "'c' holds labels": lambda: fit(F.assign(c=["x", "y"] * 40)),
    "'c' holds numbers as text": lambda: fit(F.assign(c=F.c.astype(str))),
    "no stated order": lambda: fit(F.assign(c=["low", "high"] * 40), model=mf.mixfactanal),
    "too many for an ordinal.*mixfactanal": lambda: fit(model=mf.ordfactanal),
    "More than one column is named 'a'": lambda: fit(F.rename(columns={"b": "a"})),
    "index_col=0": lambda: fit(F.rename(columns={"b": "Unnamed: 0"})),
    "factors=2": lambda: fit(F, 2),
    "needs its data": lambda: fit("~ a + b + c"),
    "only list variables": lambda: fit("a ~ b + c + d", F),
    "an interaction": lambda: fit("~ a + b * c", F),
    "no column 'A'.*Did you mean 'a'": lambda: fit("~ A + b + c", F),
    r"log\(a\)": lambda: fit("~ log(a) + b + c", F),
    "'A', which is unknown. Did you mean 'a'": lambda: constrained({"A": {1: "+"}}),
    "is 'positive'. Give": lambda: constrained({"a": {1: "positive"}}),
    "is nan. Give": lambda: constrained({"a": {1: np.nan}}),
    "must map each index": lambda: constrained({"a": "+"}),
    "must be a dict by name": lambda: constrained([("a", 1, "+")]),
    "index 0, but the only factor is 1": lambda: constrained({"a": {0: "+"}}),
    "index 3, but factors are 1 to 2": lambda: constrained({"a": {3: 0}}, 2),
    "unidentified.*rotated": lambda: constrained({"a": {1: "+"}, "b": {2: "+"}}, 2),
    "factor 2 unidentified": lambda: constrained({name: {2: 0} for name in "abcd"}, 2),
    "fix every parameter": lambda: constrained(
        {name: {0: 0, 1: 1} for name in F}, x=F > 0, model=mf.ordfactanal
    ),
    "centring removes": lambda: constrained({"c": {0: 1}}, x=MIXED, model=mf.mixfactanal),
    "b0=0 the posterior is improper": lambda: fit(b0=0),
    "L0=0 leaves the posterior improper": lambda: fit(LEVELS, model=mf.ordfactanal, L0=0),
    "must not be negative": lambda: fit(L0=-1),
    r"L0 has shape \(3,\)": lambda: fit(L0=[1, 2, 3]),
    "l0 names 'z'": lambda: fit(l0={"z": 1}),
    "gap_rate must be at least 0": lambda: fit(LEVELS, model=mf.ordfactanal, gap_rate=-1),
    "index, which repeats": lambda: fit(F.set_axis([0] * 80), store_scores=True),
    r"Psi\[a\]' is impossible": lambda: fit(start={"Psi[a]": -1}),
    r"\[a, 1\]' is impossible": lambda: constrained({"a": {1: "+"}}, start={"Lambda[a, 1]": -1}),
    "cannot set the scores": lambda: fit(store_scores=True, start={"phi[0, 1]": 1}),
    "over a million": lambda: constrained({"a": {1: 1e200}}),
    "scale of the data": lambda: fit(start={"Lambda[a, 1]": 1e200}),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals_name_the_cause(message):
    with pytest.raises(mf.InputError, match=message):
        REFUSALS[message]()


def test_too_many_cells_are_refused(monkeypatch):
    monkeypatch.setattr("mcmcfit.models.measurement.factors._data.MOST_CELLS", 399)
    assert fit().info["rows_used"] == 80
    with pytest.raises(mf.InputError, match="400 cells"):
        fit(LEVELS, model=mf.ordfactanal)


def test_every_kind_of_table_gives_the_same_draws():
    holed = F.mask(F > 2)
    draws = fit(holed).draws
    for table in (
        holed.convert_dtypes(),
        holed.convert_dtypes(dtype_backend="pyarrow"),
        holed.astype(object),
        holed.to_numpy(),
        holed.to_dict("list"),
        polars.from_pandas(holed),
    ):
        assert np.array_equal(fit(table).draws, draws)
    assert np.array_equal(fit("~ .", holed).draws, draws)


def test_ordinal_codes_matter_only_by_their_order():
    holed = LEVELS.mask(F > 2)
    draws = fit(holed, model=mf.ordfactanal).draws
    words = pd.CategoricalDtype(["none", "low", "mid", "top"], ordered=True)
    labelled = holed.apply(lambda c: c.map({-1: "low", 0: "mid", 1: "top"})).astype(words)
    for table in (holed.astype("Int8"), holed / 2 + 7, labelled):
        assert np.array_equal(fit(table, model=mf.ordfactanal).draws, draws)
    assert fit(labelled, model=mf.mixfactanal).info["levels"]["a"] == ["low", "mid", "top"]


def test_a_formula_keeps_incomplete_rows_and_takes_terms():
    data = F.assign(a=np.exp(F.a).mask(F.index < 3), flag=F.c.mask(F.index == 5))
    result = fit("~ log(a) + b + I(flag > 0)", data, model=mf.mixfactanal)
    assert result.info["rows_used"] == 80 and "4 of 240 cells" in result.info["notes"][0]
    assert result.info["levels"] == {"I(flag > 0)": ["False", "True"]}
    assert "Psi[log(a)]" in result


def test_variables_with_no_correlation_at_all_are_fitted():
    result = fit(np.vstack([np.eye(4), -np.eye(4)]), mcmc=200, burnin=200)
    assert (result.communalities()["mean"] < 0.5).all()


def test_empty_rows_are_dropped_and_reported():
    with pytest.warns(mf.DataWarning, match="no observed cell: 80"):
        result = fit(F.reindex(range(81)))
    assert result.info["rows_dropped"] == 1 and result.scores().index.equals(F.index)


@pytest.mark.parametrize("unit", [2.0**-40, 2.0**40])
def test_units_change_nothing_else(unit):
    scaled = MIXED.assign(c=MIXED.c * unit)
    usual, other = (
        fit(x, model=mf.mixfactanal, std_var=False, std_mean=False) for x in (MIXED, scaled)
    )
    for name in usual.names:
        power = {"Lambda[c, 0]": 1, "Lambda[c, 1]": 1, "Psi[c]": 2}.get(name, 0)
        assert other[name] / unit**power == pytest.approx(usual[name])


def test_priors_and_constraints_go_by_name_in_the_user_s_units():
    result = fit(
        MIXED.assign(d=100 + 10 * MIXED.d, e=MIXED.e.mask(F.index < 9)),
        model=mf.mixfactanal,
        lambda_constraints={"a": {0: 0.3}, "d": {0: "+", 1: 7}},
        l0={"c": {1: 0.25}, "b": [0.5, 2]},
        L0={"c": {1: 1e6}, "b": 1e6},
        a0={"e": 1e6},
        b0={"e": 3e6},
        std_mean=False,
        std_var=False,
        burnin=300,
    )
    expected = {"Lambda[c, 1]": 0.25, "Lambda[b, 0]": 0.5, "Lambda[b, 1]": 2, "Psi[e]": 3}
    expected |= {"Lambda[a, 0]": 0.3, "Lambda[d, 1]": 7}
    assert {name: result[name].mean() for name in expected} == pytest.approx(expected, abs=0.01)
    assert result["Lambda[d, 0]"].mean() == pytest.approx(100, abs=5)


def test_chains_start_where_the_user_says():
    start = {"Lambda[a, 1]": 0.4, "Lambda[b, 0]": 0.2, "gamma[b, 2]": 3, "Psi[c]": 0.9}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mf.FactorFit, "_sample", lambda recipe, states, *_, **__: (recipe, states))
        recipe, states = fit(MIXED, model=mf.mixfactanal, start=start, std_var=False)
    row = recipe.kernel.arguments["target"].build().parameters(states[2]["position"])[0]
    assert {name: row[recipe.names.index(name)] for name in start} == pytest.approx(start)
