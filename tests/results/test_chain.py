"""Working with draws, and the printout."""

import html.parser

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mcmcfit as mf

SWISS = mf.datasets.load("swiss")
FIT = mf.regress("Fertility ~ Education + Catholic", SWISS, seed=1)
NAMES = ["mu", "theta[A]", "theta[B, 2]", "theta2", "g[T.b]", "g[T.b]:h[T.c]"]
DRAWS = np.random.default_rng(0).normal(size=(2, 500, 6))
CHAIN = mf.Chain(DRAWS, NAMES)


def test_select_takes_names_and_blocks_in_the_order_given():
    assert CHAIN.select("theta", "mu").names == ("theta[A]", "theta[B, 2]", "mu")
    assert CHAIN.select(["g", "mu"], "mu").names == ("g[T.b]", "mu")
    np.testing.assert_array_equal(CHAIN.select("theta2", "mu").draws, DRAWS[:, :, [3, 0]])
    np.testing.assert_array_equal(CHAIN["theta"], DRAWS[:, :, 1:3])


def test_other_columns_make_a_plain_chain():
    for other in (FIT.select("Catholic"), FIT.derive(one=lambda d: d["sigma2"]), mf.join(FIT)):
        assert type(other) is mf.Chain and other.info["formula"] == FIT.info["formula"]
        with pytest.raises(mf.InputError, match="extend the original"):
            other.extend(10)


@given(st.integers(0, 60), st.integers(0, 60), st.integers(1, 5))
def test_a_window_holds_the_iterations_between_its_ends(start, span, every):
    labels = range(7, 97, 3)
    fit = mf.Chain(np.reshape(labels, (1, -1, 1)), ["label"], labels)
    expected = [label for label in labels if start <= label <= start + span][::every]
    if not expected:
        with pytest.raises(mf.InputError, match="run from 7 to 94"):
            fit.window(start, start + span)
    else:
        part = fit.window(start, start + span, 3 * every)
        assert list(part.iterations) == part["label"][0].tolist() == expected


def test_a_window_of_a_fit_still_predicts_and_is_judged_afresh():
    FIT.summary()
    part = FIT.window(101, 200)
    np.testing.assert_allclose(part.predict(), FIT.predict()[:, 100:200])
    np.testing.assert_allclose(part.summary()["mean"], FIT.draws[:, 100:200].mean((0, 1)))
    assert "Converged" not in repr(part) and FIT.info["converged"]


def test_derived_quantities_may_build_on_each_other():
    fit = FIT.derive(
        sd=lambda d: np.sqrt(d["sigma2"]),
        large=lambda d: d["sd"] > 8,
        table=lambda d: d["sd"][:, :, None, None] * np.array([[1, 2], [3, 4]]),
    )
    assert fit.names[4:8] == ("sd", "large", "table[1, 1]", "table[1, 2]")
    np.testing.assert_array_equal(fit["large"], FIT["sigma2"] > 64)
    np.testing.assert_array_equal(fit["table[2, 1]"], 3 * fit["sd"])
    assert len(FIT.names) == 4


def test_a_frame_is_a_copy_that_makes_the_chain_again():
    frame = CHAIN.to_frame()
    assert frame.loc[(1, 7), "theta2"] == DRAWS[1, 7, 3]
    again = mf.Chain(frame)
    assert again.names == CHAIN.names and (again.draws == DRAWS).all()
    frame.iloc[0, 0] = 99
    assert CHAIN.draws[0, 0, 0] != 99


