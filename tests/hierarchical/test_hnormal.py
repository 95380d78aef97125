import numpy as np
import pytest

import mcmcfit as mf
from reference import assert_moments, assert_quantiles

SCHOOLS = mf.datasets.load("eight_schools")


def test_eight_schools_match_quadrature():
    fit = mf.hnormal("effect", "se", SCHOOLS, seed=1, mcmc=25_000)
    means = [7.9324, 6.5755, 11.4003, 7.8946, 6.1307, 7.6447, 5.1264, 6.1385, 10.6670, 8.4568]
    sds = [5.1784, 5.6504, 8.3414, 6.2748, 7.7652, 6.5463, 6.3574, 6.7103, 6.7856, 7.8882]
    assert fit.names[:3] == ("mu", "tau", "theta[A]")
    assert_moments(fit, dict(zip(fit.names, zip(means, sds, strict=True), strict=True)))
    assert_quantiles(fit, {"tau": [0.2427, 5.2385, 20.7525]})


def test_units_change_nothing_else():
    fit = mf.hnormal(SCHOOLS.effect, SCHOOLS.se, b0=2, B0=0.1, tau_scale=5, seed=1)
    odd = mf.hnormal(
        1 + SCHOOLS.effect / 1e6, SCHOOLS.se / 1e6, b0=1 + 2e-6, B0=1e11, tau_scale=5e-6, seed=1
    )
    np.testing.assert_allclose(
        1e6 * (odd.draws - (np.array(fit.names) != "tau")), fit.draws, atol=1e-5
    )


def test_few_rows_need_a_scale_or_get_a_note():
    with pytest.raises(mf.InputError, match="tau_scale"):
        mf.hnormal([1, 2], [1, 1])
    assert mf.hnormal([1, 2], [1, 1], tau_scale=1, seed=1).info["converged"]
    assert "no finite sd" in repr(mf.hnormal([1, 2, 3], [1, 1, 1], seed=1))


def test_incomplete_rows_keep_the_others_labels():
    with pytest.warns(mf.DataWarning):
        fit = mf.hnormal([1, np.nan, 3, 2, 5], 1.0, seed=1)
    assert fit.names[2:] == ("theta[0]", "theta[2]", "theta[3]", "theta[4]")


@pytest.mark.parametrize(
    ("se", "arguments", "message"),
    [
        ([1, 0, 1], {}, "above 0.*rows 1"),
        ([1, 1], {}, "se has 2 values"),
        ([1, np.inf, 1], {}, "finite"),
        ([1, 1, 1], {"b0": 1}, "B0"),
        ([1, 1, 1], {"start": {"tau": 0}}, "above 0"),
    ],
)
def test_refusals(se, arguments, message):
    with pytest.raises(mf.InputError, match=message):
        mf.hnormal([1, 2, 3], se, **arguments)
