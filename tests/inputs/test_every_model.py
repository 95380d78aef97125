"""Each kind of awkward input, against each model that takes a formula."""

from functools import partial

import numpy as np
import pandas as pd
import polars
import pyarrow
import pytest

import mcmcfit as mf
from inputs.catalogue import EVERY, FLAT, REGRESSIONS, frame, named

D = frame()
GAP = D.assign(x=D.x.mask(D.index == 0))
LEVELS = pd.CategoricalDtype(["unused", "a", "b", "c"])

# Each is (terms, data), and must give the draws of the plain (terms, data) beside it.
SAME = {
    "nullable": ("x + f", GAP.convert_dtypes(), "x + f", GAP),
    "arrow dtypes": ("x + f", GAP.convert_dtypes(dtype_backend="pyarrow"), "x + f", GAP),
    "arrow table": ("x + f", pyarrow.table(GAP), "x + f", GAP),
    "polars": ("x + f", polars.from_pandas(GAP), "x + f", GAP),
    "objects": ("x + f", GAP.astype(object), "x + f", GAP),
    "unused level": ("x + f", GAP.astype({"f": LEVELS}), "x + f", GAP),
    "gap in a transform": ("center(x)", GAP, "center(x)", D[1:]),
    "gap in a comparison": ("I(x > 0)", GAP, "I(x > 0)", D[1:]),
    "gap elsewhere": ("z", GAP, "z", D),
    "caret": ("I(g^2)", D, "w", D.assign(w=D.g**2)),
    "R's functions": ("log(t) + factor(g > 3)", D, "np.log(t) + C(g > 3)", D),
    "odd names": (
        "`a b` + class + Infant.Mortality + C(C)",
        D.assign(**{"a b": D.x, "class": D.z, "Infant.Mortality": D.t, "C": D.f}),
        "x + z + t + f",
        D,
    ),
}

REFUSED = {
    "decimal commas": ("x", D.assign(x=D.x.map(str).str.replace(".", ",")), "'x' holds numbers as"),
    "stray text": ("x", D.assign(x=D.x.astype(object).mask(D.index == 5, "n/a")), "'n/a' in row 5"),
    "dates": ("x", D.assign(x=pd.date_range("2020", periods=len(D))), "'x' holds dates"),
    "power": ("x + x**2", D, r"I\(x \*\* 2\)"),
    "bar": ("x + (1|g)", D, "hregress"),
    "misspelt": ("X", D, "Did you mean 'x'"),
    "padded name": ("x", D.rename(columns={"x": "x "}), "Did you mean 'x '"),
    "log of a negative": ("np.log(x)", D, r"np.log\(x\) is infinite or undefined in \d+ of"),
    "infinite": ("x", D.assign(x=D.x.mask(D.index == 7, np.inf)), r"rows 7\)"),
    "no complete row": ("x", D.assign(x=np.nan), "'x' is missing in 120"),
}

pytestmark = pytest.mark.filterwarnings("ignore::mcmcfit.DataWarning")


@pytest.mark.parametrize("model", **named(EVERY))
def test_awkward_forms_give_the_plain_draws(model):
    plain = {}
    for kind, (terms, data, plain_terms, plain_data) in SAME.items():
        key = plain_terms, id(plain_data)
        if key not in plain:
            plain[key] = model(plain_terms, plain_data)
        np.testing.assert_array_equal(model(terms, data).draws, plain[key].draws, err_msg=kind)


@pytest.mark.parametrize("kind", REFUSED)
@pytest.mark.parametrize("model", **named(EVERY))
def test_refusals_name_the_cause(model, kind):
    terms, data, message = REFUSED[kind]
    with pytest.raises(mf.InputError, match=message):
        model(terms, data)


@pytest.mark.parametrize("model", **named(EVERY))
def test_dropped_rows_are_counted_and_the_frame_is_untouched(model):
    data = D.assign(x=D.x.mask(D.index % 4 == 1), f=" " + D.f)
    before = data.copy()
    with pytest.warns(mf.DataWarning, match="30 of 120"):
        fit = model("x + f", data)
    assert fit.info["rows_dropped"] == 30
    assert "30 incomplete dropped" in repr(fit)
    pd.testing.assert_frame_equal(data, before)


