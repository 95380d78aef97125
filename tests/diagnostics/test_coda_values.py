"""The diagnostics against values stored from R's coda 0.19-4 and mcmc."""

import json

import numpy as np
import pytest

import mcmcfit as mf
from diagnostics.make_coda_values import CASES, HERE, draws
from mcmcfit import diagnostics as dg

STORED = json.loads((HERE / "coda.json").read_text())
DRAWS = draws()
CALLS = {
    "summary": dg.coda_summary,
    "effective_size": dg.effective_size,
    "spectrum0_ar": dg.spectrum0_ar,
    "gelman_diag": dg.gelman_diag,
    "gelman_options": lambda x: dg.gelman_diag(x, 0.8, transform=True, autoburnin=False),
    # coda has the count of parameters where that of chains belongs; here they are equal.
    "multivariate": lambda x: dg.gelman_diag(x.select(x.names[:3])).attrs["multivariate"],
    "geweke_diag": dg.geweke_diag,
    "geweke_options": lambda x: dg.geweke_diag(x, 0.25, 0.3),
    "hpd_by_chain": lambda x: dg.hpd_interval(x, 0.9, by_chain=True),
    "hpd_interval": dg.hpd_interval,
    "batch_se": lambda x: dg.batch_se(x, 13),
    "autocorr": lambda x: dg.autocorr(x, [0, 1, 5, 10]),
    "autocorr_cross": lambda x: dg.autocorr(x, [1, 5], cross=True),
    "crosscorr": dg.crosscorr,
    "rejection_rate": dg.rejection_rate,
    "initial_sequence": dg.initial_sequence,
}


def chain(case):
    length, start, thin = CASES[case]
    return mf.Chain(DRAWS[:, :length], None, range(start, start + thin * length, thin))


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("name", CALLS)
def test_equals_coda(case, name):
    np.testing.assert_allclose(np.ravel(CALLS[name](chain(case))), STORED[case][name], rtol=1e-8)


@pytest.mark.parametrize("case", ["plain", "thinned"])
@pytest.mark.parametrize(
    ("name", "options"), [("raftery_diag", ()), ("raftery_options", (0.6, 0.02, 0.9, 0.01))]
)
def test_raftery_equals_coda(case, name, options):
    ours = dg.raftery_diag(chain(case), *options).to_numpy()
    theirs = np.reshape(STORED[case][name], (-1, 4))
    np.testing.assert_array_equal(ours[:, :3], theirs[:, :3])
    assert [float(f"{factor:.3g}") for factor in ours[:, 3]] == list(theirs[:, 3])


@pytest.mark.parametrize("case", CASES)
def test_heidel_equals_coda(case):
    fit = chain(case)
    ours = dg.heidel_diag(fit).astype(float)
    theirs = np.array(STORED[case]["heidel_diag"], float).reshape(-1, 6)
    # coda gives the start's place among the draws, and no verdict on a chain that never settled.
    theirs[:, 1] = fit.iterations.start + (theirs[:, 1] - 1) * fit.iterations.step
    theirs[:, 3] = np.nan_to_num(theirs[:, 3])
    sound = np.ones(len(ours), bool)
    if case != "short":
        # One chain starts 4 sd out. coda's cut-off series passes it, and misses its mean of 0.
        sound[8] = False
        assert theirs[8, 1] == fit.iterations.start and theirs[8, 4] > 0.25
        assert ours["start"].iloc[8] > 800 and abs(ours["mean"].iloc[8]) < 0.02
    np.testing.assert_allclose(ours[sound], theirs[sound], rtol=1e-8, atol=1e-8)
