import numpy as np
import pandas as pd
import patsy
import pytest

import mcmcfit as mf
from inputs.catalogue import frame
from mcmcfit._inputs import terms
from mcmcfit._inputs.design import build_design

D = frame()


def columns(formula, data=D, **options):
    design = build_design(formula, data, **options)
    return pd.DataFrame(design.rows.x, columns=design.names)


@pytest.mark.parametrize(
    "right",
    [
        "x * f + z",
        "0 + f:x + C(g)",
        "f * C(g) * x",
        "f / x - 1",
        "(x + z + f) ** 2 - x:z",
        "C(f, Treatment('b')) + C(g, Sum) + C(g > 3, Helmert):z",
        "C(f, levels=['c', 'a', 'b']):bs(t, df=4)",
        "center(x) + standardize(np.log(t)) + cr(z, df=3) + I(x > 0)",
        "te(cr(x, df=3), cc(z, df=3))",
        "Q('t') + I(x - x.mean()) + I(z / z.std()) + np.where(x > 0, x, 0)",
    ],
)
def test_columns_and_their_names_are_patsys(right):
    ours, theirs = columns(f"y ~ {right}"), patsy.dmatrix(right, D, return_type="dataframe")
    pd.testing.assert_frame_equal(ours, theirs, check_like=True, check_column_type=False)


def test_main_effects_come_as_written_and_then_interactions():
    names = "Intercept z f[T.b] f[T.c] x z:x"
    assert list(columns("y ~ z + z:x + f + x")) == names.split()


@pytest.mark.parametrize(
    ("term", "values"),
    [
        ("I(-g^2 + 1)", 1 - D.g**2),
        ("I(g^-1 * (g > 0))", None),
        ("I((g + 1)^-1)", 1 / (D.g + 1)),
        ("I(g^30)", D.g.astype(float) ** 30),
        ("I(g %% 3 + g %/% 2)", D.g % 3 + D.g // 2),
        ("I(g > 1 & k > 2)", (D.g > 1) & (D.k > 2)),
        ("I((g > 5) | ~(x > 0))", (D.g > 5) | (D.x <= 0)),
        ("I(!x > 0)", D.x <= 0),
        ("I(0 < x < 1)", D.x.between(0, 1)),
        ("I((x > 0) + (z > 0))", 1 * (D.x > 0) + (D.z > 0)),
        ("I(f %in% c('a', 'c'))", D.f != "b"),
        ("ifelse(f == 'a', x, 0)", D.x * (D.f == "a")),
        ("log(t, 2)", np.log2(D.t)),
        ("scale(x)", (D.x - D.x.mean()) / D.x.std()),
        ("pmax(x, mean(z))", np.maximum(D.x, D.z.mean())),
        ("as.factor(b)", D.b),
        ("as.numeric(x\xa0>\n0)", D.x > 0),
        ("relevel(factor(b), ref=1)", 1 - D.b),
    ],
)
def test_arithmetic_is_read_as_in_r(term, values):
    if values is None:
        with pytest.raises(mf.InputError, match="undefined"):
            columns(f"y ~ {term}")
    else:
        np.testing.assert_allclose(columns(f"y ~ {term}").iloc[:, 1], values.astype(float))


def test_poly_is_rs():
    # R: poly(c(1, 2, 4, 8, 9), 2)[1, ]
    data = {"y": [0] * 5, "x": [1, 2, 4, 8, 9]}
    first = columns("y ~ 0 + poly(x, 2)", data).iloc[0]
    np.testing.assert_allclose(first, [-0.533152856603, 0.524309682907], atol=1e-9)
    assert list(columns("y ~ 0 + poly(x, 2, raw=TRUE)", data).iloc[2]) == [4, 16]


def test_the_dot_is_every_other_column():
    data = D[["x", "t", "z", "k", "f"]].assign(note=np.nan).rename(columns={"z": "z value"})
    got = columns("log(t) ~ . - note - f", data, weights="k")
    assert list(got) == ["Intercept", "x", "z value"]
    assert len(got) == len(D)
    assert list(columns("I(~b) ~ .", D[["b", "x"]])) == ["Intercept", "x"]
    assert list(columns("y ~ .^2", D[["y", "x", "z"]])) == ["Intercept", "x", "z", "x:z"]
    assert list(columns("y ~ .", D[["y", "x"]].rename(columns={"x": 7}))) == ["Intercept", "7"]


def test_a_formula_of_a_thousand_terms():
    data = pd.DataFrame(np.eye(1001)[:5]).add_prefix("v")
    assert columns("v0 ~ " + " + ".join(data.columns[1:]) + " - 1", data).shape == (5, 1000)


@pytest.mark.parametrize(
    "name",
    ["C", "Q", "I", "class", "lambda", "np", "log", "âge", "x²", "µg", "收入", "a.b.1", "2nd"],
)
def test_any_word_can_name_a_column(name):
    got = columns(f"y ~ {name} + I(np.exp({name})) + C(f) + log(t)", D.assign(**{name: D.x}))
    np.testing.assert_array_equal(got[name], D.x)
    np.testing.assert_array_equal(got[f"I(np.exp({name}))"], np.exp(D.x))


def test_any_text_can_name_a_column_in_backticks():
    data = D.assign(**{"cost ($) ~ 5%": D.x, "a`b": D.z, "df": D.t})
    got = columns("y ~ `cost ($) ~ 5%` + Q('a`b') + bs(df, df=3)", data)
    assert list(got)[1:4] == ["cost ($) ~ 5%", "Q('a`b')", "bs(df, df=3)[0]"]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x^2", r"Write I\(x \*\* 2\)"),
        ("y ~ log(t)^2", r"I\(log\(t\) \*\* 2\)"),
        ("y ~ x + x*x", "not a square"),
        ("y ~ x - z", "removes z"),
        ("y ~ x + (x | g)", "group="),
        ("y ~ x + (1 + x | g)", "group="),
        ("y ~ (1 || g)", "group="),
        ("y ~ b %in% g", "nesting"),
        ("y ~ bs(x, df=1e9)", "limit"),
        ("y ~ x + y", "also among the terms"),
        ("y ~ x:offset(z)", "interaction"),
        ("y ~ offset(f)", "numbers"),
        ("y ~ 0", "no terms"),
        ("y ~ x +", "cannot be read"),
        ("y ~ (x", "cannot be read"),
        ("y ~ 2 * x", "inside I"),
        ("y ~ x ~ z", "cannot be read"),
        ("y = x", "must be text like"),
        ("y ~ birth weight", "`birth weight`"),
        ("y ~ pct-change", "backticks"),
        ("y ~ Infant.Mortalty", "Did you mean 'Infant.Mortality'"),
        ("y ~ `birth wieght`", "Did you mean 'birth weight'"),
        ("y ~ logg(t)", "Did you mean 'log'"),
        ("cbind(b, k) ~ x", "trials="),
        ("y ~ log(f)", "arithmetic on labels"),
        ("y ~ I(g == '1')", "compares numbers with"),
        ("y ~ x.mean()", "one value for each"),
        ("y ~ x.shift()", "undefined in 1 of"),
        ("y ~ C(f, Treatment('d'))", "no level 'd'"),
        ("y ~ C(g + 5, Treatment(1))", "no level 1"),
        ("y ~ C(f, levels=['a', 'b'])", "leave out 'c'"),
        ("y ~ C(f, 'sum')", "cannot be coded"),
        ("y ~ C(x * 0)", "single level"),
        ("y ~ I(1e200 * x)", "too large"),
        ("y ~ I(1e90 * x):I(1e90 * z):I(1e90 * t):I(1e90 * g)", "too large"),
        ("I(1e200 * y) ~ x", "smaller than"),
        ("np.log(k) ~ x", r"'np.log\(k\)' must be finite.* in \d+ of 120 rows"),
    ],
)
def test_refusals(formula, message):
    data = D.assign(**{"birth weight": D.x, "Infant.Mortality": D.z, "pct-change": D.t})
    with pytest.raises(mf.InputError, match=message):
        mf.regress(formula, data)


