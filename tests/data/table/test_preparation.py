"""Next month's file."""

import json
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest

from lr_torch.data.options import DataOptions
from lr_torch.data.table import TablePreparation
from lr_torch.errors import InputError

TRAINING = """id,TotalSpend,plan,joined,y
001,10,basic,31/01/1970,no
002,30,plus,05/01/1970,yes
003,20,basic,02/02/1970,no
004,60,basic,13/01/1970,yes
"""


@pytest.fixture
def dataset(read):
    return read(TRAINING)


def test_it_survives_json(dataset):
    saved = json.loads(json.dumps(dataset.preparation.to_json()))
    assert TablePreparation.from_json(saved) == dataset.preparation


def test_columns_match_by_name_in_any_order_and_ids_stay_text(dataset, write, in_units):
    path = write("PLAN,extra,Joined,total spend,ID,order_id\nplus,?,01/02/1970,5,007,=A1\n\nbasic,,,,,\n")
    examples = dataset.preparation.read(path)
    found = in_units(dataset, examples)
    assert found["TotalSpend"] == pytest.approx([5, 30])
    assert found["plan=plus"].tolist() == [1, 0]
    assert found["joined"][0] == pytest.approx(31)  # day first, as in training
    assert {name: cells.to_list() for name, cells in examples.ids.items()} == {
        "ID": ["007", None],
        "order_id": ["=A1", None],
    }
    assert "Filled 2 missing cells" in examples.notes[-1]


def test_a_missing_column_is_named(dataset, write):
    with pytest.raises(InputError, match=r"no column 'TotalSpend'.*Did you mean 'TotalSpent'"):
        dataset.preparation.read(write("plan,joined,TotalSpent\nplus,1970-01-01,5\n"))


def test_an_unseen_category_gets_the_average_effect_and_is_counted(dataset, write):
    examples = dataset.preparation.read(write("TotalSpend,plan,joined\n" + "20,gold,1970-01-20\n" * 2))
    np.testing.assert_allclose(examples.x[0, 1:3], dataset.train.x[:, 1:3].mean(0))
    assert examples.notes == ("'plan': 2 rows with an unseen category ('gold') got the average effect.",)


def test_a_stray_word_is_named_even_in_a_single_row(dataset, write):
    with pytest.raises(InputError, match="row 2, column 'TotalSpend': 'lots'"):
        dataset.preparation.read(write("TotalSpend,plan,joined\nlots,plus,1970-01-01\n"))


def test_a_totals_row_is_predicted_with_a_note_and_not_scored(dataset, write):
    path = write(TRAINING + "Total,120,,,\n")
    assert "Row 6 looks like a row of totals" in dataset.preparation.read(path).notes[0]
    with pytest.raises(InputError, match="row 6 is a row of totals"):
        dataset.preparation.read(path, dataset.classes)


def test_labels_are_read_and_an_unknown_one_is_named(dataset, write):
    assert dataset.preparation.read(write(TRAINING.upper()), dataset.classes).y.tolist() == [0, 1, 0, 1]
    with pytest.raises(InputError, match="row 3, column 'y': 'maybe' is not one of the model's classes"):
        dataset.preparation.read(write(TRAINING.replace("yes", "maybe")), dataset.classes)


def test_a_test_file(read, write):
    dataset = read(TRAINING, unpenalised=False, test_path=str(write(TRAINING.upper(), "test.csv")))
    assert len(dataset.train.x) == 4
    assert dataset.test.x.equal(dataset.train.x)


def test_complete_cases_leave_rows_out_of_scores_but_not_of_predictions(read, write):
    dataset, path = read(TRAINING, complete_cases=True), write(TRAINING.replace("plus", ""), "new.csv")
    assert len(dataset.preparation.read(path).x) == 4
    assert dataset.preparation.read(path, dataset.classes).ids["id"].to_list() == ["001", "003", "004"]


@pytest.mark.parametrize(
    "row", ["002,30,plus,05/01/1970,yes", "002,30,plus,05/01/1970", "30,plus,05/01/1970"]
)
def test_a_file_with_no_header_is_matched_by_position(dataset, write, row):
    examples = dataset.preparation.read(write(row))
    assert examples.x.equal(dataset.train.x[1:2])
    assert "has no header" in examples.notes[0]


def test_a_model_with_no_header(read, write):
    dataset = read("0,1.5,7\n1,2.5,9\n0,5,8\n", target=0)
    for content in ("1,2.5,9", ",2.5,9", "2.5,9", "first,second\n2.5,9"):
        assert dataset.preparation.read(write(content)).x.equal(dataset.train.x[1:2])
    assert dataset.preparation.read(write("1,,9")).x[0].tolist() == [0, dataset.train.x[1, 1]]
    assert dataset.preparation.read(np.array([[2.5, 9]])).x.equal(dataset.train.x[1:2])
    with pytest.raises(InputError, match="has 4 columns and no header"):
        dataset.preparation.read(write("1,2,3,4"))


