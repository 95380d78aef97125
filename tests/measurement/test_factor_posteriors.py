"""The factor models against outside references, and on posteriors that are hard to sample."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate

import mcmcfit as mf
from reference import assert_moments

SWISS, RISK = mf.datasets.load("swiss"), mf.datasets.load("perisk")


def indicators(rows, loadings, seed=0):
    rng, loadings = (
        np.random.default_rng(seed),
        np.array(loadings, float).reshape(len(loadings), -1),
    )
    scores = rng.normal(size=(rows, loadings.shape[1]))
    cells = rng.normal(scores @ loadings.T, np.sqrt(1 - (loadings**2).sum(1)))
    return pd.DataFrame(cells, columns=list("abcdefghijkl"[: len(loadings)])), scores


# The next three references are runs of MCMCpack 1.6-3, of 100,000 iterations or more. Its move of
# the cutpoints is right for up to three levels.
def test_factanal_matches_mcmcpack():
    positive = {"Education": {1: "+"}}
    fit = mf.factanal(SWISS.iloc[:, :5], factors=1, lambda_constraints=positive, mcmc=4000, seed=1)
    expected = {
        "Lambda[Agriculture, 1]": (-0.7326, 0.1350),
        "Lambda[Examination, 1]": (0.9568, 0.1209),
        "Lambda[Education, 1]": (0.7729, 0.1355),
        "Lambda[Catholic, 1]": (-0.5563, 0.1489),
        "Lambda[Fertility, 1]": (-0.7067, 0.1376),
        "Psi[Agriculture]": (0.4916, 0.1201),
        "Psi[Examination]": (0.1330, 0.0766),
        "Psi[Education]": (0.4339, 0.1165),
        "Psi[Catholic]": (0.7143, 0.1627),
        "Psi[Fertility]": (0.5295, 0.1300),
    }
    assert_moments(fit, expected, reference_ess=11_000)


def test_ordfactanal_matches_mcmcpack_with_missing_cells():
    four = SWISS.iloc[:, :4]
    data = 1.0 * (four > four.median()) + (four > four.quantile(0.8))
    data.iloc[:5, 0] = np.nan
    data["Education"] = data["Education"] > 0
    positive = {"Education": {1: "+"}}
    fit = mf.ordfactanal(data, factors=1, lambda_constraints=positive, L0=1, gap_rate=0, seed=1)
    expected = {
        "Lambda[Fertility, 0]": (-0.3324, 0.3251),
        "Lambda[Fertility, 1]": (-1.3781, 0.4964),
        "Lambda[Agriculture, 0]": (-0.0424, 0.2159),
        "Lambda[Agriculture, 1]": (-0.6747, 0.2813),
        "Lambda[Examination, 0]": (-0.3251, 0.3724),
        "Lambda[Examination, 1]": (1.8858, 0.5843),
        "Lambda[Education, 0]": (-0.0996, 0.2746),
        "Lambda[Education, 1]": (1.1862, 0.4485),
        "gamma[Fertility, 2]": (1.6267, 0.5121),
        "gamma[Agriculture, 2]": (0.9668, 0.2415),
        "gamma[Examination, 2]": (1.8236, 0.6064),
    }
    assert fit.names == tuple(expected)
    assert_moments(fit, expected, reference_ess=2300)


def test_mixfactanal_matches_mcmcpack():
    data = RISK.assign(**{
        name: pd.Categorical(RISK[name].cat.codes // 2, ordered=True)
        for name in ("prsexp2", "prscorr2")
    })  # fmt: skip
    negative = {"courts": {1: "-"}}
    fit = mf.mixfactanal(data, factors=1, lambda_constraints=negative, L0=1, gap_rate=0, seed=1)
    expected = {
        "Lambda[courts, 0]": (-0.1908, 0.2708),
        "Lambda[courts, 1]": (-1.8742, 0.4934),
        "Lambda[barb2, 1]": (0.7239, 0.1088),
        "Lambda[prsexp2, 0]": (1.7844, 0.3322),
        "Lambda[prsexp2, 1]": (-1.2830, 0.3101),
        "Lambda[prscorr2, 0]": (1.3890, 0.3444),
        "Lambda[prscorr2, 1]": (-1.8528, 0.4225),
        "Lambda[gdpw2, 1]": (-0.7133, 0.1093),
        "gamma[prsexp2, 2]": (1.9707, 0.3614),
        "gamma[prscorr2, 2]": (2.7861, 0.5852),
        "Psi[barb2]": (0.4347, 0.1011),
        "Psi[gdpw2]": (0.4505, 0.1055),
    }
    assert fit.names == tuple(expected)
    assert_moments(fit, expected, reference_ess=2000)


def test_a_sign_on_a_weak_loading_leaves_mass_on_both_mirror_images():
    data, _ = indicators(200, [0.8, 0.8, 0.7, 0.03, 0.03], seed=3)
    free = mf.factanal(data, factors=1, mcmc=10_000, seed=1)
    a, d, e = (free[f"Lambda[{name}, 1]"] for name in "ade")
    one = mf.factanal(data, factors=1, lambda_constraints={"d": {1: "+"}}, seed=1)
    both = mf.factanal(data, factors=1, lambda_constraints={n: {1: "+"} for n in "de"}, seed=1)
    for fit, folded in ((one, a * np.sign(d)), (both, (a * np.sign(d))[d * e > 0])):
        assert min((folded > 0).sum(), (folded < 0).sum()) > 500 and fit["Lambda[d, 1]"].min() > 0
        assert_moments(fit, {"Lambda[a, 1]": (folded.mean(), folded.std())}, reference_ess=5000)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_rival_solutions_are_all_visited(seed):
    fit = mf.factanal(SWISS, factors=2, seed=seed)
    religion = (fit["Psi[Catholic]"] < 0.5).mean(1)
    assert fit.info["mcmc"] <= 5000 and ((religion > 0.3) & (religion < 0.9)).all()


def test_chains_agree_on_a_factor_too_many():
    fit = mf.factanal(indicators(200, [0.8] * 5)[0], factors=2, seed=1)
    assert fit.info["converged"] and "rotated (Procrustes)" in str(fit.info["notes"])


def test_an_ordinal_factor_too_many_converges_soon():
    fit = mf.ordfactanal(indicators(200, [0.75] * 6)[0].round().clip(-2, 2), factors=2, seed=1)
    assert "with and without the scores" in fit.info["sampler"] and fit.info["mcmc"] <= 4000


def test_a_heywood_case_converges():
    fit = mf.factanal(indicators(20_000, [1, 0.6, 0.5, 0.3])[0], factors=1, seed=1)
    assert fit["Psi[a]"].min() > 0 and fit["Psi[a]"].mean() < 0.06 and fit.info["mcmc"] <= 4000


@pytest.mark.parametrize("model", [mf.factanal, mf.ordfactanal, mf.mixfactanal])
def test_unconstrained_fits_recover_simple_structure_and_scores(model):
    truth = np.kron([[0.85, 0], [0, 0.7]], np.ones((4, 1)))
    data, scores = indicators(300, truth)
    for name in {mf.factanal: "", mf.ordfactanal: "abcdefgh", mf.mixfactanal: "abef"}[model]:
        data[name] = pd.cut(data[name], [-9, -0.8, 0, 0.8, 9])
    fit = model(data, factors=2, seed=1)
    assert fit.loadings(standardised=True).to_numpy() == pytest.approx(truth, abs=0.15)
    shares = fit.communalities()
    assert (abs(shares["mean"] - (truth**2).sum(1)) < 4 * shares["sd"]).all()
    errors = (fit.scores()["mean"] - scores) / fit.scores()["sd"]
    assert errors.std().to_numpy() == pytest.approx(1, abs=0.15)


def test_cells_missing_at_random_leave_no_bias():
    data, _ = indicators(5000, [0.8] * 4)
    whole = mf.factanal(data, factors=1, std_var=False, seed=1).summary()["mean"]
    holed = data.assign(b=data.b.mask(data.a > 0))
    summary = mf.factanal(holed, factors=1, std_var=False, seed=1).summary()
    whole["Lambda[b, 0]"] = data.b.mean() - holed.b.mean()
    assert whole["Lambda[b, 0]"] > 0.4
    assert (abs(summary["mean"] - whole) < 3 * summary["sd"]).all()


@pytest.mark.parametrize("model", [mf.factanal, mf.mixfactanal])
def test_scores_are_the_same_whether_stored_or_not(model):
    data = RISK if model is mf.mixfactanal else SWISS.iloc[:, 1:].mask(SWISS > 95)
    factors = 1 + (model is mf.factanal)
    plain = model(data, factors=factors, std_var=False, seed=1).scores()
    stored = model(data, factors=factors, std_var=False, store_scores=True, seed=1)
    assert stored.scores().to_numpy() == pytest.approx(plain.to_numpy(), abs=0.08)
    row = data.index[3]
    assert stored[f"phi[{row}, 1]"].mean() == pytest.approx(stored.scores().loc[row, ("mean", 1)])


def test_a_variance_matches_quadrature_when_the_loadings_are_fixed():
    data, _ = indicators(30, [0.8, 0.6])
    fixed = {"a": {1: 0.9}, "b": {1: 0}}
    fit = mf.factanal(data, factors=1, lambda_constraints=fixed, a0=3, b0=0.4, mcmc=4000, seed=1)

    def moment(power):
        def density(psi):
            likelihood = (0.81 + psi) ** -15 * np.exp(15 - 29 / 2 / (0.81 + psi))
            return psi ** (power - 2.5) * np.exp(-0.2 / psi) * likelihood

        return integrate.quad(density, 0, 20)[0]

    mean = moment(1) / moment(0)
    assert_moments(fit, {"Psi[a]": (mean, np.sqrt(moment(2) / moment(0) - mean**2))})
    assert (fit["Lambda[a, 1]"] == 0.9).all()


def test_complete_rows_are_condensed_whatever_their_number():
    fits = [mf.factanal(indicators(rows, [0.7] * 4)[0], factors=1, seed=1) for rows in (50, 50_000)]
    targets = [fit._run.recipe.kernel.arguments["target"].arguments for fit in fits]
    assert [target["indicators"].arguments["values"].shape for target in targets] == [(4, 8)] * 2


@pytest.mark.parametrize("model", [mf.factanal, mf.ordfactanal])
def test_the_sampler_for_many_parameters_agrees_with_the_one_for_few(model, monkeypatch):
    data, _ = indicators(150, [0.85] * 7 + [0.05])
    data = data.round().clip(-1, 1)
    signs = {"a": {1: "+"}, "h": {1: "-"}}
    few = model(data, factors=1, lambda_constraints=signs, seed=1).summary()
    monkeypatch.setattr("mcmcfit.models.measurement.factors._layout.MOST_DENSE", 0)
    many = model(data, factors=1, lambda_constraints=signs, seed=2)
    assert "stretch" in many._run.recipe.kernel.arguments["target"].arguments
    assert many["Lambda[h, 1]"].max() < 0
    expected = {name: (row["mean"], row["sd"]) for name, row in few.iterrows()}
    assert_moments(many, expected, reference_ess=1000)
