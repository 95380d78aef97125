import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import mcmcfit as mf
from inputs.catalogue import REGRESSIONS, Model, frame, named

D = frame().assign(d=lambda d: d.index % 2, w=lambda d: d.index % 4)


@pytest.mark.parametrize(
    ("model", "peer", "response"),
    [("logit", "logit", "b"), ("probit", "probit", "b"), ("poisson", "poisson", "k")],
)
def test_against_statsmodels(model, peer, response):
    data, formula = frame(4000).assign(d=lambda d: d.index % 2), f"{response} ~ d + x + z"
    ours = getattr(mf, model)(formula, data, seed=1).marginal_effects(draws=4000)
    theirs = getattr(smf, peer)(formula, data).fit(disp=0).get_margeff(dummy=True)
    assert (abs(ours["mean"] - theirs.margeff) < 0.1 * ours.sd).all()
    np.testing.assert_allclose(ours.sd, theirs.margeff_se, rtol=0.05)


def test_categories_against_statsmodels():
    data = frame(1500)
    ours = mf.mnl("o ~ x + z", data, seed=1).marginal_effects(draws=1000)
    theirs = smf.mnlogit("o ~ x + z", data).fit(disp=0).get_margeff()
    assert list(ours.index[:2]) == [("x", "0"), ("x", "1")]
    assert (abs(ours["mean"] - theirs.margeff.ravel()) < 0.15 * ours.sd).all()
    np.testing.assert_allclose(ours.sd, theirs.margeff_se.ravel(), rtol=0.1)


@pytest.mark.parametrize("model", **named(REGRESSIONS))
def test_effects_are_weighted_averages_of_changes_in_predictions(model):
    terms = "x * f + I(x^2) + log(t):d + offset(t / 50)"
    fit = model(terms, D, weights="w", prior="weak")

    def average(**changes):
        means = fit.predict(D.assign(**changes))[0]
        return np.average(means, axis=1, weights=D.w)

    expected = {
        "x": (average(x=D.x + 1e-5) - average(x=D.x - 1e-5)) / 2e-5,
        "f[T.b]": average(f="b") - average(f="a"),
        "f[T.c]": average(f="c") - average(f="a"),
        "t": (average(t=D.t + 1e-5) - average(t=D.t - 1e-5)) / 2e-5,
        "d": average(d=1) - average(d=0),
    }
    table = fit.marginal_effects()
    assert list(table.index.unique("variable")) == list(expected)
    for name, draws in expected.items():
        np.testing.assert_allclose(table["mean"][name], draws.mean(0), rtol=1e-4, atol=1e-7)
        np.testing.assert_allclose(table["sd"][name], draws.std(0, ddof=1), rtol=1e-4, atol=1e-7)
    curve = fit.predict_along("x", "f", at={"x": [0.5], "d": 1})["mean"]
    np.testing.assert_allclose(curve["c"][0.5], average(x=0.5, f="c", d=1).mean(0))


@pytest.mark.parametrize(("model", "response"), [("hregress", "y"), ("hpoisson", "k")])
def test_effects_include_random_slopes(model, response):
    fit = Model(model, response)("x + z + d", D, group="g", random="1 + x + d")
    changes = {
        "x": (fit.predict(D.assign(x=D.x + 1e-5)) - fit.predict(D.assign(x=D.x - 1e-5))) / 2e-5,
        "z": (fit.predict(D.assign(z=D.z + 1e-5)) - fit.predict(D.assign(z=D.z - 1e-5))) / 2e-5,
        "d": fit.predict(D.assign(d=1)) - fit.predict(D.assign(d=0)),
    }
    expected = [change.mean() for change in changes.values()]
    np.testing.assert_allclose(fit.marginal_effects()["mean"], expected, rtol=1e-5)


def test_at_chosen_values():
    fit = mf.regress("y ~ x * z + I(x^2)", D, seed=1)
    table = fit.marginal_effects("x", at={"x": [0, 50], "z": 2})
    for x in (0, 50):
        exact = fit["x"] + 2 * x * fit["I(x ** 2)"] + 2 * fit["x:z"]
        assert table.loc[("x", x), "mean"] == pytest.approx(exact.mean(), rel=1e-5)
    np.testing.assert_allclose(fit.marginal_effects(at="mean"), fit.marginal_effects(), rtol=1e-5)