@pytest.mark.parametrize(
    ("training", "content", "expected"),
    [
        ("hours studied,y\n1,0\n3,1\n", "hours studied\n1.5\n2\n", [[-0.5], [0]]),
        ("hours;y\n1;0\n3;1\n", "hours\n1,5\n2,5\n", [[-0.5], [0.5]]),
        ("city,y\nNew York,0\nSan Jose,1\n", "city\nSan Jose\nNew York\n", [[0, 1], [1, 0]]),
    ],
)
def test_a_file_of_one_column(read, write, training, content, expected):
    assert read(training).preparation.read(write(content)).x.tolist() == expected


def test_frames(dataset):
    columns = {"plan": ["plus", None], "TotalSpend": [30, None], "joined": [pd.Timestamp("1970-01-05"), None]}
    expected = [dataset.train.x[1].tolist(), [0, 0.75, 0.25, 0]]
    records = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    pandas = pd.DataFrame(columns)
    typed = pandas.astype({"plan": "category", "TotalSpend": "Int64"})
    for frame in (pandas, typed, pl.DataFrame(columns), columns, records):
        np.testing.assert_allclose(dataset.preparation.read(frame).x, expected)
    np.testing.assert_allclose(dataset.preparation.read(pandas.iloc[0]).x, expected[:1])
    with pytest.raises(InputError, match="row 2, column 'TotalSpend': 'inf'"):
        dataset.preparation.read(pandas.fillna({"TotalSpend": np.inf}))


def test_what_a_new_file_leaves_open_is_settled_by_habit_or_by_an_option(read, write, in_units):
    german, english = read("x;z;y\n0,5;1;0\n2,5;2;1\n"), read("x,z,y\n0.5,1,0\n2.5,2,1\n")
    path = write("x;z\n1,250;1\n")
    assert in_units(german, german.preparation.read(path))["x"] == pytest.approx([1.25])
    with pytest.raises(InputError, match=r"data\.decimal"):
        english.preparation.read(path)
    chosen = english.preparation.read(path, options=DataOptions(decimal="comma"))
    assert in_units(english, chosen)["x"] == pytest.approx([1.25])


@pytest.mark.parametrize(
    ("training", "new", "expected"),
    [
        (["10%", "30%"], "0.25", 25),
        (["10%", "30%"], "25", 25),
        ([0.1, 0.3], "25%", 0.25),
        ([10, 30], "25%", 25),
    ],
)
def test_percentages_take_the_training_rows_scale(read_column, in_units, training, new, expected):
    dataset = read_column(training)
    examples = dataset.preparation.read({"x": [new], "other": ["a"]})
    assert in_units(dataset, examples)["x"] == pytest.approx([expected])


@pytest.mark.parametrize(
    ("training", "cells"), [(["10%", "30%"], ["0.5", "20"]), (["0.2%", "1%"], ["0.5"]), ([1, 2], ["2%"])]
)
def test_a_percentage_of_no_clear_scale_is_refused(read_column, training, cells):
    with pytest.raises(InputError, match="no clear scale"):
        new_rows(read_column(training), cells)


def new_rows(dataset, cells):
    return dataset.preparation.read({"x": cells, "other": ["a"] * len(cells)})


@pytest.mark.parametrize("cells", [["Yes", "no"], [1, 0], ["Y", "N"], ["1.0", "False"]])
def test_yes_and_no_match_in_any_spelling(read_column, in_units, cells):
    dataset = read_column(["True", "False", ""] * 2)
    examples = new_rows(dataset, cells)
    assert in_units(dataset, examples)["x=True"].tolist() == [1, 0]
    assert in_units(dataset, examples)["x=False"].tolist() == [0, 1]
    assert not examples.notes


@pytest.mark.parametrize(
    ("training", "cells"),
    [
        (["Yes", "No", "Partly"], ["0", "1"]),
        (["M", "F"], ["man", "woman", ""]),
    ],
)
def test_a_changed_coding_is_refused(read_column, training, cells):
    dataset = read_column(training * 2)
    with pytest.raises(InputError, match=r"column 'x' holds .* none of the training rows'"):
        new_rows(dataset, cells * 6)
    assert "unseen category" in new_rows(dataset, [*cells * 6, training[0]]).notes[0]
    assert "unseen category" in new_rows(dataset, [""] * 12).notes[0]


