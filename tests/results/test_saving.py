"""`save` and `load`."""

import datetime
import decimal
import json
import os
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import mcmcfit as mf

pytestmark = pytest.mark.filterwarnings("ignore::mcmcfit.ConvergenceWarning")
BIRTHS = mf.datasets.load("birthwt")
with pytest.warns(mf.ConvergenceWarning):
    FIT = mf.logit("low ~ center(age) + race", BIRTHS, mcmc=60, thin=2, chains=2, seed=1)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("saved") / "fit.npz"


def reloaded(fit, path, **options):
    fit.save(path)
    return mf.load(path, **options)


def through_file(value, path):
    fit = mf.Chain(np.zeros((1, 1, 1)))
    fit._details["value"] = value
    return reloaded(fit, path)._details["value"]


def edited(path, change, fit=FIT):
    """Save a fit with its metadata's text changed."""
    fit.save(path)
    with np.load(path) as file:
        arrays = dict(file)
    text = arrays["metadata"].tobytes().decode()
    assert change(text) != text
    np.savez(path, **arrays | {"metadata": np.frombuffer(change(text).encode(), np.uint8)})
    return path


def test_a_loaded_fit_is_the_original(path):
    fit = reloaded(reloaded(FIT, path), path)
    assert type(fit) is type(FIT) and fit.info == FIT.info and repr(fit) == repr(FIT)
    pd.testing.assert_frame_equal(fit.summary(), FIT.summary(), check_exact=True)
    np.testing.assert_array_equal(fit.extend(51).draws, FIT.extend(51).draws)
    np.testing.assert_array_equal(fit.predict(BIRTHS[:5]), FIT.predict(BIRTHS[:5]))


def test_a_window_stays_one(path):
    fit = reloaded(FIT.window(21, thin=4), path)
    assert fit.iterations == range(22, 61, 4) and fit.predict().shape == (2, 10, 189)
    with pytest.raises(mf.InputError, match="original fit"):
        fit.extend(10)


def test_numpy_alone_reads_the_draws_which_are_stored_once(path):
    FIT.save(path)
    with np.load(path, allow_pickle=False) as file:
        np.testing.assert_array_equal(file["draws"], FIT.draws)
        assert sum(file[key].shape == FIT.draws.shape for key in file) == 1
        metadata = json.loads(file["metadata"].tobytes(), parse_constant=pytest.fail)
    assert tuple(metadata["content"]["fit"][1]["names"]) == FIT.names


def test_a_shared_array_is_shared_again(path):
    array = np.arange(6.0).reshape(2, 3)
    first, second, turned, part = through_file([array, array[:], array.T, array[:1]], path)
    assert first is second and turned.flags.f_contiguous
    assert (turned == array.T).all() and (part == array[:1]).all()


SCALARS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(2**130), 2**130),
    st.text('a\0"\\\né收'),
    st.binary(),
    st.dates(),
    (st.datetimes() | st.times()).map(lambda moment: moment.replace(fold=0)),
    st.decimals(allow_nan=False),
)
TREES = st.recursive(
    SCALARS | st.floats() | st.floats(width=32).map(np.float32),
    lambda inner: (
        st.lists(inner)
        | st.lists(inner).map(tuple)
        | st.dictionaries(st.sampled_from(["array", "dict", "fit"]), inner)
        | st.dictionaries(SCALARS | st.tuples(SCALARS), inner)
    ),
    max_leaves=8,
)


@given(TREES)
def test_plain_data_comes_back_exactly(path, tree):
    assert repr(through_file(tree, path)) == repr(tree)


