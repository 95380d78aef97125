import datetime
import decimal
import io

import numpy as np
import pandas as pd
import polars
import pyarrow
import pytest

import mcmcfit as mf
from mcmcfit._inputs.design import build_design
from mcmcfit._inputs.frames import as_frame, as_labels, find_column, normalise

pytestmark = pytest.mark.filterwarnings("ignore::mcmcfit.DataWarning")

CSV = """poids,âge,région,fumé
3200.5,21,Île,0
2950.25,35,Nord,1
3410.0,28,Île,0
2780.5,19,Sud,1
3105.75,24,Nord,0
3300.5,31,Sud,0
"""
FORMULA = "poids ~ âge + région + fumé"
SEMICOLONS = CSV.replace(",", ";").replace(".", ",")


def design_of(text, **options):
    design = build_design(FORMULA, pd.read_csv(io.StringIO(text), **options))
    return design.names, design.rows.x.tolist(), design.response.tolist()


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("\ufeff" + CSV.replace("\n", "\r\n"), {}),
        (CSV.replace("0\n2780", "0\n\n,,,\n2780") + ",,,\n,,,\n", {}),
        (CSV.replace("âge", "a\u0302ge"), {}),
        (CSV.replace("\n", ",,\n"), {}),
        (CSV.replace("Nord,1", " Nord\xa0,1").replace(",21,", ", 21 ,"), {}),
        (CSV.replace("Île", "I\u0302le", 1), {}),
        (SEMICOLONS, {"sep": ";", "decimal": ","}),
    ],
)
def test_files_that_give_the_clean_result(text, options):
    assert design_of(text, **options) == design_of(CSV)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (SEMICOLONS, {}, 'sep=";"'),
        (CSV.replace(",", ";"), {}, 'sep=";"'),
        (CSV.replace(",", "\t"), {}, r'sep="\\t"'),
        (CSV, {"sep": ";"}, 'sep=","'),
        (SEMICOLONS, {"sep": ";"}, "'poids' holds numbers as text, such as '3200,5'.*decimal="),
        ("Naissances 2024,,,\n" + CSV, {}, "title.*skiprows"),
        ("Naissances 2024\n" + CSV, {}, "title.*skiprows"),
        ("Naissances,2024,,\n,,,\n" + CSV, {}, "title.*skiprows"),
        (CSV, {"header": None}, "first rows holds that name"),
        (CSV, {"index_col": 0}, "reset_index"),
        (CSV.replace(",âge,", ", âge ,"), {}, "' âge '.*str.strip"),
        (CSV.replace(",35,", ",-,"), {}, "'âge'.*'-' in row 1.*na_values"),
        (CSV.replace("Nord,1", "NORD.,1"), {}, "'région' has both 'NORD.' and 'Nord'"),
        (CSV + CSV, {}, "'poids' in row 6"),
        (CSV.replace("3410.0", '"3,410.0"'), {}, "'3,410.0'.*thousands"),
        (CSV + " , , , \n", {}, "'poids'.*' ' in row 6.*na_values=' '"),
        (CSV.splitlines()[0], {}, "no rows"),
    ],
)
def test_files_that_get_a_message(text, options, message):
    with pytest.raises(mf.InputError, match=message):
        design_of(text, **options)


def test_the_dot_does_not_take_in_a_saved_index():
    saved = pd.read_csv(io.StringIO(CSV)).to_csv()
    with pytest.raises(mf.InputError, match="index_col=0"):
        build_design("poids ~ .", pd.read_csv(io.StringIO(saved)))


@pytest.mark.parametrize(
    "values",
    [
        ["12%", "7%", "9%"],
        ["$1,200", "$90", "$15"],
        ["1 200 €", "90 €", "\u221215 €"],
        ["1.5", "2", "3"],
        [1.5, 2, "n/a"],
        [f"{j} kg" for j in range(30)],
        ["2020-01-02", "2020-01-03", "2021-05-06"],
        ["1/2/2020", "3/4/2020", "5/6/2021"],
        ["2 Jan 2020", "3 Feb 2020", "4 Mar 2020"],
        [datetime.date(2020, 1, day) for day in (1, 2, 3)],
        pd.date_range("2020", periods=3, tz="Europe/Paris"),
        pd.period_range("2020", periods=3, freq="Q"),
        pd.to_timedelta([1, 2, 3], unit="D"),
        pd.array([datetime.date(2020, 1, day) for day in (1, 2, 3)], "date32[pyarrow]"),
    ],
)
def test_numbers_as_text_and_dates_are_labels_only_when_asked(values):
    data = pd.DataFrame({"v": values, "y": 1.0})
    for term in ("v", "log(v)", "I(v > 1)", "y:v"):
        with pytest.raises(mf.InputError, match=r"'v' holds (numbers as text|dates).*C\(v\)"):
            build_design(f"~ {term}", data)
    assert build_design("~ 0 + C(v)", data).rows.x.shape == (len(data), len(data))