def test_a_1_beside_a_2_is_not_taken_for_yes(read_column):
    with pytest.raises(InputError, match=r"column 'x' holds '1', '2', which are none of"):
        new_rows(read_column(["Yes", "No"] * 2), ["1", "2", "Yes"])


@pytest.mark.parametrize("factor", [1 / 1000, 1 / 12, 0, 1000])
def test_another_unit_is_named_with_the_range_and_the_share(read, case, factor):
    preparation, frame = read(case("loans"), target="default").preparation, pd.read_csv(case("loans"))
    low, high = frame["income"].min(), frame["income"].max()
    outside = ~(frame["income"] * factor).between(low, high)
    examples = preparation.read(frame.assign(income=frame["income"] * factor))
    (note,) = examples.notes
    assert f"'income' is outside its training range, {low} to {high}, in {outside.sum()} of 200 rows" in note
    assert examples.doubtful.tolist() == outside.tolist()


@pytest.mark.parametrize("factor", [1 / 12, 0])
def test_values_that_shrink_within_the_range_are_named(read_column, factor):
    x = np.arange(100)
    (note,) = new_rows(read_column(x), list(x * float(factor))).notes
    assert f"Its mean is {49.5 * factor:.4g} here, and was 49.5. Is it another unit" in note


def test_a_rare_row_just_outside_the_range_is_doubtful_but_no_warning_and_a_far_one_is(read_column):
    dataset = read_column(range(100))
    examples = new_rows(dataset, [*range(100), 105])
    assert (examples.notes, examples.doubtful.nonzero()[0].tolist()) == ((), [100])
    assert examples.doubtful_columns == ["x"]
    assert "such as '-999' in row 101" in new_rows(dataset, [*range(100), -999]).notes[0]


def test_a_long_tail_gives_no_warning_and_a_small_share_is_not_shown_as_none(read_column):
    dataset = read_column(range(100))
    assert not new_rows(dataset, [*range(100), 250]).notes
    assert "in 1 of 2,500 rows (0.04%)" in new_rows(dataset, [*[50] * 2_499, 9_999]).notes[0]


def test_a_cell_that_shows_its_own_form_is_read_whatever_training_had(read_column, in_units):
    dates, numbers = read_column(["1970-01-02", "1970-03-01"]), read_column(["1.5", "2000"])
    assert in_units(dates, new_rows(dates, ["31/01/1970", "05/05/1970"]))["x"] == pytest.approx([30, 124])
    assert in_units(numbers, new_rows(numbers, ["1.234,5", "7"]))["x"] == pytest.approx([1234.5, 7])


def test_each_row_of_a_file_with_both_decimal_marks_is_scored_alone(read, write, in_units):
    dataset = read("x;z;y\n1,234;0.5;0\n2,5;1.5;1\n")
    alone = dataset.preparation.read(write("x;z\n1,234;0.5\n"))
    assert in_units(dataset, alone)["x"] == pytest.approx([1.234])


def test_an_unseen_level_has_no_interval(fitted, case):
    predictor, _ = fitted(case("loans"), {"l2": 0}, target="default")
    rows = {"income": [40000, 40000, None], "region": ["north", "west", "east"], "used": [0.5] * 3}
    with pytest.warns(UserWarning, match="unseen category|Filled 1"):
        low, high = predictor.intervals(rows)
    assert np.isnan(low).all(1).tolist() == np.isnan(high).all(1).tolist() == [False, True, False]
    assert predictor.read(rows).doubtful.tolist() == [False, True, True]


def test_a_later_file_may_name_more_missing_marks_and_is_told_of_no_other_key(dataset, write):
    path = write(TRAINING.replace(",30,", ",unknown,").replace("13/01/1970", "soon").replace(",no\n", ",\n"))
    for missing, classes in ((None, None), ({"total spend": ["unknown"]}, None), (None, dataset.classes)):
        with pytest.raises(InputError) as refusal:
            dataset.preparation.read(path, classes, DataOptions(missing=missing))
        assert set(re.findall(r"data\.\w+", str(refusal.value))) <= {"data.missing"}
    examples = dataset.preparation.read(path, options=DataOptions(missing=["unknown", "soon"]))
    assert examples.doubtful.tolist() == [False, True, False, True]


def test_a_changed_currency_is_refused(read_column):
    dataset = read_column(["$5", "$7"])
    with pytest.raises(InputError, match=r"'€6' is in '€', and the training rows were in '\$'"):
        new_rows(dataset, ["€6"])
    assert new_rows(dataset, ["6 USD"]).x.equal(new_rows(dataset, ["6"]).x)