DAYS = pd.date_range("2020-03-28", periods=3)
COLUMNS = {
    "float": [0.5, np.nan, np.inf],
    "bytes": np.array([1, 2, 3], np.uint8),
    "bool": [True, False, True],
    "text": ["a", None, "é\0"],
    "string": pd.array(["a", None, "a"], "string"),
    "objects of text": pd.Series(["a", "b", "c"], dtype=object),
    "mixed": [1, "1", (2, None)],
    "gaps": pd.Series([pd.NA, pd.NaT, decimal.Decimal("1.10")], dtype=object),
    "ordered": pd.Categorical(["lo", None, "hi"], ["lo", "mid", "hi"], ordered=True),
    "bins": pd.cut([1, 5, 9], [0, 3, 10]),
    "Int64": pd.array([2**62 + 1, None, 3], "Int64"),
    "Float32": pd.array([0.5, None, 3], "Float32"),
    "boolean": pd.array([True, None, False], "boolean"),
    "days": DAYS.insert(1, pd.NaT)[:3],
    "zoned": DAYS.tz_localize("Europe/Berlin").insert(0, pd.NaT)[:3],
    "offset": DAYS.tz_localize(datetime.timezone(datetime.timedelta(hours=-3))),
    "spans": DAYS - DAYS[0],
    "quarters": pd.period_range("2020Q1", periods=3, freq="Q"),
    "dates": DAYS.date,
    "moments": [DAYS[0].tz_localize("Asia/Tokyo"), pd.Period("2020-01"), pd.Timedelta(5)],
}


@pytest.mark.parametrize("name", COLUMNS)
def test_pandas_columns_and_labels(path, name):
    column = pd.Series(COLUMNS[name], name=(name, 1))
    labels = pd.Index(column, name=name, tupleize_cols=False)
    frame = pd.concat([column, column, pd.Series([1, 2, 3])], axis=1).set_axis(labels)
    long = column.take([0, 1, 2] * 50)
    values = through_file([frame, long, frame.T, frame.iloc[:0], frame.iloc[:, :0]], path)
    options = {"check_exact": True, "check_freq": False}
    pd.testing.assert_frame_equal(values[0], frame, **options)
    pd.testing.assert_series_equal(values[1], long, **options)
    pd.testing.assert_index_equal(values[2].columns, labels)
    assert (values[3].shape, values[4].shape) == ((0, 3), (3, 0))


def test_a_multi_index(path):
    index = pd.MultiIndex.from_arrays(
        [["a", None, "b"], DAYS[[0, 2, 2]], [1, 1, 2]], names=["g", None, 3]
    )
    pd.testing.assert_index_equal(through_file(index, path), index)


def test_arrow_columns_become_pandas_own(path):
    import pyarrow as pa

    columns = {"n": [1, None], "x": [0.5, None], "b": [True, None], "s": ["a", None]}
    columns |= {"c": pa.array(["u", "v"]).dictionary_encode(), "t": list(DAYS[:2])}
    frame = pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype)
    back = through_file(frame, path)
    assert not any(isinstance(dtype, pd.ArrowDtype) for dtype in back.dtypes)
    assert back.astype(object).equals(frame.astype(object))


def test_a_function_is_asked_for_again(path):
    def shrink(beta):
        return -beta @ beta / 50

    fit = mf.logit("low ~ age", BIRTHS, prior=shrink, mcmc=20, chains=1, seed=1)
    bare = pickle.loads(pickle.dumps(reloaded(reloaded(fit, path), path)))
    np.testing.assert_array_equal(bare.predict(), fit.predict())
    with pytest.raises(mf.InputError, match=r"supply=\{'shrink': \.\.\.\}"):
        bare.extend(10)
    whole = mf.load(path, supply={"shrink": shrink})
    np.testing.assert_array_equal(whole.extend(10).draws, fit.extend(10).draws)
    with pytest.raises(mf.InputError, match="lacks 'shrink'"):
        mf.load(path, supply={"prior": shrink})


def test_uncompiled_distributions_each_get_a_name(path):
    prior = {"Intercept": stats.logistic(0, 2), "age": stats.logistic(0, 1)}
    fit = reloaded(mf.logit("low ~ age", BIRTHS, prior=prior, mcmc=20, chains=1, seed=1), path)
    with pytest.raises(mf.InputError, match="'distributions', 'distributions 2'"):
        fit.extend(10)