def test_names_come_from_the_callers_scope():
    power, w, knots = 2, D.z.mask(D.index == 0).to_numpy(), [5, 10]  # noqa: F841
    C, X = 3, D.t.to_numpy()  # noqa: F841

    def scale(x):
        return x / 10

    with pytest.warns(mf.DataWarning, match="1 of 120"):
        design = build_design("y ~ I(C * x^power) + w + scale(t) + C(b) + bs(t, knots=knots)", D)
    expected = np.column_stack([3 * D.x**2, D.z, D.t / 10, D.b])[1:]
    np.testing.assert_allclose(design.rows.x[:, 1:5], expected)
    with pytest.raises(mf.InputError, match="Did you mean 'x'"):
        build_design("y ~ X", D)


def test_further_columns_and_formulas_join_one_mask():
    data = D.assign(z=D.z.mask(D.index == 1), f=D.f.mask(D.index == 2))
    further = {"group": "f", "size": np.where(D.index == 3, np.nan, 2), "none": None}
    with pytest.warns(mf.DataWarning, match="3 of 120"):
        design = build_design("~ x", data, columns=further, formulas={"random": "1 + z"})
    assert design.left_side is None
    assert list(np.flatnonzero(~design.kept)) == [1, 2, 3]
    assert design.matrix_names == {"random": ("Intercept", "z")}
    for rows in (design.rows, design.formula.rows()):
        np.testing.assert_array_equal(rows.matrices["random"][:, 1], D.z[design.kept])
        assert list(rows.columns["group"]) == list(D.f[design.kept])
        assert rows.offset.strides == rows.weights.strides == (0,)


