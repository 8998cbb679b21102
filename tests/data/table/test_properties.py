"""What holds for any table: its values come back, a row scores alike anywhere, and counts are rows."""

import csv
import datetime
import io
from contextlib import suppress

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lr_torch.data.options import DataOptions
from lr_torch.data.table import load
from lr_torch.errors import InputError
from lr_torch.rows.sparse import SparseRows

sharing_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])

TOWNS = ["Nan", "Köln", 'the "Bay"', "a, b; c", "l'Aquila", "two\nlines"]
NUMBER_STYLES = [
    lambda value: f"{value:.2f}",
    lambda value: f"{value:.12e}",
    lambda value: f"{value:,.2f}",
    lambda value: f"${value:,.2f}",
    lambda value: f"({-value:.2f})" if value < 0 else f" {value:.2f} ",
    lambda value: f"{value:,.2f} €".translate(str.maketrans(",.", ".,")),
    lambda value: f"{value:,.2f}".translate(str.maketrans(",.", "\u00a0,")),
]
rows = st.tuples(
    st.none() | st.integers(-(10**9), 10**9).map(lambda cents: cents / 100),
    st.sampled_from(TOWNS),
    st.dates(datetime.date(1900, 1, 1), datetime.date(2100, 1, 1)),
)
# These give each column two values, each town a second row, and the dates a day above 12.
FIRST_ROWS = [(at + 0.5, town, datetime.date(2020, 1, 13 + at)) for at, town in enumerate(TOWNS * 2)]


@sharing_fixtures
@given(
    more=st.lists(rows, max_size=10),
    order=st.permutations(range(4)),
    number=st.sampled_from(NUMBER_STYLES),
    date=st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%B %d, %Y"]),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    line_end=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    title=st.sampled_from(["", "Sales by town\n\n"]),
)
def test_the_values_come_back(
    read, in_units, more, order, number, date, separator, quoting, line_end, encoding, title
):
    table = FIRST_ROWS + more
    lines = [["amount", "town", "day", "y"]]
    for at, (amount, town, day) in enumerate(table):
        lines.append(["" if amount is None else number(amount), town, day.strftime(date), "ab"[at % 2]])
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows(
        [line[at] for at in order] for line in lines
    )
    dataset = read((title + text.getvalue().replace("\r\n", line_end)).encode(encoding))

    found = in_units(dataset)
    amounts, towns, days = zip(*table, strict=True)
    amounts = np.array(amounts, float)
    assert found["amount"] == pytest.approx(
        np.where(np.isnan(amounts), np.nanmean(amounts), amounts), abs=1e-6
    )
    assert found["day"] == pytest.approx([(day - datetime.date(1970, 1, 1)).days for day in days], abs=1e-6)
    for town in TOWNS:
        assert found[f"town={town}"].tolist() == [town == other for other in towns]
    assert dataset.train.y.tolist() == [at % 2 for at in range(len(table))]


PIECES = [
    *',,,;\t"\n\n\r .-%$\0\u00e9',
    "1",
    "0",
    "2.5",
    "x",
    "y",
    "NA",
    "inf",
    "Total",
    "2024-01-31",
    "1/2/03",
]


@settings(sharing_fixtures, max_examples=150)
@given(
    start=st.sampled_from(["", "x,y\n", "x,y\n1,0\n2,1\n"]),
    pieces=st.lists(st.sampled_from(PIECES), max_size=30),
)
def test_any_text_gives_finite_features_or_a_message(read, write, start, pieces):
    known = read("x,y\n1,0\n2,1\n").preparation
    path = write(start + "".join(pieces))
    with suppress(InputError):
        assert read(path, target=-1).train.x.isfinite().all()
    with suppress(InputError):
        assert known.read(path).x.isfinite().all()


# For each column, its training cells and the further ones that a later file may hold.
CELLS = {
    "used": (["0.1", "0.5", "0.9"], ["1%", "60%", "7", "", "NA"]),
    "rate": (["5%", "20%", "45%"], ["0.2", "30", "0", ""]),
    "amount": (["1.5", "2,000", "30"], ["1,234", "2,5", "1.234", "1.234,5", "n/a"]),
    "opened": (["13/01/2020", "02/03/2020", "2020-05-06"], ["01/02/2021", "12/31/2020", "01.02.2020", ""]),
    "closed": (["2020-01-13", "2020-02-03", "2020-05-06"], ["01/02/2021", "13/02/2021", "02/13/2021"]),
    "arrears": (["yes", "no", "no"], ["Y", "1", "0", "2", "unknown", "TRUE", "?", ""]),
    "damage": (["None", "some", "1,2", "all"], ["SOME", "1.2", "3,5", "", "null"]),
    "smoker": (["NA", "?", "pipe"], ["", "N/A", "none", "None", "cigar", "-1.#IND"]),
    "rank": (["1", "2", "03"], ["1.0", "3", "4", "NA", ""]),
    "flag": (["0", "1", "1"], ["2", "0.5", ""]),
}