@pytest.mark.parametrize("model", **named(REGRESSIONS))
def test_offsets_agree_however_given_and_join_the_mask(model):
    data = D.assign(u=(0.2 * D.z).mask(D.index == 3))
    by_name = model("x", data, offset="u")
    assert by_name.info["rows_dropped"] == 1
    for other in (
        model("x + offset(0.2 * z)", data.dropna()),
        model("x", data, offset=data.u[::-1]),
    ):
        np.testing.assert_array_equal(other.draws, by_name.draws)
    assert not np.allclose(model("x", data.dropna()).draws, by_name.draws)


@pytest.mark.parametrize("model", **named(REGRESSIONS))
def test_a_missing_or_infinite_response(model):
    response = D[model.response].astype(float)
    assert model("x", D.assign(r=response.mask(D.index < 2)), "r").info["rows_used"] == 118
    with pytest.raises(mf.InputError, match=r"'r' must be finite.*\(rows 4\)"):
        model("x", D.assign(r=response.mask(D.index == 4, np.inf)), "r")
    with pytest.raises(mf.InputError, match="no response"):
        model("x", D, "")


@pytest.mark.parametrize("model", **named(FLAT))
def test_collinear_terms_need_a_proper_prior(model):
    data = D.assign(w=2 * D.x)
    with pytest.raises(mf.InputError, match=r"'w.*weak"):
        model("x + w", data)
    assert np.isfinite(model("x + w", data, prior="weak").draws).all()


@pytest.mark.parametrize("model", **named([m for m in FLAT if m.response != "y"]))
def test_a_term_that_separates_is_named(model):
    data = D.assign(q=((D[model.response] == 0) & (D.z > 0)) * 1)
    with pytest.raises(mf.InputError, match=r"'q.*weak"):
        model("x + q", data)


def agree(fit, other, data, other_data):
    """Whether two fits predict the same, to within their Monte Carlo errors."""
    chains = []
    for each, rows in ((fit, data), (other, other_data)):
        means = each.predict(rows.head(3))
        chains.append(mf.Chain(means.reshape(*means.shape[:2], -1)).summary())
    first, second = chains
    assert (abs(first["mean"] - second["mean"]) < 4.5 * np.hypot(first.mcse, second.mcse)).all()
    np.testing.assert_allclose(first.sd, second.sd, rtol=0.15)


LONG = {"chains": 2, "mcmc": 1500}


@pytest.mark.parametrize("model", **named(REGRESSIONS))
def test_row_order_index_and_units_do_not_matter(model):
    rng = np.random.default_rng(2)
    moved = D.assign(x=1.7e9 + 3600 * D.x, z=1e-6 * D.z)
    shuffled = moved.sample(frac=1, random_state=3).set_axis(rng.choice(list("abc"), len(D)))
    agree(model("x + z", D, **LONG), model("x + z", shuffled, **LONG, seed=2), D, moved)


@pytest.mark.parametrize("model", **named(REGRESSIONS))
def test_weights_equal_repeated_rows(model):
    weights = np.random.default_rng(4).integers(0, 4, len(D))
    repeated = D.loc[D.index.repeat(weights)]
    agree(model("x", D, weights=weights, **LONG), model("x", repeated, **LONG, seed=2), D, D)
    with pytest.raises(mf.InputError, match="weights of 0 or more"):
        model("x", D, weights="z")


@pytest.mark.parametrize("model", **named([m for m in REGRESSIONS if m.response in "yc"]))
@pytest.mark.parametrize("unit", [1e-4, 1e4])
def test_the_units_of_the_response_do_not_matter(model, unit):
    scaled = model("x", D.assign(r=D[model.response] * unit), "r", **LONG)["x"] / unit
    plain = model("x", D, **LONG)["x"]
    assert abs(scaled.mean() - plain.mean()) < 0.15 * plain.std()
    assert scaled.std() == pytest.approx(plain.std(), rel=0.1)


@pytest.mark.parametrize("model", [mf.poisson, mf.negbin, partial(mf.hpoisson, group="g")])
def test_an_exposure_without_its_log_is_refused(model):
    data = frame().assign(people=lambda d: 100 * d.t)
    with pytest.raises(mf.InputError, match="take its log"):
        model("k ~ x", data, offset="people")
    with pytest.raises(mf.InputError, match="take its log"):
        model("k ~ x + offset(people)", data)


def test_a_wide_offset_that_a_term_takes_up_is_fitted():
    fit = mf.poisson("k ~ t + offset(100 * t)", frame(), seed=1)
    assert fit["t"].mean() == pytest.approx(
        mf.poisson("k ~ t", frame(), seed=1)["t"].mean() - 100, abs=0.001
    )
