import arviz
import numpy as np
import pytest
from scipy import stats

import mcmcfit as mf
from inputs.catalogue import REGRESSIONS, frame, named

D = frame(60)


def test_loo_is_the_exact_leave_one_out_density_of_a_linear_model():
    x, y, exact = np.column_stack([np.ones(60), D.x]), D.y.to_numpy(), []
    for out in np.eye(60, dtype=bool):
        beta, (error,), *_ = np.linalg.lstsq(x[~out], y[~out])
        leverage = x[out] @ np.linalg.solve(x[~out].T @ x[~out], x[out].T)
        scale = np.sqrt(error / 57 * (1 + leverage.item()))
        exact += [*stats.t.logpdf(y[out], 57, x[out] @ beta, scale)]
    result = mf.regress("y ~ x", D, seed=1).loo()
    np.testing.assert_allclose(result.pointwise.elpd, exact, atol=0.03)
    assert result.elpd == pytest.approx(sum(exact), abs=0.1)
    assert "0 of 60 rows" in repr(result)


def test_arviz_gets_the_same_from_the_exported_groups():
    fits = {name: mf.logit(f"b ~ {name}", D, seed=1, mcmc=600) for name in ("z", "x", "x + t")}
    exported = {name: fit.to_arviz(log_likelihood=True) for name, fit in fits.items()}
    options = {} if arviz.__version__.startswith("0.") else {"round_to": "none"}
    ours, theirs = mf.compare(fits), arviz.compare(exported, **options)
    assert list(ours.index) == list(theirs.index)
    theirs = theirs.rename(columns={"elpd_loo": "elpd"})
    # ArviZ 1 gives differences the other sign, and ArviZ 0 divides variances by n, not n - 1.
    for column in ("elpd", "se", "elpd_diff", "dse", "weight"):
        np.testing.assert_allclose(
            abs(ours[column]), abs(theirs[column]), rtol=0.01 * ("se" in column), atol=0.01
        )
    groups = fits["x"].to_arviz(posterior_predictive=True, seed=1)
    np.testing.assert_array_equal(groups.observed_data["b"], D.b)
    assert groups.posterior_predictive["b"].shape == (4, 600, 60)


def test_weights_count_as_repeated_rows():
    weights = D.index % 3
    weighted = mf.poisson("k ~ x + log(t)", D, weights=weights, seed=1)
    repeated = mf.poisson("k ~ x + log(t)", D.loc[D.index.repeat(weights)], seed=1)
    first, second = weighted.loo(), repeated.loo()
    np.testing.assert_allclose(
        [first.elpd, first.se, first.p_loo], [second.elpd, second.se, second.p_loo], atol=0.2
    )
    totals = [fit.log_likelihood().sum(2).mean() for fit in (weighted, repeated)]
    assert totals[0] == pytest.approx(totals[1], abs=0.1)
    values = [fit.predictive_check("sd", seed=1) for fit in (weighted, repeated)]
    assert values[0].observed == pytest.approx(values[1].observed)
    assert values[0].p_value == pytest.approx(values[1].p_value, abs=0.05)


def test_an_influential_row_is_named():
    data = D.assign(y=D.y.mask(D.index == 9, 40))
    with pytest.warns(UserWarning, match="model normal are unreliable for rows 9 "):
        table = mf.compare(
            normal=mf.regress("y ~ x", data, seed=1), robust=mf.tregress("y ~ x", data, seed=1)
        )
    assert table.unreliable.to_dict() == {"robust": 0, "normal": 1}
    assert table.index[0] == "robust" and "model" not in table


@pytest.mark.filterwarnings("ignore:Leave-one-out")
@pytest.mark.parametrize("model", **named(REGRESSIONS))
def test_every_model_can_be_scored_and_checked(model):
    options = {"adjust": False} if model.name == "quantreg" else {}
    fit = model("x + log(t)", D, chains=2, mcmc=300, **options)
    result = fit.loo()
    assert result.elpd < np.log(np.exp(fit.log_likelihood()).mean((0, 1))).sum()
    assert 1 < result.p_loo < 15
    assert 0.1 < fit.predictive_check(seed=1).p_value < 0.9


def test_adjusted_draws_are_not_scored():
    with pytest.raises(mf.InputError, match="adjust=False"):
        mf.quantreg("y ~ x", D, seed=1).loo()


def test_a_check_finds_overdispersion():
    def spread(y):
        return y.var() / y.mean()

    poisson, negbin = (model("k ~ 1", D, seed=1) for model in (mf.poisson, mf.negbin))
    check = poisson.predictive_check(spread, seed=1)
    assert (check.p_value, check.observed) == (0, spread(D.k.to_numpy()))
    assert check.replicated.mean() == pytest.approx(1, abs=0.05)
    assert 0.1 < negbin.predictive_check(spread, seed=1).p_value < 0.9
    assert "spread: observed" in repr(check)
    (ax,) = check.plot().axes
    assert sum(bar.get_height() for bar in ax.patches) == 2000
    for wrong, message in ((np.sort, "one finite number"), ("maximum", "Did you mean 'max'")):
        with pytest.raises(mf.InputError, match=message):
            poisson.predictive_check(wrong)


@pytest.mark.parametrize(("model", "response"), [("tobit", "c"), ("poisson", "k"), ("mnl", "f")])
def test_the_predictive_plot_counts_every_row(model, response):
    (ax,) = getattr(mf, model)(f"{response} ~ x", D, seed=1).plot_predictive(seed=1).axes
    assert sum(bar.get_height() for bar in ax.patches) == len(D)


@pytest.mark.parametrize("contest", [mf.compare, mf.bayes_factor])
def test_a_density_is_not_set_against_a_probability(contest):
    run = {"prior": "weak", "seed": 1}
    counts = mf.poisson("k ~ x", D, **run)
    for model in (mf.regress, mf.tregress, mf.quantreg):
        with pytest.raises(mf.InputError, match=r"In 60 rows.* density"):
            contest(counts, model("k ~ x", D, **run))
    with pytest.raises(mf.InputError, match=r"In 60 rows.* density"):
        contest(mf.hregress("k ~ x", D, group="g", seed=1), counts)
    with pytest.raises(mf.InputError, match=f"In {(D.c == 0).sum()} rows"):
        contest(mf.tobit("c ~ x", D, **run), mf.regress("c ~ x", D, **run))
    assert (
        contest(mf.tobit("y ~ x", D, below=-99, **run), mf.regress("y ~ x", D, **run)) is not None
    )