def test_a_gap_is_excused_where_its_flag_is_off():
    data = D.assign(price=D.t.mask(D.index < 4), open=D.index >= 3)
    options = {"columns": {"p": "price", "a": "open"}, "needed_where": {"p": "a"}}
    with pytest.warns(mf.DataWarning, match="1 of 120"):
        design = build_design("y ~ x", data, **options)
    assert list(np.flatnonzero(~design.formula.new_rows(data)[2])) == [3]


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.ones(5), "5 values"),
        (np.ones((120, 2)), "one value for each row"),
        (pd.Series(1, index=range(1, 121)), "index of weights"),
        ("T", "Did you mean 't'"),
        (0, "all 0"),
    ],
)
def test_bad_weights(weights, message):
    with pytest.raises(mf.InputError, match=message):
        build_design("y ~ x", D, weights=weights)


def test_a_design_too_large_is_refused_before_it_is_made(monkeypatch):
    many = pd.DataFrame({"y": 0.0, "id": [f"p{j}" for j in range(60_000)]})
    with pytest.raises(mf.InputError, match="term, id, needs 60,000 columns"):
        build_design("y ~ id", many)
    with pytest.raises(mf.InputError, match="term, id, needs 2,000 columns"):
        build_design("y ~ id", many[:2000])
    with pytest.raises(mf.InputError, match="id has 50 levels in 50 rows"):
        build_design("y ~ id", many[:50])
    wide = pd.DataFrame(np.eye(40)).add_prefix("v")
    for formula in ("v0 ~ .^20", "v0 ~ " + "*".join(wide.columns[1:])):
        with pytest.raises(mf.InputError, match="5,000 terms"):
            build_design(formula, wide)
    monkeypatch.setattr(terms, "memory_limit", lambda: 20_000)
    with pytest.raises(mf.InputError, match=r"memory.*f:C\(g\)"):
        build_design("y ~ x + f:C(g)", D)


def test_known_answers():
    rng = np.random.default_rng(1)
    x, _, e = rng.normal(size=(3, 200))
    t = rng.uniform(1, 20, 200)
    d = pd.DataFrame({"x": x, "t": t, "y": 1 + 2 * x + e, "s": x + e > 0})
    d["k"], d["o"] = rng.poisson(t * np.exp(-1 + 0.5 * x)), np.digitize(x + e, [-1, 0, 1])

    assert mf.logit("s ~ x", d, seed=1)["x"].mean() == pytest.approx(1.62, abs=0.06)
    labelled = mf.logit("s ~ x", d.assign(s=d.s.map({True: "yes", False: "no"})), seed=1)
    assert "Success is 'yes'" in repr(labelled)
    assert labelled["x"].mean() == pytest.approx(1.62, abs=0.06)

    rates = mf.poisson("k ~ x + offset(np.log(t))", d, seed=1)
    np.testing.assert_allclose(rates.draws.mean((0, 1)), [-1.013, 0.543], atol=0.005)
    assert rates.predict({"x": 0, "t": 10}).mean() == pytest.approx(10 * np.exp(-1.013), rel=0.01)
    with pytest.raises(mf.InputError, match="counts"):
        mf.poisson("I(k + .5) ~ x", d)

    names = ["low", "mid", "high", "top"]
    text = d.assign(o=np.array(names)[d.o])
    with pytest.raises(mf.InputError, match="ordered Categorical"):
        mf.oprobit("o ~ x", text)
    ordered = text.astype({"o": pd.CategoricalDtype(names, ordered=True)})
    assert mf.oprobit("o ~ x", ordered, seed=1)["x"].mean() == pytest.approx(1.05, abs=0.03)

    pinned = mf.regress("y ~ x", d, b0={"x": 2, "Intercept": 0}, B0=1e4, seed=1)
    np.testing.assert_allclose(pinned.draws.mean((0, 1))[:2], [0, 2], atol=0.02)
    with pytest.raises(mf.InputError, match="'X'"):
        mf.regress("y ~ x", d, b0={"X": 2}, B0=1)

    centred = mf.regress("y ~ I(x - x.mean())", d, seed=1)
    assert centred.predict(d.head(1)).mean() == pytest.approx(1.769, abs=0.005)


@pytest.mark.parametrize("term", ["f == 'A'", "'a ' != f", "f %in% c('b', 'A')", "f in ['A']"])
def test_a_label_in_another_spelling_is_refused(term):
    with pytest.raises(mf.InputError, match=r"no row has the label .* write 'a'"):
        mf.regress(f"y ~ I({term})", frame(), prior="weak")


def test_a_label_that_these_rows_lack_may_be_named():
    assert len(mf.regress("y ~ I(f %in% c('a', 'other'))", frame(), seed=1).names) == 3
