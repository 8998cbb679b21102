"""Generated tables, saved in generated ways."""

import csv
import datetime
import io
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lr_torch.errors import InputError

sharing_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])

TOWNS = ["NA", "Köln", 'the "Bay"', "a, b; c", "l'Aquila", "two\nlines"]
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
