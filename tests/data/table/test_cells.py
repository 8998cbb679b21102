"""Numbers and dates, however they are written."""

import datetime

import numpy as np
import pytest

from lr_torch.errors import InputError

EPOCH = datetime.datetime(1970, 1, 1)
MOMENTS = [datetime.datetime(2024, 1, 31, 0, 5), datetime.datetime(1999, 5, 2, 15, 30)]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,234.5", "12", "-1,000,000"], [1234.5, 12, -1e6]),
        (["1.234,5", "12", "-1.000.000"], [1234.5, 12, -1e6]),
        (["1\u00a0234,5", "1 000"], [1234.5, 1000]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["42,000", "38,500"], [42000, 38500]),
        (["1.234", "5.678"], [1.234, 5.678]),
        (["$1,200", "-$5", "$-6", "($7.50)", "$ (8)", "$ -"], [1200, -5, -6, -7.5, -8, 0]),
        (["12 EUR", "\u22123 EUR"], [12, -3]),
        (["15%", "2.5 %", "0"], [15, 2.5, 0]),
        (["1e3", " +.5 ", "\uff11\uff12", "7-"], [1000, 0.5, 12, -7]),
        ([f"{weight} kg" for weight in range(12)], range(12)),
    ],
)
def test_numbers(read_column, in_units, cells, numbers):
    assert in_units(read_column(cells))["x"] == pytest.approx(list(numbers))


@pytest.mark.parametrize("word", ["", " ", "NA", "n/a", "NaN", "null", "#N/A", "?", "-"])
def test_a_missing_number_is_filled_and_flagged(read_column, in_units, word):
    dataset = read_column(["1", word, "2", "6"])
    found = in_units(dataset)
    assert (found["x"], found["x=(missing)"]) == (pytest.approx([1, 3, 2, 6]), pytest.approx([0, 1, 0, 0]))
    assert dataset.preparation.filled_cells == 1


def test_the_users_own_words_and_codes_for_missing(read_column, in_units):
    found = in_units(read_column(["1", "Unknown", "-999.0", "5"], missing=["unknown", -999]))
    assert found["x=(missing)"].tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize("stray", ["twelve", "about 5", "inf", "-Infinity", "1e999", "#REF!", "1,2,3", "<5"])
def test_a_stray_cell_among_numbers_is_named(read_column, stray):
    with pytest.raises(InputError, match=f"row 4, column 'x': '{stray}'"):
        read_column(["1.5", "2", stray, "4"])


def test_many_different_remarks_do_not_turn_numbers_into_categories(read_column):
    with pytest.raises(InputError, match="row 82, column 'x': 'about 0'"):
        read_column([*range(20)] * 4 + [f"about {age}" for age in range(20)])


def test_numbers_that_are_mostly_a_word_are_still_numbers(read_column):
    with pytest.raises(InputError, match="row 22, column 'x': 'pending'"):
        read_column([*range(20), *["pending"] * 50])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1.5", "2.5", "3,5"], "row 4, column 'x': '3,5'"),
        (["$1", "$2", "€3"], "row 4, column 'x': '€3'"),
        (["10%", "20%", "0.3"], "row 4, column 'x': '0.3' has no percent sign"),
    ],
)
def test_a_column_that_mixes_its_ways_is_refused(read_column, cells, message):
    with pytest.raises(InputError, match=message):
        read_column(cells)


def test_an_open_decimal_mark_needs_another_column_or_the_option(read, read_column, in_units):
    cells = ["12", "1,234", "5,678"]
    with pytest.raises(InputError, match=r"row 3, column 'x': '1,234' may be 1234 or 1\.234.*data\.decimal"):
        read_column(cells, separator=";")
    assert in_units(read_column(cells, separator=";", decimal="comma"))["x"][1] == pytest.approx(1.234)
    assert in_units(read_column(cells, separator=";", decimal="point"))["x"][1] == pytest.approx(1234)
    assert in_units(read("x;z;y\n1.234;0,5;0\n12;1,5;1\n"))["x"] == pytest.approx([1234, 12])


@pytest.mark.parametrize(
    "layout",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%m/%d/%y",
        "%d.%m.%y",
        "%d %B %Y",
        "%b %d, %Y",
        "%d-%b-%y",
        "%d%b%Y",
        "%A, %B %d, %Y",
    ],
)
def test_dates(read_column, in_units, layout):
    found = in_units(read_column([moment.strftime(layout) for moment in MOMENTS]))
    assert found["x"] == pytest.approx([(moment - EPOCH).days for moment in MOMENTS], abs=1e-9)


@pytest.mark.parametrize(
    ("layout", "hours_ahead"),
    [
        ("%Y-%m-%d %H:%M:%S", 0),
        ("%Y-%m-%dT%H:%MZ", 0),
        ("%m/%d/%Y %I:%M %p", 0),
        ("%Y-%m-%dT%H:%M:%S-03:30", -3.5),
    ],
)
def test_times(read_column, in_units, layout, hours_ahead):
    found = in_units(read_column([moment.strftime(layout) for moment in MOMENTS]))
    days = np.array([(moment - EPOCH) / datetime.timedelta(1) for moment in MOMENTS])
    assert found["x"] == pytest.approx(days - hours_ahead / 24, abs=1e-9)


def test_months_and_times_of_day(read_column, in_units):
    assert in_units(read_column(["1970-02", "Mar 1970"]))["x"] == pytest.approx([31, 59])
    assert in_units(read_column(["06:00", "6:00 pm"]))["x"] == pytest.approx([0.25, 0.75])


def test_an_open_date_order_needs_the_option(read_column, in_units):
    cells = ["01/01/1970", "01/02/1970"]
    with pytest.raises(InputError, match=r"row 3, column 'x'.*1970-02-01 or 1970-01-02.*data\.date_order"):
        read_column(cells)
    assert in_units(read_column(cells, date_order="dmy"))["x"] == pytest.approx([0, 31])
    assert in_units(read_column(cells, date_order="mdy"))["x"] == pytest.approx([0, 1])


@pytest.mark.parametrize("stray", ["soon", "2023-02-30", "3 März 2024"])
def test_a_stray_cell_among_dates_is_named(read_column, stray):
    with pytest.raises(InputError, match=f"row 4, column 'x': '{stray}' is not a date"):
        read_column(["2024-01-05", "2024-02-06", stray])


def test_a_short_year_below_iso_dates_is_not_of_the_first_century(read_column, in_units):
    found = in_units(read_column(["1970-01-31", "70-02-01"], date_order="ymd"))
    assert found["x"] == pytest.approx([30, 31])


def test_dates_that_read_alike_in_both_orders_settle_no_later_one(read_column):
    preparation = read_column(["01/01/2024", "02/02/2024"]).preparation
    with pytest.raises(InputError, match=r"data\.date_order"):
        preparation.read({"x": ["01/02/2024"], "other": ["a"]})


def test_a_unit_is_found_in_a_column_that_is_mostly_missing(read_column, in_units):
    for options in ({}, {"numeric": ["x"]}):
        found = in_units(read_column([*(f"{weight} kg" for weight in range(12)), *["NA"] * 20], **options))
        assert found["x"][:12] == pytest.approx(list(range(12)))