@pytest.mark.parametrize(
    "values", [["10mg", "20mg", "40mg"], ["18-24", "25-34", "35+"], ["Q1", "Q2", "Q3"]]
)
def test_labels_with_digits_are_labels(values):
    assert build_design("~ v", {"v": values}).names[1:] == tuple(f"v[T.{v}]" for v in values[1:])


def test_parts_of_dates():
    data = pd.DataFrame({"day": pd.to_datetime(["2020-03-01", None, "2022-03-01"])})
    design = build_design("~ 0 + day.dt.year + I((day - day.min()).dt.days)", data)
    assert design.rows.x.tolist() == [[2020, 0], [2022, 730]]


@pytest.mark.parametrize("dtype", ["boolean", "bool[pyarrow]", object])
def test_booleans_with_gaps_stay_booleans(dtype):
    design = build_design("v ~ C(v)", pd.DataFrame({"v": [True, None, False]}, dtype=dtype))
    assert design.names == ("Intercept", "C(v)[T.True]")
    assert design.response.tolist() == [True, False]


@pytest.mark.parametrize("dtype", ["Int8", "UInt64", "float32", "int64[pyarrow]", object])
def test_whole_numbers_with_gaps_keep_their_labels_and_do_not_overflow(dtype):
    data = pd.DataFrame({"v": [100, None, 2]}, dtype=dtype)
    design = build_design("~ C(v) + I(v * v - 5)", data)
    assert design.names[1] == "C(v)[T.100]"
    assert design.rows.x[:, 2].tolist() == [9995, -1]


def test_long_identifiers_stay_distinct():
    column = pd.Series([2**60, None, 2**60 + 1], dtype="Int64")
    for each in (column, column.astype(object), -column):
        assert len(as_labels(normalise(each, labels=True)).categories) == 2


def test_decimals_are_numbers():
    assert normalise(pd.Series([decimal.Decimal("1.5"), None])).tolist()[0] == 1.5


def test_other_libraries_keep_their_order_of_levels():
    values, order = ["low", "high", None, "low"], ["low", "high"]
    enum = polars.DataFrame({"v": polars.Series(values, dtype=polars.Enum(order))})
    table = pyarrow.table(pd.DataFrame({"v": pd.Categorical(values, order)}))
    for data in (enum, enum.lazy(), table, table.to_pandas(types_mapper=pd.ArrowDtype)):
        assert build_design("~ v", data).names == ("Intercept", "v[T.high]")


def test_a_level_found_only_in_dropped_rows_is_dropped():
    data = {"y": [np.nan, 1, 2], "v": pd.Categorical(["a", "b", "c"])}
    assert build_design("y ~ v", data).names == ("Intercept", "v[T.c]")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("births.csv", "read_csv"),
        (None, "must be a DataFrame"),
        ({"y": [1, 2], "x": [1]}, "does not form a table"),
        ({"y": [1, 2], "x": [[1], [2]]}, "lists"),
        ({"y": [1, 2], "x": [1j, 2]}, "complex"),
        (pd.DataFrame([[1, 2, 3]], columns=["y", "x", "x"]), "More than one column"),
    ],
)
def test_what_is_no_table(data, message):
    with pytest.raises(mf.InputError, match=message):
        build_design("y ~ x", data)


def test_a_column_by_name_or_as_values():
    data = as_frame({"n": [3, 4]}).set_axis(["a", "b"])
    for value in ("n", [3, 4], pd.Series([3, 4]), data.n[::-1], polars.Series([3, 4])):
        assert find_column(data, "size", value).to_dict() == {"a": 3, "b": 4}
    with pytest.raises(mf.InputError, match="data= must be given"):
        find_column(None, "size", "n")


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ log(x)"])
def test_later_changes_to_the_data_do_not_reach_the_fit(formula):
    data = {"x": np.arange(1.0, 9), "y": np.arange(8.0) % 3, "w": np.ones(8)}
    fit = mf.regress(formula, data, weights=data["w"], seed=1)
    expected = mf.regress(formula, data, seed=1).log_likelihood()
    for values in data.values():
        values *= 2
    np.testing.assert_array_equal(fit.log_likelihood(), expected)


@pytest.mark.parametrize("negative", ["\u22120.4", "(0.4)", "0.4-"])
def test_the_advice_on_odd_negative_numbers_keeps_their_sign(negative):
    data = {"y": [1.0, 2, 4, 3], "v": ["1.5", negative, "2", "0.3"]}
    with pytest.raises(mf.InputError, match="plain leading '-'"):
        mf.regress("y ~ v", data)


def test_new_labels_are_compared_in_the_fitted_order():
    order = ["low", "mid", "high"]
    formula = build_design("~ I(v > 'low')", {"v": pd.Categorical(order, order, True)}).formula
    assert formula.new_rows({"v": ["high", "low"]})[0].x[:, 1].tolist() == [1, 0]
    with pytest.raises(mf.InputError, match="level 'top'"):
        formula.new_rows({"v": ["top"]})