def test_factors_made_in_the_formula():
    fit = mf.regress("y ~ C(w, Treatment(2)) + z + I(z > 0) + I(t > 9)", D.round(), seed=1)
    effects, summary = fit.marginal_effects()["mean"], fit.summary()["mean"]
    assert list(effects.index) == [
        *("w[T.0]", "w[T.1]", "w[T.3]", "z", "I(z > 0)[T.True]", "I(t > 9)[T.True]")
    ]
    np.testing.assert_allclose(effects, summary[1:-1])


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_derivatives_do_not_depend_on_units(unit):
    data = D.assign(x=(1e6 + D.x) * unit, t=np.exp(3 * D.z) * unit, y=D.y / unit)
    fit = mf.regress("y ~ x + log(t)", data, seed=1)
    exact = [fit["x"].mean(), fit["log(t)"].mean() * (1 / data.t).mean()]
    np.testing.assert_allclose(fit.marginal_effects()["mean"], exact, rtol=1e-5)


def test_a_spline_has_a_slope_at_its_ends():
    fit = mf.regress("y ~ bs(x, df=5)", D, seed=1)
    assert fit.marginal_effects().loc["x", "mean"] == pytest.approx(1, abs=0.25)
    with pytest.raises(
        mf.InputError, match=r"99 is outside the spline's range, -[\d.]+ to .*upper_bound"
    ):
        fit.marginal_effects(at={"x": 99})


def test_choice_variables_have_effects():
    prices = {"price": {0: "t", 1: "z", 2: 0}}
    fit = mf.mnl("o ~ x", D, choice_vars=prices, seed=1)
    change = fit.predict(D.assign(z=D.z + 1e-5)) - fit.predict(D.assign(z=D.z - 1e-5))
    effects = fit.marginal_effects()["mean"]
    np.testing.assert_allclose(effects["z"], change.mean((0, 1, 2)) / 2e-5, rtol=1e-4)


@pytest.mark.parametrize(
    ("formula", "arguments", "message"),
    [
        ("y ~ x", {"variables": "X"}, "Did you mean 'x'"),
        ("y ~ x", {"at": {"z": 1}}, "does not use"),
        ("y ~ x", {"at": {"x": "high"}}, "finite number"),
        ("y ~ x + f", {"at": {"f": "d"}}, "no level 'd'"),
        ("y ~ x", {"at": 3}, "at must be"),
        ("y ~ x", {"level": 95}, "between 0 and 1"),
        ("y ~ 1", {}, "no variable"),
        ("y ~ floor(g / 2)", {}, "no derivative in g"),
    ],
)
def test_refusals(formula, arguments, message):
    with pytest.raises(mf.InputError, match=message):
        mf.regress(formula, D, seed=1).marginal_effects(**arguments)


def test_the_plot_shows_the_table_and_keeps_labels_as_text():
    data = pd.DataFrame({"y": D.b, "$x_$": D.x, "f": D.f.map({"a": "_a", "b": "$b^$", "c": "c"})})
    fit = mf.logit("y ~ `$x_$` + f", data, seed=1)
    figure = fit.plot_effect("$x_$", "f")
    figure.canvas.draw()
    (ax,), table = figure.axes, fit.predict_along("$x_$", "f")
    assert len(ax.get_legend().texts) == 3
    np.testing.assert_allclose(ax.lines[2].get_ydata(), table["mean"]["c"])
    np.testing.assert_allclose(ax.lines[2].get_xdata()[[0, -1]], [D.x.min(), D.x.max()])
    assert fit.plot_effect("f", ax=ax) is figure


def test_a_category_keeps_its_colour_across_groups():
    (ax,) = mf.mnl("f ~ x + b", D, seed=1).plot_effect("x", "b", draws=100).axes
    colours = [line.get_color() for line in ax.lines]
    assert colours[:3] == colours[3:]
    assert [line.get_linestyle() for line in ax.lines] == ["-"] * 3 + ["--"] * 3


@pytest.mark.parametrize("model", ["logit", "poisson", "tobit", "oprobit", "mnl"])
def test_approximate_averages_err_by_less_than_the_draws_do(model):
    data = frame(6000).assign(
        w=lambda d: d.index % 4, rare=lambda d: d.index % 200 == 1, income=lambda d: np.exp(2 * d.z)
    )
    (case,) = (each for each in REGRESSIONS if each.name == model)
    fit = case("x + income + rare", data, weights="w", prior="weak", chains=2, mcmc=500)
    for table in (fit.marginal_effects, lambda **more: fit.predict_along("rare", **more)):
        near, exact = table(), table(tolerance=0)
        assert exact.attrs["approximation_error"] == 0 < near.attrs["approximation_error"] <= 0.01
        assert "approximate" in repr(near) and "approximate" not in repr(exact)
        # The Monte Carlo errors, in sds, of 10,000 independent draws.
        assert (abs(near - exact).div(exact.sd, axis=0) < [0.01, 0.007, 0.027, 0.027]).all(
            axis=None
        )


def test_a_long_tailed_average_is_not_approximated():
    fit = mf.poisson("k ~ x + z", frame(600), seed=1)
    near, exact = (fit.marginal_effects(at={"z": 400}, tolerance=each) for each in (0.01, 0))
    np.testing.assert_allclose(near, exact)
