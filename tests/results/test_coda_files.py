"""CODA files, against those that JAGS wrote and R's coda read."""

import json
import re
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import mcmcfit as mf
from results.make_coda_files import FOLDER, awkward_fit

READ_BY_R = json.loads((FOLDER / "read_by_r.json").read_text())
JAGS = mf.read_coda(FOLDER / "CODA")
FILES = ["CODAindex.txt", "CODAchain1.txt", "CODAchain2.txt"]


def assert_same(fit, other):
    assert (fit.names, fit.iterations) == (other.names, other.iterations)
    np.testing.assert_array_equal(fit.draws, other.draws)


def rewritten(folder, change, files=FILES):
    for name in FILES:
        text = (FOLDER / name).read_text()
        (folder / name).write_bytes((change(text) if name in files else text).encode())
    return folder


@pytest.mark.parametrize("stem", READ_BY_R)
def test_files_are_read_as_r_reads_them(stem):
    fit, expected = mf.read_coda(FOLDER / stem), READ_BY_R[stem]
    labels = fit.iterations
    assert list(fit.names) == expected["names"]
    assert [labels[0], labels[-1], labels.step] == expected["start, end, thin"]
    np.testing.assert_allclose(fit.draws.reshape(2, -1), expected["draws"], rtol=1e-15)


def test_the_files_that_r_read_are_those_written(tmp_path):
    for path in awkward_fit().to_coda(tmp_path / "ours"):
        assert path.read_bytes() == (FOLDER / path.name).read_bytes()
    assert_same(mf.read_coda(tmp_path / "ours"), awkward_fit())


NAME = st.text("a1 \t\"'\\#[,]é收\xa0\u2028", min_size=1)


@given(arrays(float, array_shapes(min_dims=3, max_dims=3, min_side=2, max_side=3)), st.data())
def test_any_values_and_names_come_back_exactly(tmp_path_factory, draws, data):
    width, stem = draws.shape[2], tmp_path_factory.getbasetemp() / "any"
    fit = mf.Chain(draws, data.draw(st.lists(NAME, min_size=width, max_size=width, unique=True)))
    fit.to_coda(stem)
    assert_same(mf.read_coda(stem), fit)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: re.sub(" +", "\t", text),
        lambda text: "\n" + text.replace("\n", " \n\t\n  "),
        lambda text: "\ufeff" + text.rstrip(),
        lambda text: re.sub(r"e(?=[-+])", "E", text),
        lambda text: re.sub(r"(?m)(^| )(\d+)(?= |$)", lambda m: f"{m[1]}{int(m[2]):E}", text),
    ],
)
def test_ordinary_spellings(tmp_path, change):
    assert_same(mf.read_coda(rewritten(tmp_path, change)), JAGS)


def test_the_ways_to_name_a_set(tmp_path):
    for stem in (FOLDER, f"{FOLDER}/", FOLDER / "CODAindex.txt"):
        assert_same(mf.read_coda(stem), JAGS)
    for name, old in zip(FILES, ["jags.ind", "jags1.out", "jags2.out"], strict=True):
        shutil.copy(FOLDER / name, tmp_path / f"bugs{name}")
        shutil.copy(FOLDER / name, tmp_path / old)
    for stem in ("bugs", "jags", "jags.ind"):
        assert_same(mf.read_coda(tmp_path / stem), JAGS)
    second = mf.read_coda(tmp_path / "jags.ind", chains=FOLDER / "CODAchain2.txt")
    np.testing.assert_array_equal(second.draws, JAGS.draws[1:])
    with pytest.raises(FileNotFoundError, match=r"absentindex\.txt"):
        mf.read_coda(tmp_path / "absent")


def test_chains_keep_their_order_and_none_is_left_from_an_earlier_set(tmp_path):
    many = mf.Chain(np.arange(24.0).reshape(12, 2, 1))
    many.to_coda(tmp_path / "run")
    assert_same(mf.read_coda(tmp_path / "run"), many)
    JAGS.to_coda(tmp_path / "run")
    assert_same(mf.read_coda(tmp_path / "run"), JAGS)


def test_variables_over_different_iterations(tmp_path):
    (tmp_path / "CODAindex.txt").write_text("a 1 3\nb 4 5\n")
    (tmp_path / "CODAchain1.txt").write_text("1 .1\n2 .2\n3 .3\n3 7\n4 8\n")
    with pytest.warns(mf.DataWarning, match="'a', 'b' lack some"):
        fit = mf.read_coda(tmp_path)
    np.testing.assert_array_equal(fit.draws[0].T, [[0.1, 0.2, 0.3, np.nan], [np.nan, np.nan, 7, 8]])
    (tmp_path / "CODAchain1.txt").write_text("1 .1\n2 .2\n9 .3\n1 7\n2 8\n")
    with pytest.warns(mf.DataWarning, match="lack some|unevenly") as caught:
        assert mf.read_coda(tmp_path).iterations == range(1, 4)
    assert len(caught) == 2


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("CODAchain2.txt", lambda text: text[: text.index("\n", 400)], "truncated"),
        ("CODAchain2.txt", lambda text: "", "holds no draws"),
        ("CODAchain2.txt", lambda text: text.replace(".", ","), "Line 1 of .*chain2"),
        ("CODAchain1.txt", lambda text: "iteration value\n" + text, "Line 1 of .*'iteration v"),
        ("CODAchain1.txt", lambda text: text + "161\n", "Line 73 of"),
        ("CODAchain1.txt", lambda text: text + "161 4\n", "not one whole series"),
        ("CODAchain1.txt", lambda text: "96 0\n" + text, "not one whole series"),
        ("CODAchain2.txt", lambda text: re.sub("(?m)^1", "2", text), "different iterations"),
        ("CODAindex.txt", lambda text: text.replace(" 1 ", " 0 "), "Line 1 of .*index"),
        ("CODAindex.txt", lambda text: text.replace(" 13 ", " 12 "), "line 12 to more than one"),
        ("CODAindex.txt", lambda text: "\n", "is empty"),
    ],
)
def test_a_broken_set_is_refused(tmp_path, name, change, message):
    with pytest.raises(mf.InputError, match=message):
        mf.read_coda(rewritten(tmp_path, change, [name]))
