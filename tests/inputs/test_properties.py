"""Whatever the frame and formula, a call gives a finite fit or an InputError."""

import contextlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mcmcfit as mf
from inputs.catalogue import REGRESSIONS, frame
from mcmcfit._inputs.design import build_design

pytestmark = pytest.mark.filterwarnings("ignore::mcmcfit.DataWarning")

SPOILERS = [
    lambda v: v,
    lambda v: v.astype(object),
    lambda v: v.convert_dtypes(),
    lambda v: v.convert_dtypes(dtype_backend="pyarrow"),
    lambda v: v.astype("category"),
    lambda v: v.astype(str),
    lambda v: v.mask(v.index % 5 == 0),
    lambda v: v.mask(v.index > 0),
    lambda v: v.iloc[[0] * len(v)].set_axis(v.index),
    lambda v: v > v.iloc[0],
    lambda v: v.rank() * 1e12,
    lambda v: v.rank() * 1e-12,
    lambda v: v.rank().mask(v.index == 1, np.inf),
    lambda v: pd.to_datetime(v.rank(), unit="D"),
    lambda v: pd.cut(v.rank(), 2),
]
WRAPPERS = """{} {} {} log({}) C({}) center({}) scale({}) I({}^2) I({}>0) I(1/{}) poly({},2)
    bs({},df=4) offset({}) I({}-{}.mean()) exp({}) I({}=='a') C({},Sum)"""
factors = st.builds(
    lambda wrapper, name: wrapper.replace("{}", name),
    st.sampled_from(WRAPPERS.split()),
    st.sampled_from("xzfg"),
)
right_sides = st.recursive(
    factors | st.sampled_from(["1", "0"]),
    lambda inner: st.builds("({} {} {})".format, inner, st.sampled_from("++++*:/-"), inner),
    max_leaves=3,
)


@st.composite
def frames(draw):
    data = frame(draw(st.sampled_from([40, 40, 12, 3, 1])), draw(st.integers(0, 99)))
    for name in draw(st.sets(st.sampled_from("xzfgybkoc"), max_size=3)):
        data[name] = draw(st.sampled_from(SPOILERS))(data[name])
    return data


@settings(max_examples=200)
@given(st.sampled_from(REGRESSIONS), right_sides, frames(), st.sampled_from([None, "weak"]))
def test_a_finite_fit_or_an_input_error(model, terms, data, prior):
    before = data.copy()
    with contextlib.suppress(mf.InputError):
        fit = model(terms, data, **({"prior": prior} if prior else {}))
        assert np.isfinite(fit.draws).all()
        link = fit.predict(data, "link")
        complete = data.index.isin(fit.predict_frame(kind="link").index)
        np.testing.assert_allclose(link[:, :, complete], fit.predict(kind="link"), 1e-6, 1e-6)
        fit.marginal_effects()
    pd.testing.assert_frame_equal(data, before)


LOSSLESS = [SPOILERS[j] for j in range(4)]
INDEXES = [
    lambda n: [f"row {j}" for j in range(n)][::-1],
    lambda n: [0] * n,
    lambda n: pd.date_range("2020", periods=n),
    lambda n: pd.MultiIndex.from_arrays([np.arange(n) % 2, np.arange(n)]),
]


@given(
    st.sampled_from(REGRESSIONS),
    st.lists(st.sampled_from(LOSSLESS), min_size=4, max_size=4),
    st.sampled_from(SPOILERS),
    st.sampled_from(INDEXES),
    st.randoms(),
)
def test_dtypes_the_index_and_unused_columns_change_no_draw(model, dtypes, spoil, index, random):
    data = frame(60).assign(x=lambda d: d.x.mask(d.index == 2))
    changed = data.assign(z=spoil(data.z))
    for name, convert in zip(["x", "f", "g", model.response], dtypes, strict=True):
        changed[name] = convert(data[name])
    changed = changed[random.sample(list(data), data.shape[1])].set_axis(index(60))
    plain, fit = model("x + f", data), model("x + f", changed)
    np.testing.assert_array_equal(fit.draws, plain.draws)
    np.testing.assert_array_equal(fit.predict(changed), plain.predict(data))


TOKENS = """x f g y . ~ + - * : / ^ ** | & ! ( ) [ ] { } , = ` ' " \\ # $ % ; 0 1 2 1e3 I( C( Q(
    log( offset( if lambda .mean() é \x00 \t"""


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*TOKENS.split(" "), " "]), max_size=7).map("".join))
def test_any_text_is_a_design_or_an_input_error(text):
    with contextlib.suppress(mf.InputError):
        assert np.isfinite(build_design(f"y ~ {text}", SMALL).rows.x).all()


SMALL = frame(12)
