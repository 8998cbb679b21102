"""When two cells are one level, and when a cell is missing."""

import numpy as np
import pandas as pd
import pytest

from lr_torch.errors import InputError


def levels(dataset, name="x"):
    return next(column.levels for column in dataset.preparation.columns if column.name == name)


def test_genotypes_are_levels_as_written(fitted, case):
    options = {"target": "ill", "weight": "n", "fit": {"l2": 0}}
    with pytest.raises(
        InputError, match=r"'genotype' holds 'AA', 'Aa', 'aa'.*letter case.*data\.categorical"
    ):
        fitted(case("genotype"), **options)
    predictor, coefficients = fitted(case("genotype"), categorical=["genotype"], **options)
    assert np.exp([coefficients["genotype=Aa"], coefficients["genotype=aa"]]) == pytest.approx([8 / 3, 12])
    assert predictor.predict_proba({"genotype": ["aa", "AA"]})[:, 1] == pytest.approx([0.75, 0.2])


@pytest.mark.parametrize("cells", [["AaBb", "aabb"], ["5 mW", "5 MW"], ["a", "A"], ["1.1", "1.10", *"pqr"]])
def test_spellings_that_may_differ_in_meaning_are_in_doubt(read_column, cells):
    with pytest.raises(InputError, match=r"column 'x' holds .*data\.categorical"):
        read_column([*cells, "other"] * 3)
    assert len(levels(read_column(cells * 3, categorical=["x"]))) == len(cells)


def test_each_merge_is_reported_with_its_counts(read_column):
    cells = ["day"] * 5 + ["Day", "no", "NO", "no", "n/a", "?", "?"]
    dataset = read_column(cells)
    assert levels(dataset) == ("day", "no", "")
    assert dataset.train.notes[1:] == (
        "'x': read 'day' (5), 'Day' (1) as 'day'.",
        "'x': read 'no' (2), 'NO' (1) as 'no'.",
        "'x': read '?' (2), 'n/a' (1) as missing.",
    )
    assert levels(read_column(cells, categorical=["x"])) == ("Day", "day", "NO", "no", "")


@pytest.mark.parametrize(
    ("name", "codes"),
    [
        ("padded_codes", ("0117", "117", "0450", "450")),
        ("dotted_codes", ("003.1", "008.45", "038.9", "250.1", "250.10")),
    ],
)
def test_codes_stay_apart_and_a_frame_that_has_lost_them_is_refused(read, case, name, codes):
    dataset = read(case(name), target="passed", categorical=["code"])
    assert levels(dataset, "code") == codes
    assert dataset.preparation.read(pd.read_csv(case(name), dtype=str)).x.equal(dataset.train.x)
    with pytest.raises(InputError, match="differ only as text"):
        dataset.preparation.read(pd.read_csv(case(name)))


def test_codes_stay_apart_in_a_long_file(read_column, monkeypatch, tmp_path):
    monkeypatch.setattr("lr_torch.data.table.read.text_file.HEAD_BYTES", 4_000)
    for name in ("x", 0, -3):
        dataset = read_column(["250.1", "250.10"] * 1_500, categorical=[name])
        assert levels(dataset) == ("250.1", "250.10")
    assert dataset.preparation.read(tmp_path / "table.csv").x.equal(dataset.train.x)


def test_a_later_spelling_matches_the_only_level_like_it(read_column):
    dataset = read_column(["1", "2", "low"] * 2, categorical=["x"])
    later = dataset.preparation.read({"x": ["1.0", "02", "LOW"], "other": ["a"] * 3})
    assert later.x[:, :3].equal(dataset.train.x[:3, :3])


def test_na_among_text_is_missing_as_in_r(fitted, read, case):
    _, coefficients = fitted(case("na_text"), {"l2": 0}, target="ill", complete_cases=True)
    assert coefficients["smoker=yes"] == pytest.approx(2.19408, abs=1e-5)
    assert len(read(case("na_text"), target="ill", complete_cases=True).train.x) == 8


def test_none_among_numbers_must_be_explained(fitted, read, case):
    options = {"target": "ill", "weight": "n", "complete_cases": True}
    with pytest.raises(InputError, match="row 2, column 'drinks': 'none' may mean 0 or a missing number"):
        read(case("none_is_zero"), **options)
    _, coefficients = fitted(case("none_is_zero"), {"l2": 0}, missing={"drinks": ["none"]}, **options)
    assert np.exp(coefficients["drinks"]) == pytest.approx(1.077, abs=5e-4)


def test_missing_marks_for_each_column(read):
    content = (
        "region,smoker,age,joined,y\n"
        + "NA,99,99,9999-12-31,NA\nEU,1,NA,2024-01-02,EU\n,2,7,2024-01-03,NA\n" * 2
    )
    marks = {"Region": [], "smoker": [99], "joined": ["9999-12-31"], "y": []}
    dataset = read(content, missing=marks)
    region, smoker, age, joined = dataset.preparation.columns
    assert (region.levels, smoker.high, age.high, joined.high) == (("EU", "NA", ""), 2, 99, 19725)
    assert dataset.classes.names == ("EU", "NA")
    with pytest.raises(InputError, match="column 'age': 'NA' is not a number"):
        read(content, missing=[])
    with pytest.raises(InputError, match=r"data\.missing: .* no column 'smokes'\. Did you mean 'smoker'"):
        read(content, missing={"smokes": [99]})
