"""A formula after pickling, and after a trip through a file that may be someone else's."""

import math
import pickle
from dataclasses import replace

import numpy as np
import pytest

import mcmcfit as mf
from inputs.catalogue import frame

D = frame()
SETTINGS = {"shift": 1.0}


def shifted(values):
    return np.exp(values + SETTINGS["shift"])


def reloaded(fit, folder, **options):
    fit.save(folder / "fit.npz")
    return mf.load(folder / "fit.npz", **options)


def test_known_transforms_and_plain_values_need_no_trust(tmp_path):
    knots, power = [6, 12], np.float64(2)
    formula = "y ~ bs(t, knots=knots) + I((x - x.mean())^power) + C(f, Sum) + np.exp(scale(z))"
    fit = mf.regress(formula, D, seed=1)
    knots[0], power = 3, 5  # noqa: F841
    for each in (fit, pickle.loads(pickle.dumps(fit)), reloaded(fit, tmp_path)):
        np.testing.assert_allclose(each.predict(D[5:7]), fit.predict()[:, :, 5:7])


@pytest.mark.parametrize(
    "term",
    [
        "I(x + len(open('MARK', 'w').name))",
        "I(x + __import__('pathlib').Path('MARK').touch())",
        "x.to_csv('MARK')",
        "I(x + np.savetxt('MARK', x))",
        "x.pipe(log)",
        "I([open('MARK', 'w') for _ in x])",
        "I((lambda: open('MARK', 'w'))())",
        "I(f'{x.to_csv(\"MARK\")}')",
        "log.__globals__['np'].savetxt('MARK', x)",
        "center(x.to_csv('MARK'))",
        "offset(x.to_csv('MARK'))",
    ],
)
@pytest.mark.parametrize("place", ["text", "formulas"])
def test_a_file_cannot_run_code(term, place, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fit = mf.regress("y ~ x", D, seed=1, mcmc=1000)
    change = {"text": f"y ~ {term}", "formulas": {"random": f"~ {term}"}}[place]
    fit._details["formula"] = replace(fit._details["formula"], **{place: change})
    loaded = reloaded(fit, tmp_path)
    assert "Converged" in repr(loaded)
    for use in (loaded.predict, loaded.marginal_effects, lambda: loaded.predict(D)):
        with pytest.raises(mf.InputError, match=r"mf.load\(path, trust=True\)"):
            use()
    with pytest.raises(mf.InputError, match="trust=True"):
        pickle.loads(pickle.dumps(loaded)).predict()
    assert [path.name for path in tmp_path.iterdir()] == ["fit.npz"]


def test_a_trusted_file_may_use_modules_and_python(tmp_path):
    fit = mf.regress("y ~ pd.cut(x, [-9, 0, 9]) + I([math.erf(v) for v in z])", D, seed=1)
    with pytest.raises(mf.InputError, match="trust=True"):
        reloaded(fit, tmp_path).predict(D)
    new = reloaded(fit, tmp_path, trust=True).predict(D[:2])
    np.testing.assert_allclose(new, fit.predict()[:, :, :2])
    assert fit.predict_frame({"x": 1, "z": 0})["mean"][0] == pytest.approx(
        fit.draws[..., :2].sum(-1).mean() + math.erf(0)
    )


def test_a_function_is_pickled_by_name_and_supplied_to_a_file(tmp_path, monkeypatch):
    fit = mf.regress("y ~ shifted(x)", D, seed=1)
    expected = fit.predict(D[:2])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fit)).predict(D[:2]), expected)
    with pytest.raises(mf.InputError, match=r"supply=\{'shifted'"):
        reloaded(fit, tmp_path, trust=True).predict(D)
    supplied = reloaded(fit, tmp_path, trust=True, supply={"shifted": shifted})
    np.testing.assert_array_equal(supplied.predict(D[:2]), expected)
    monkeypatch.setitem(SETTINGS, "shift", 2.0)
    with pytest.raises(mf.InputError, match="'shifted' no longer gives"):
        fit.predict(D[:2])


def test_a_local_function_does_not_stop_pickling():
    def double(values):
        return 2 * values

    copy = pickle.loads(pickle.dumps(mf.regress("y ~ double(x)", D, seed=1)))
    assert len(copy.extend(10).summary()) == 3
    with pytest.raises(mf.InputError, match="'double', which could not be pickled"):
        copy.predict()


@pytest.mark.parametrize(
    "term",
    ["x.rank()", "np.cumsum(x)", "pd.qcut(x, 3, labels=False)", "zscore(x)", "matrix", "D.x"],
)
def test_a_term_that_looks_beyond_its_row_is_refused_on_new_rows(term):
    def zscore(values):
        return (values - values.mean()) / values.std()

    matrix = D[["x", "z"]].to_numpy()  # noqa: F841
    fit = mf.regress(f"y ~ {term}", D, seed=1)
    assert fit.predict().shape[2] == len(D)
    with pytest.raises(mf.InputError, match="more than its own row"):
        fit.predict(D[::-1] if term in {"matrix", "D.x"} else D[:9])


def test_a_formula_that_reads_no_column_is_refused_on_new_rows():
    with pytest.raises(mf.InputError, match="more than its own row"):
        mf.regress("D.y ~ D['x']", D, seed=1).predict(D[::-1])