@pytest.fixture(scope="module")
def preparation():
    columns = {name: cells * (12 // len(cells)) for name, (cells, _) in CELLS.items()} | {"y": ["a", "b"] * 6}
    return load(DataOptions(target="y", categorical=["rank"], test_fraction=0), 0, source=columns).preparation


def rows_with(name, cells):
    return {other: cells if other == name else [usual[0]] * len(cells) for other, (usual, _) in CELLS.items()}


@pytest.mark.parametrize("name", CELLS)
def test_a_row_scores_alike_in_any_company_or_is_refused(preparation, name):
    cells, scored = [*CELLS[name][0], *CELLS[name][1]], 0
    for cell in cells:
        features = set()
        for company in ([], *([other] for other in CELLS[name][1])):
            with suppress(InputError):
                features.add(tuple(preparation.read(rows_with(name, [cell, *company])).x[0].tolist()))
        assert len(features) <= 1, cell
        scored += len(features)
    assert scored >= len(cells) - 1


@sharing_fixtures
@given(name=st.sampled_from([*CELLS]), picks=st.lists(st.integers(0, 99), min_size=1, max_size=3))
def test_a_file_and_its_frames_score_alike(preparation, write, name, picks):
    cells = [*CELLS[name][0], *CELLS[name][1]]
    columns = rows_with(name, [cells[pick % len(cells)] for pick in picks])
    path = write([[*columns], *zip(*columns.values(), strict=True)])
    try:
        expected = preparation.read(path).x
    except InputError:
        return
    np.testing.assert_array_equal(preparation.read(pl.read_csv(path)).x, expected)
    np.testing.assert_array_equal(preparation.read(pd.read_csv(path)).x, expected)


def test_a_pandas_frame_that_has_lost_a_level_is_refused(read_column, tmp_path):
    preparation = read_column(["NA", "EU"] * 3, missing={"x": []}).preparation
    with pytest.raises(InputError, match=r"may be the level 'NA'.*keep_default_na=False"):
        preparation.read(pd.read_csv(tmp_path / "table.csv"))
    kept = pd.read_csv(tmp_path / "table.csv", keep_default_na=False)
    assert preparation.read(kept).x.equal(preparation.read(tmp_path / "table.csv").x)


@pytest.mark.parametrize("levels", [60, 500])
def test_an_unseen_level_scores_alike_in_a_small_file_and_a_large_sparse_one(read_column, levels):
    cells = [f"shop {row**2 % 997 % levels}" for row in range(3_000)]
    preparation = read_column(cells, unpenalised=False, test_fraction=0).preparation
    small, large = (
        preparation.read(pl.DataFrame({"x": ["new", *cells * copies], "other": "a"})).x for copies in (0, 25)
    )
    assert isinstance(large, SparseRows)
    assert large[:1].to_dense().equal(small)


counted_rows = st.tuples(
    st.sampled_from(["1", "2", "2.5", "40", "9999", ""]),
    st.sampled_from(["day", "Day", *(f"shift {letter}" for letter in "abcdefghijklm")]),
    st.sampled_from("pqr"),
    st.integers(0, 300),
)


@sharing_fixtures
@given(rows=st.lists(counted_rows, min_size=3, max_size=20), seed=st.integers(0, 9))
def test_a_frequency_table_acts_as_its_expanded_rows(rows, seed):
    table = pd.DataFrame([("3", "day", "p", 10), *rows], columns=["x", "shift", "y", "n"])
    expanded = table.loc[table.index.repeat(table["n"])].drop(columns="n")
    try:
        expected = load(DataOptions(target="y"), seed, source=expanded)
    except InputError:
        with pytest.raises(InputError):
            load(DataOptions(target="y", weight="n"), seed, source=table)
        return
    found = load(DataOptions(target="y", weight="n"), seed, source=table)
    assert found.classes == expected.classes
    for counted, whole in ((found.train, expected.train), (found.test, expected.test)):
        copies = counted.weight.long()
        np.testing.assert_allclose(counted.x.repeat_interleave(copies, dim=0), whole.x, atol=1e-6)
        assert counted.y.repeat_interleave(copies).equal(whole.y)


@pytest.mark.parametrize("seed", range(4))
def test_a_split_keeps_a_frequency_tables_odds_ratio(fitted, seed):
    content = "exposure,y,n\nsmoker,1,30\nsmoker,0,70\nnever,1,10\nnever,0,90\n"
    _, coefficients = fitted(content, seed=seed, weight="n", test_fraction=0.2)
    assert 2.2 < np.exp(coefficients["exposure=smoker"]) < 5.5  # the data's is 3.857
