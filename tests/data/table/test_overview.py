"""What training warns of."""

import numpy as np
import pandas as pd
import pytest


def warnings(dataset):
    return [note for note in dataset.train.notes if note.startswith("Warning")]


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


@pytest.mark.parametrize(("name", "column"), [("leak_boat", "boat"), ("leak_number", "recovered")])
def test_gaps_that_give_the_target_away_are_named(read, case, name, column):
    (warning,) = warnings(read(case(name), target=-1))
    assert f"{column!r} gives the target away: whether it is empty" in warning


def test_honest_gaps_are_no_leak(read, public_data):
    titanic = public_data / "tables" / "titanic_train.csv"
    assert not warnings(read(titanic, target="Survived", categorical=["Cabin"]))


def test_runs_of_one_label_in_time_are_no_leak_and_one_change_is(read, case):
    assert not warnings(read(case("time_runs"), target="busy"))
    frame = pd.read_csv(case("time_runs")).assign(busy=np.repeat([2, 0, 1], 48))
    assert "'time' gives the target away" in warnings(read(frame.to_csv(index=False), target="busy"))[0]


@pytest.mark.parametrize("rows", [20, 120])
def test_a_value_that_repeats_far_from_the_others_is_named_as_a_code(read, case, rows):
    frame = pd.read_csv(case("loans"))
    frame.loc[: rows - 1, "income"] = 9999999
    content = frame.to_csv(index=False)
    (warning,) = warnings(read(content, target="default"))
    assert f"'income' holds 9999999 in {rows} rows" in warning
    assert warning.endswith("likely a code for a missing cell. If so, set data.missing: {income: [9999999]}.")
    mended = read(content, target="default", missing={"income": [9999999]})
    assert (warnings(mended), mended.preparation.filled_cells) == ([], rows)


def test_later_rows_will_lie_beyond_a_date(read, case):
    dataset = read(case("loans_dated"), target="default")
    assert "'opened' runs from 2023-01-01 to" in dataset.train.notes[1]
    assert "Later rows will lie beyond" in dataset.train.notes[1]
    later = pd.read_csv(case("loans_dated"), parse_dates=["opened"])
    later.loc[:2, "opened"] += pd.DateOffset(years=2)
    (note,) = dataset.preparation.read(later).notes
    assert "'opened' is outside its training range, 2023-01-01 to" in note
    assert "in 3 of 200 rows (1.5%)" in note