def test_a_users_subclass_loads_as_its_base(path):
    class Mine(mf.Chain):
        pass

    assert type(reloaded(Mine(FIT.draws), path)) is mf.Chain


def test_only_the_caller_can_trust_a_formula(path):
    fit = mf.regress("bwt ~ I([a for a in age])", BIRTHS, mcmc=20, seed=1)
    with pytest.raises(mf.InputError, match="trust=True"):
        reloaded(fit, path).predict(BIRTHS)
    np.testing.assert_array_equal(mf.load(path, True).predict(BIRTHS), fit.predict(BIRTHS))
    edited(path, lambda text: text.replace(', "trusted": true', ""), fit)
    assert not mf.load(path)._details["formula"].trusted
    with pytest.raises(mf.InputError, match="True or False"):
        mf.load(path, trust="no")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1,', '"version": 2,', "version 2.*Upgrade"),
        ('"format": "mcmcfit"', '"format": "other"', "not a fit saved by mcmcfit"),
        ('"run.Recipe"', '"fractions.Fraction"', "record named 'fractions.Fraction'"),
        ('"run.Recipe"', '"settings.Settings"', "record named 'settings.Settings'"),
        ('"regression.RegressionFit"', '"run.Run"', "fit named 'run.Run'"),
        ('{"tuple"', '{"complex"', "unknown kind 'complex'"),
        ('{"array": "draws"}', '{"array": "absent"}', "damaged"),
        ('"names": ["Intercept", ', '"names": [', "4 parameters but 3 names"),
    ],
)
def test_a_file_that_is_newer_or_names_anything_else_is_refused(path, old, new, message):
    with pytest.raises(mf.InputError, match=message):
        mf.load(edited(path, lambda text: text.replace(old, new)))


def test_a_class_is_found_after_its_file_has_moved(path):
    fit = mf.load(edited(path, lambda text: text.replace('"run.Recipe"', '"elsewhere.Recipe"')))
    assert fit.extend(4).draws.shape == (2, 32, 4)


def test_foreign_files_are_refused(path):
    writers = [
        lambda: np.savez(path, draws=FIT.draws),
        lambda: path.write_bytes(pickle.dumps(FIT)),
        lambda: path.write_text("a,b\n1,2\n"),
    ]
    for write in writers:
        write()
        with pytest.raises(mf.InputError, match="not a fit saved by mcmcfit"):
            mf.load(path)
    np.savez(path, metadata=np.array([{}]))
    with pytest.raises(mf.InputError, match="allow_pickle=False"):
        mf.load(path)


def test_a_cut_or_changed_file_is_never_misread(path):
    FIT.save(path)
    whole = path.read_bytes()
    for size in range(0, len(whole), len(whole) // 20):
        path.write_bytes(whole[:size])
        with pytest.raises(mf.InputError, match="truncated or damaged"):
            mf.load(path)
    at = whole.index(FIT.draws.tobytes()) + 100
    path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
    with pytest.raises(mf.InputError, match="truncated or damaged"):
        mf.load(path)


@pytest.mark.parametrize("error", [OSError("No space left on device"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_file_whole(tmp_path, monkeypatch, error):
    def fail(file, **arrays):
        file.write(b"half")
        raise error

    FIT.save(tmp_path / "fit")
    monkeypatch.setattr(np, "savez", fail)
    with pytest.raises(type(error)):
        FIT.window(31).save(tmp_path / "fit")
    assert os.listdir(tmp_path) == ["fit"]
    np.testing.assert_array_equal(mf.load(tmp_path / "fit").draws, FIT.draws)


def test_saving_keeps_a_files_permissions_and_links(tmp_path):
    target, link = tmp_path / "private.npz", tmp_path / "link.npz"
    target.touch(0o600)
    link.symlink_to(target)
    FIT.save(link)
    assert link.is_symlink() and target.stat().st_mode & 0o777 == 0o600
    assert mf.load(target).names == FIT.names
    with pytest.raises(FileNotFoundError, match="no folder"):
        FIT.save(tmp_path / "absent" / "fit.npz")
