"""What each column is taken for, and the features that it gives."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from lr_torch.data.table import learning
from lr_torch.errors import InputError
from lr_torch.rows.sparse import SparseRows


def names(dataset):
    return [term.name for term in dataset.preparation.terms if term.column != "other"]


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    columns = {
        "id": np.arange(200),
        "size": np.where(random.random(200) < 0.1, np.nan, random.normal(50, 9, 200)),
        "done": random.choice(["Yes", "No", "Partially"], 200),
        "y": random.integers(0, 2, 200),
    }
    return pd.DataFrame(columns)


def test_features_are_scikit_learns_fitted_on_the_training_rows_alone(read, frame):
    dataset = read(frame.to_csv(index=False), test_fraction=0.25)
    train, test = (frame.iloc[one.ids["id"].cast(int).to_numpy()] for one in (dataset.train, dataset.test))
    peer = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["size"]),
        (MissingIndicator(), ["size"]),
        (OneHotEncoder(sparse_output=False), ["done"]),
    ).fit(train)
    assert (len(train), len(test)) == (150, 50)
    np.testing.assert_allclose(dataset.train.x, peer.transform(train), atol=1e-12)
    np.testing.assert_allclose(dataset.test.x, peer.transform(test), atol=1e-12)
    assert dataset.test.y.tolist() == test["y"].tolist()


def test_a_penalised_fit_holds_rows_out_and_an_unpenalised_one_does_not(read, frame):
    penalised, unpenalised = (read(frame.to_csv(index=False), flag) for flag in (False, True))
    assert (len(penalised.train.x), len(penalised.test.x), penalised.train.x.dtype.itemsize) == (160, 40, 4)
    assert (len(unpenalised.train.x), unpenalised.test, unpenalised.train.x.dtype.itemsize) == (200, None, 8)


@pytest.mark.parametrize("x", [[2020, 2021], [0, 1e6], [1.7e9, 1.7e9 + 1], [0, 1e-30]])
def test_numbers_are_standardised_in_float64(read_column, x):
    dataset = read_column(x * 4, unpenalised=False, test_fraction=0)
    assert dataset.train.x[:, 0].tolist() == pytest.approx([-1, 1] * 4)


def test_na_is_a_category_among_text(read):
    dataset = read("region,x,y\nNA,1,0\nEU,NA,1\nAPAC,3,1\n")
    assert names(dataset) == ["region=APAC", "region=EU", "region=NA", "x", "x=(missing)"]


@pytest.mark.parametrize(
    "name", ["id", "", "PassengerId", "CUSTOMERID", "order no", "Unnamed: 0", "RowNumber"]
)
def test_unique_integers_under_an_id_like_name_are_left_out(read_column, name):
    dataset = read_column([5, 3, 8, 1], name)
    assert (names(dataset), len(dataset.train.ids)) == ([], 1)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("price", [5, 3, 8, 1]),
        ("amount_paid", [5, 3, 8, 1]),
        ("body mass index", [25, 23, 28, 21]),
        ("id", [1, 1, 2, 3]),
        ("id", [0.5, 1, 2, 3]),
    ],
)
def test_any_other_varying_number_column_is_kept(read_column, name, cells):
    assert names(read_column(cells, name)) == [name]


@pytest.mark.parametrize(
    ("cells", "reading"),
    [
        ([f"C-{row}" for row in range(30)], "an id"),
        ([f"Person number {row}" for row in range(30)], "free text"),
        (["none"] * 60 + [f"they called us {row} times" for row in range(30)], "free text"),
        ([f"A/{row}" if row % 3 == 0 else 1000 + row for row in range(60)], "an id"),
        (
            [f"week {row % 52} of {2000 + row // 52}" for row in range(200)] * 3,
            "dates in an unknown spelling",
        ),
        (["7"] * 30, "constant"),
        (["same", "Same "] * 15, "constant"),
        ([""] * 30, "empty"),
    ],
)
def test_columns_that_are_left_out_are_named_with_the_reason(read_column, cells, reading):
    dataset = read_column(cells)
    assert names(dataset) == []
    assert f"x      left out: {reading}" in dataset.train.notes[0]


def test_a_constant_with_gaps_gives_its_flag_and_no_noise(read_column):
    assert read_column([0.1, 0.1, "", 0.1]).train.x[:, :2].tolist() == [[0, 0], [0, 0], [0, 1], [0, 0]]


def test_options_overrule_each_reading(read_column):
    assert names(read_column([10, 2, "2.0", 1], categorical=["X"])) == ["x=1", "x=2", "x=10"]
    assert names(read_column(["1", "2", "3+"], categorical=["x"])) == ["x=1", "x=2", "x=3+"]
    assert names(read_column([5, 3, 8, 1], "id", numeric=["id"])) == ["id"]
    assert names(read_column([5, 3, 8, 1], "id", features=["id"])) == ["id"]
    assert names(read_column([5, 3, "word", 1], drop=[0])) == []
    assert read_column(["05", "03"], ids=["x"]).train.ids["x"].to_list() == ["05", "03"]


def test_the_reference_level(read_column):
    def reference(**options):
        terms = read_column(["low", "", "High", "mid", "low"], **options).preparation.terms
        return [term.name for term in terms if term.is_reference and term.column == "x"]

    assert (reference(), reference(reference={"X": "LOW"})) == (["x=High"], ["x=low"])
    with pytest.raises(InputError, match=r"data\.reference\.x: 'lo'.*Did you mean 'low'"):
        reference(reference={"x": "lo"})
    with pytest.raises(InputError, match=r"data\.categorical"):
        read_column([1, 2], reference={"x": 1})


def test_a_weight_counts_as_repeated_rows_and_zero_deletes_one(read):
    weighted = read("x,c,w,y\n1,a,3,0\n2,b,1,1\n,a,2,1\n900,z,0,0\n", weight="w")
    repeated = read("x,c,y\n1,a,0\n1,a,0\n1,a,0\n2,b,1\n,a,1\n,a,1\n")
    np.testing.assert_allclose(weighted.train.x, repeated.train.x[[0, 3, 4]])
    assert weighted.train.weight.tolist() == [3, 1, 2]
    assert weighted.preparation.columns[1].shares == pytest.approx((5 / 6, 1 / 6))


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ((1, -1), "row 3, column 'w'"),
        (("", 1), "row 2, column 'w'"),
        ((0, 0), "every weight"),
        ((1, 0), "class '1'"),
    ],
)
def test_bad_weights(read, weights, message):
    with pytest.raises(InputError, match=message):
        read("x,w,y\n1,{},0\n2,{},1\n".format(*weights), weight="w")


def test_complete_cases(read, in_units):
    content = "x,c,unused,y\n1,a,,0\n,b,1,1\n3,,1,0\n4,b,1,1\n5,a,1,\n"
    dataset = read(content, complete_cases=True, drop=["unused"])
    assert {name: values.tolist() for name, values in in_units(dataset).items()} == {
        "x": [1, 4],
        "c=a": [1, 0],
        "c=b": [0, 1],
    }
    assert dataset.preparation.filled_cells == 0
    assert dataset.train.notes[1:] == (
        "Left out 1 row with no label.",
        "Left out 2 rows with a missing cell.",
    )


def test_many_levels_give_sparse_features_that_equal_the_dense_ones(read_column):
    cells = [f"shop {row * 7 % 500}" for row in range(9_000)]
    sparse, dense = read_column(cells, unpenalised=False, test_fraction=0), read_column(cells)
    assert isinstance(sparse.train.x, SparseRows)
    assert sparse.train.x.to_dense().equal(dense.train.x.float())


def test_limits(read_column, monkeypatch):
    cells = [f"shop {row % 30}" for row in range(90)]
    monkeypatch.setattr("lr_torch.solvers.unpenalised.solve.MAX_COEFFICIENTS", 20)
    with pytest.raises(InputError, match="32 terms, 30 of them from 'x'"):
        read_column(cells)
    monkeypatch.setattr(learning, "MAX_LEVELS", 20)
    with pytest.raises(InputError, match="'x' has 30 categories, and the limit is 20"):
        read_column(cells, unpenalised=False)


def test_no_column_to_learn_from(read):
    with pytest.raises(InputError, match="No column is left"):
        read("id,x,y\n1,5,0\n2,5,1\n")


def test_a_column_that_gives_the_target_away_is_named(read):
    random = np.random.default_rng(0)
    y = np.repeat([0, 1], [200, 100])  # sorted, so that ties could pass for a pattern
    columns = {
        "refund": y * random.uniform(1, 9, 300),
        "status": np.array(["active", "closed"])[y],
        "left_on": np.where(y, "2024-01-05", ""),
        "strong": 3 * y + random.normal(size=300),
        "coin": random.integers(0, 2, 300),
        "y": y,
    }
    notes = read(pd.DataFrame(columns).to_csv(index=False)).train.notes
    assert [note.split("'")[1] for note in notes if "gives the target away" in note] == list(columns)[:3]


@pytest.mark.parametrize("forms", [["{}.5k"], ["${}k", "${}M"], ["{} kg", "{} lb"]])
def test_amounts_with_a_suffix_never_become_categories(read_column, forms):
    cells = [form.format(number) for number in range(1, 20) for form in forms] * 4
    with pytest.raises(InputError, match=r"row 2, column 'x': .* is not a number"):
        read_column(cells)
    assert len(read_column(cells, categorical=["x"]).preparation.columns[0].levels) == 19 * len(forms)


def test_seats_are_categories(read_column):
    cells = [f"{row}{seat}" for row in range(1, 5) for seat in "ABCD"] * 4
    assert len(read_column(cells).preparation.columns[0].levels) == 16


def test_zero_padded_codes_are_not_a_quantity(read_column):
    codes = ["01234", "90210", "02139"]
    assert read_column(codes * 4).preparation.columns[0].levels == tuple(sorted(codes))
    assert read_column(["01", "12"] * 4).preparation.columns[0].mean == 6.5
    rare = [f"{number:05}" for number in range(31)]
    with pytest.raises(InputError, match="'00000' has a leading zero"):
        read_column(rare)
    assert read_column(rare, numeric=["x"]).preparation.columns[0].mean == 15