def test_runs_are_joined_by_name():
    other = mf.regress("Fertility ~ Education + Catholic", SWISS, seed=2, chains=2)
    joined = mf.join([FIT, other.select(other.names[::-1])])
    np.testing.assert_array_equal(joined.draws, np.concatenate([FIT.draws, other.draws]))
    halves = mf.join(FIT.window(end=1000), FIT.window(1001), along="draw")
    assert (halves.draws == FIT.draws).all() and halves.iterations == FIT.iterations


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: CHAIN.select("thetta"), "Did you mean 'theta'"),
        (lambda: CHAIN.select(0), "by name"),
        (lambda: CHAIN.select(), "at least one"),
        (lambda: CHAIN.window(-100), "at least 0"),
        (lambda: CHAIN.window(thin=2).window(thin=3), "give thin=6"),
        (lambda: CHAIN.derive(mu=lambda d: d["mu"]), "already"),
        (lambda: CHAIN.derive(x=lambda d: d["mu"].mean(0)), r"shape \(2, 500\)"),
        (lambda: CHAIN.derive(x=CHAIN["mu"]), "must be a function"),
        (lambda: mf.join(FIT, FIT.extend(100), along="draw"), "same draws"),
        (lambda: mf.join(FIT, FIT.window(501)), "2,500 and 2,000 draws"),
        (lambda: mf.join(FIT, FIT.select("sigma2")), "Only some"),
        (lambda: mf.join(FIT, mf.regress(FIT.info["formula"], SWISS[1:], seed=2)), "rows_used"),
        (lambda: mf.join(DRAWS), "mf.Chain"),
        (lambda: mf.Chain(DRAWS[0]), r"draws\[None\]"),
        (lambda: mf.Chain(DRAWS, ["a"] * 6), "More than one"),
        (lambda: mf.Chain(DRAWS, None, range(3)), "range of 500"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(mf.InputError, match=message):
        call()


def printed_row(fit, name):
    return next(line for line in repr(fit).splitlines() if line.startswith(name)).split()[1:]


def test_the_printout_tells_the_whole_story():
    lines = repr(FIT).splitlines()
    assert lines[0].endswith(": Fertility ~ Education + Catholic")
    assert lines[1].split() == ["Rows", "47", "used"] and "flat" in lines[2]
    assert "4 chains of 2,500" in lines[3] and lines[-1].startswith("Converged: largest R-hat 1.00")
    shown = np.array(printed_row(FIT, "Catholic"), float)
    np.testing.assert_allclose(shown, FIT.summary().loc["Catholic"], rtol=1e-3, atol=5e-5)


@pytest.mark.parametrize(("origin", "unit"), [(0, 1e-9), (2e-5, 1e-6), (1.7e9, 1), (0, 1e200)])
def test_digits_follow_the_spread(origin, unit):
    fit = mf.Chain(origin + unit * DRAWS[:, :, :1], ["a"])
    gaps = np.array(printed_row(fit, "a")[:6], float) - fit.summary().iloc[0, :6]
    assert abs(gaps).max() < 0.006 * unit


def test_a_long_tail_does_not_round_the_quantiles_away():
    draws = 0.01 * np.exp(DRAWS[:, :, :1])
    draws[0, 0] = 1e6
    median = float(printed_row(mf.Chain(draws, ["a"]), "a")[4])
    assert median == pytest.approx(np.median(draws), rel=0.02)


def test_the_verdict_names_the_worst_and_counts_the_unjudged():
    fit = CHAIN.derive(
        apart=lambda d: d["mu"] + np.array([[0], [5]]), fixed=lambda d: 0 * d["mu"] + 0.1
    )
    verdict = repr(fit).splitlines()[-1]
    assert verdict.startswith("NOT CONVERGED") and "worst: apart." in verdict
    assert verdict.endswith("constant or not finite: 1.")
    assert printed_row(fit, "fixed")[:2] == ["0.1", "0"]
    assert repr(CHAIN).splitlines()[-1].startswith("Largest R-hat 1.00")


def test_a_long_table_loses_its_middle_whatever_pandas_options_say():
    fit = mf.Chain(np.random.default_rng(0).normal(size=(2, 50, 500)))
    with pd.option_context("display.max_rows", 5, "display.width", 20):
        lines = repr(fit).splitlines()
    assert len(lines) < 50 and any(line.startswith("(460 more") for line in lines)
    assert printed_row(fit, "x[500]") and len(fit.summary()) == 500


def test_names_stay_text_in_a_notebook():
    class Page(html.parser.HTMLParser):
        tags, texts = frozenset(), ()

        def handle_starttag(self, tag, attributes):
            self.tags |= {tag}

        def handle_data(self, data):
            self.texts += (data.strip(),)

    names = ["<i>a</i> & $b$", "long " * 30 + "name"]
    fit = mf.Chain(DRAWS[:, :, :2] + np.array([[[0, 0]], [[5, 0]]]), names)
    fit.info = {"model": "<u>model</u>", "notes": ["I(x <s)"]}
    page = Page()
    page.feed(fit._repr_html_())
    assert page.tags == {"div", "p", "b", "br", "table", "thead", "tbody", "tr", "th", "td"}
    assert {*names, "<u>model</u>", "I(x <s)"} <= set(page.texts)


def test_fits_to_imputed_data_are_pooled_by_rubins_rules(tmp_path):
    rng = np.random.default_rng(1)
    fits = [
        mf.regress("y ~ 1", {"y": rng.normal(shift, 1, 50)}, prior="weak", seed=1)
        for shift in (0, 0.3, 0.6)
    ]
    pooled = mf.join([fits[0].extend(100), *fits[1:]], imputed=True)
    each = np.array([fit["Intercept"].ravel() for fit in fits])
    pooled.save(tmp_path / "pooled.npz")
    for fit in (pooled, pooled.select("Intercept"), mf.load(tmp_path / "pooled.npz")):
        row = fit.summary().loc["Intercept"]
        assert row["sd"] ** 2 == pytest.approx(each.var(1).mean() + each.mean(1).var(), rel=1e-3)
        assert row["mcse"] == pytest.approx(each.mean(1).std(ddof=1) / 3**0.5)
        assert row["r_hat"] < 1.01 and "\nConverged" in repr(fit)
    stuck = mf.Chain(fits[0].draws + np.arange(4)[:, None, None], fits[0].names)
    assert "NOT CONVERGED" in repr(mf.join(stuck, fits[1], imputed=True))
    with pytest.raises(mf.InputError, match="two or more"):
        mf.join(fits[0], imputed=True)
