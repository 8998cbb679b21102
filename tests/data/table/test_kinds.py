"""What each column is taken for."""

import numpy as np
import pytest

from lr_torch.errors import InputError


def names(dataset):
    return [term.name for term in dataset.preparation.terms if term.column != "other"]


@pytest.mark.parametrize(
    "name", ["id", "", "PassengerId", "CUSTOMERID", "order no", "Unnamed: 0", "RowNumber", "MRN", "record"]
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


@pytest.mark.parametrize("name", ["policy_number", "id_repeats", "index_restarts"])
def test_a_table_with_an_id_fits_as_without_it(fitted, case, name):
    _, coefficients = fitted(case(name), {"l2": 0}, target="passed")
    expected = {"intercept": -2.03857, "hours": 0.203489, "shift=late": 0.985124, "shift=night": 1.44902}
    assert coefficients == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("ID", np.repeat(range(1, 21), 3)),
        ("customer_id", [*range(500, 530), 500]),
        ("StoreID", [*range(12)] * 4),
        ("subject", np.repeat(range(1, 21), 2)),
        ("patient", [f"P{row // 3:02}" for row in range(60)]),
        ("contract number", np.repeat(range(481_000, 496_000, 1_000), 3)),
        ("", [0, 1, 2, 3] * 3),
    ],
)
def test_an_id_that_repeats_is_left_out(read_column, name, cells):
    dataset = read_column(cells, name)
    assert (names(dataset), len(dataset.train.ids)) == ([], 1)
    assert "left out: an id that repeats" in dataset.train.notes[0]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("visit_number", [1, 2, 3] * 9),
        ("week no", [*range(1, 53)] * 2),
        ("copy_number", [round(1.4**power) for power in range(3, 33)]),
        ("humid", [*range(30, 60)] * 2),
        ("key", [*range(12)] * 4),
        ("number_of_views", range(1000, 1030)),
    ],
)
def test_counts_stay_whatever_their_names(read_column, name, cells):
    assert names(read_column(cells, name)) == [name]


def test_dotted_codes_are_not_a_quantity(read, read_column, case):
    codes = read(case("dotted_codes"), target="passed").preparation.columns[2]
    assert codes.levels == ("003.1", "008.45", "038.9", "250.1", "250.10")
    for cells in (["0117", "117", "0450", "450"], ["08.45", "25.1", "25.10"]):
        with pytest.raises(InputError, match=r"has a leading zero.*data\.categorical"):
            read_column(cells * 4)


def test_school_years_are_categories(read, read_column, case):
    years = read(case("school_years"), target="passed").preparation.columns[2]
    assert years.levels == ("2018-19", "2019-20", "2020-21", "2021-22")
    assert names(read_column(["2009/10", "2010/11", "2011/2012"] * 4)) == [
        "x=2009/10",
        "x=2010/11",
        "x=2011/2012",
    ]
    assert read_column(["2010-11", "2010-12", "2011-01"] * 4).preparation.columns[0].is_date
