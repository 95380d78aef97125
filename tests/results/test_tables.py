import re
from xml.etree import ElementTree

import numpy as np
import pytest

import mcmcfit as mf
from inputs.catalogue import frame

D = frame()
ODD = r"<b>a|b</b> & 5% $x_1$ #{~}^\ *[c](d)"


@pytest.fixture(scope="module")
def fits():
    small = mf.regress("y ~ x", D, weights=np.full(len(D), 2), seed=1)
    return {"small": small, ODD: mf.regress(f"y ~ x + `{ODD}`", D.assign(**{ODD: D.z}), seed=1)}


def test_the_frame(fits):
    table = mf.table(fits, level=0.9, digits=3)
    assert list(table.index) == ["Intercept", "x", ODD, "sigma2", "N"]
    assert list(table.loc["N"]) == ["240", "120"]
    x = fits["small"]["x"]
    low, high = np.quantile(x, [0.05, 0.95])
    assert table.loc["x", "small"] == f"{x.mean():.3f} [{low:.3f}, {high:.3f}]"
    assert table.loc[ODD, "small"] == ""


def test_choosing_and_naming(fits):
    first, second = fits.values()
    table = mf.table([first], more=second, parameters=["sigma2", "x"], labels={"x": "Dose"})
    assert (list(table.index), list(table)) == (["sigma2", "Dose", "N"], ["(1)", "more"])


@pytest.mark.parametrize("unit", [1e-12, 1e-4, 1, 1e5, 1e14])
def test_default_digits_show_the_uncertainty_in_any_units(unit):
    draws = unit * np.random.default_rng(1).normal(300, 1, (1, 4000, 1))
    cell = mf.table(mf.Chain(draws)).iloc[0, 0]
    shown = np.array(re.findall(r"[^][, ]+", cell), float)
    np.testing.assert_allclose(shown / unit, [300, 298.04, 301.96], atol=0.15)


def test_html_keeps_names_as_text(fits):
    root = ElementTree.fromstring(mf.table(fits, format="html"))
    assert [cell.text for cell in root.iter("th")].count(ODD) == 2


def test_markdown_keeps_names_as_text(fits):
    lines = mf.table(fits, format="markdown").splitlines()[:-2]
    assert {len(re.findall(r"(?<!\\)\|", line)) for line in lines} == {4}
    assert r"&lt;b&gt;a\|b&lt;/b&gt; &amp; 5% \$x_1\$ #{\~}\^\\ \*[c]\(d)" in lines[0]


def test_latex_keeps_names_as_text(fits):
    text = mf.table(fits, format="latex")
    rows = [line for line in text.splitlines() if line.endswith(r"\\")]
    assert {len(re.findall(r"(?<!\\)&", row)) for row in rows} == {2}
    assert r"\& 5\% \$x\_1\$ \#\{\textasciitilde{}\}\textasciicircum{}\textbackslash{}" in text
    assert not set(text) & set("<>|~^")


def test_latex_spells_out_what_would_stop_it_or_change_shape():
    names = ["Δβ₁ ≥ 5", "e\u0301\u200b\a", "a--b 'c'"]
    draws = np.random.default_rng(1).normal(-3e-9, 1e-10, (1, 400, 3))
    rows = [
        row.split(" & ")
        for row in mf.table(mf.Chain(draws, names), format="latex").splitlines()[4:7]
    ]
    quoted = r"\textquotesingle{}c\textquotesingle{}"
    assert [row[0] for row in rows] == [r"$\Delta$$\beta$$_1$ $\ge$ 5", "é", rf"a-\/-b {quoted}"]
    assert re.match(r"\$-\$[\d.]+\$\{\\times\}10\^\{-9\}\$ \[", rows[0][1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"format": "tex"}, "Did you mean 'latex'"),
        ({"labels": {"X": "Dose"}}, "Did you mean 'x'"),
        ({"level": 0}, "between 0 and 1"),
        ({"other": D}, "must be a fit"),
    ],
)
def test_refusals(fits, arguments, message):
    with pytest.raises(mf.InputError, match=message):
        mf.table(fits, **arguments)


def test_group_effects_and_mirrored_covariances_are_shown_on_request():
    fit = mf.hregress("y ~ x", D, group="g", random="1 + x", store_effects=True, seed=1)
    variances = ["VCV[Intercept, Intercept]", "VCV[Intercept, x]", "VCV[x, x]", "sigma2"]
    assert list(mf.table(fit).index) == ["Intercept", "x", *variances, "N"]
    assert len(mf.table(fit, parameters=["VCV", "b"])) == 4 + 2 * D.g.nunique() + 1
