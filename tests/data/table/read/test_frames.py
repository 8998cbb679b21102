"""Typed tables give the cells that a file would."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lr_torch.data.options import DataOptions
from lr_torch.data.sources import with_source
from lr_torch.errors import InputError

VALUES = {
    "amount": [0.1, 1.234, -250.0],
    "code": [1, 20, 300],
    "price": [Decimal("1.234"), Decimal("20.500"), Decimal("3.000")],
    "member": [True, False],
    "town": ["Bern", "a, b", "Köln"],
    "day": [dt.date(2024, 1, 31), dt.date(1999, 12, 1)],
    "holiday": [dt.date(2024, 1, 1), dt.date(2024, 8, 1)],
    "time": [dt.datetime(2024, 1, 31), dt.datetime(2020, 5, 6, 7, 8, 9)],
}


@pytest.fixture
def preparation(read):
    rows = [[*(values[at % len(values)] for values in VALUES.values()), at % 2] for at in range(12)]
    rows.insert(5, [None] * len(VALUES) + [1])
    return read([[*VALUES, "y"], *rows], categorical=["code", "holiday"]).preparation


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    rows=st.lists(st.tuples(*(st.sampled_from([*values, None]) for values in VALUES.values())), max_size=5),
    gap=st.sampled_from([None, np.nan, pd.NA, pd.NaT]),
)
def test_a_file_and_its_frames_give_the_same_features(preparation, write, tmp_path, rows, gap):
    rows = [*rows, tuple(values[0] for values in VALUES.values())]
    path = write([list(VALUES), *rows], "later.csv")
    objects = [
        {name: gap if cell is None else cell for name, cell in zip(VALUES, row, strict=True)} for row in rows
    ]
    typed = pl.DataFrame(rows, list(VALUES), orient="row")
    typed.write_parquet(tmp_path / "later.parquet")
    dates = ["day", "holiday", "time"]
    forms = {
        "pandas": pd.read_csv(path),
        "pandas with dates": pd.read_csv(path, parse_dates=dates, date_format="ISO8601"),
        "pandas with NA": pd.read_csv(path).convert_dtypes(),
        "pandas categoricals": pd.read_csv(path).astype("category"),
        "pandas objects": pd.DataFrame(objects, dtype=object),
        "pandas with an index": pd.read_csv(path, index_col="town"),
        "polars": pl.read_csv(path, try_parse_dates=True),
        "polars with NaN": typed.with_columns(pl.col("amount", "code").cast(pl.Float64).fill_null(np.nan)),
        "polars with times": typed.with_columns(pl.col(dates).cast(pl.Datetime)).lazy(),
        "parquet": tmp_path / "later.parquet",
        "dicts": objects,
        "lists": {name: [row[name] for row in objects] for name in VALUES},
    }
    expected = preparation.read(path).x
    assert len(expected) == len(rows)
    for name, form in forms.items():
        np.testing.assert_allclose(preparation.read(form).x, expected, atol=1e-12, err_msg=name)


def test_durations_are_seconds(cells_of):
    waits = [dt.timedelta(hours=1.5), dt.timedelta(hours=26), None]
    for frame in (pd.DataFrame({"wait": waits}), pl.DataFrame({"wait": waits}), {"wait": waits}):
        assert cells_of(frame) == {"wait": ["5400", "93600", None]}


def test_an_unused_column_may_hold_anything(cells_of):
    assert cells_of(pd.DataFrame({"x": [1, 2], "tags": [["a"], {"b": 1}]}))["x"] == ["1", "2"]


def test_a_categorical_is_categories_whatever_it_holds(read, table_of, tmp_path):
    frame = pl.DataFrame({"x": ["10", "20", "30"] * 2, "y": [0, 1] * 3}, {"x": pl.Categorical, "y": pl.Int8})
    frame.write_parquet(path := tmp_path / "table.parquet")
    assert [term.name for term in read(path, unpenalised=False).preparation.terms] == ["x=10", "x=20", "x=30"]
    assert [term.name for term in read(path, numeric=["x"]).preparation.terms] == ["x"]
    table = table_of(pd.DataFrame({"x": pd.Categorical([10, 20]), "y": [0, 1]}))
    assert (table["x"].is_categorical, table["y"].is_categorical) == (True, False)


def test_a_parquet_file_from_pandas(table_of, cells_of, files):
    """It has periods of months and of quarters, intervals, and categoricals of numbers and of text."""
    path = files / "from_pandas.parquet"
    cells, table = cells_of(path), table_of(path)
    for name, frequency in (("month", "M"), ("q", "Q")):
        assert cells[name] == list(map(str, pd.period_range("2024-01", periods=4, freq=frequency)))
    assert [name for name in table.names if table[name].is_categorical] == ["c", "s"]


def test_a_partitioned_parquet_folder(cells_of, tmp_path):
    folder = tmp_path / "run=1" / "sales"
    pl.DataFrame({"x": [1, 2, 3], "town": ["a/b", "Bern", "Bern"]}).write_parquet(
        folder, partition_by="town", mkdir=True
    )
    for part in folder.rglob("*.parquet"):  # as other writers do, keep the key in the path alone
        pl.read_parquet(part.read_bytes()).drop("town").write_parquet(part)
    (folder / "_SUCCESS").write_text("done")
    assert with_source(DataOptions(path=str(folder))).source == "table"
    assert cells_of(folder) == {"x": ["2", "3", "1"], "town": ["Bern", "Bern", "a/b"]}


def test_a_folder_of_pictures_may_hold_a_parquet_file(tmp_path):
    (tmp_path / "cats").mkdir()
    pl.DataFrame({"x": [1]}).write_parquet(tmp_path / "metadata.parquet")
    assert with_source(DataOptions(path=str(tmp_path))).source == "images"


ARFF = """% A comment
@RELATION visits
@ATTRIBUTE 'the day' DATE "yyyy-MM-dd"
@attribute\tsize\tinteger
@attribute grade {1,2}
@attribute remark string
@data
2024-01-31,1.5,2,'it\\'s, so'
% Another
{0 ?, 3 none}
"""


def test_arff(table_of, cells_of):
    assert cells_of(ARFF) == {
        "the day": ["2024-01-31", None],
        "size": ["1.5", "0"],
        "grade": ["2", "1"],
        "remark": ["it's, so", "none"],
    }
    assert table_of(ARFF).categorical == {2}
    with pytest.raises(InputError, match="line 11 is not ARFF, or does not fit"):
        table_of(ARFF + "2024-02-01,1,3%,x\n")
