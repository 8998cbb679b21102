"""However a file quotes its cells, no row is lost."""

import csv
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lr_torch.data.table.read import quoting
from lr_torch.errors import InputError

seeded = settings(max_examples=80, suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.mark.parametrize(
    ("name", "items"),
    [
        ("quote_swallows_rows.tsv", {'"spare', 'disk 5"'}),
        ("quote_unclosed.tsv", {'"spare'}),
        ("quote_first_word.tsv", {'"Mini" mouse'}),
        ("quote_inch.tsv", {'5" disk'}),
        ("backslash_pair.csv", {'the "mini"'}),
        ("backslash_quote.csv", {'disk, 5" wide'}),
    ],
)
def test_odd_quotation_marks_stay_in_their_cells(cells_of, files, clean, name, items):
    cells = cells_of(files / name)
    assert set(cells.pop("item")) == {"cable", "mouse", *items}
    assert cells == clean


def test_a_stray_mark_is_named(table_of, files):
    (note,) = table_of(files / "quote_swallows_rows.tsv").notes
    assert "row 8: a quotation mark is out of place" in note


@pytest.mark.parametrize(
    ("content", "cells"),
    [
        ("'x','name'\n'1','it''s'\n'2','a, b'\n", ["it's", "a, b"]),
        ("'x','name'\n1,'it\\'s'\n2,'a, b'\n", ["it's", "a, b"]),
        ("'x','name'\n'1','O'Brien'\n'2','Lee'\n", ["O'Brien", "Lee"]),
        ("x,name\n1,O'Brien\n2,the dogs'\n3,'s-Gravenhage\n", ["O'Brien", "the dogs'", "'s-Gravenhage"]),
        ("x,name\n1,\"['a', 'b', 'c']\"\n2,'d'\n", ["['a', 'b', 'c']", "'d'"]),
        ('x,name\n1,"C:\\new\\"\n2,"D:\\"\n', ["C:\\new\\", "D:\\"]),
        ('x,name\n1,"5\\""\n2,C:\\new\n3,"a\\\\"\n', ['5"', "C:\\new", "a\\"]),
        ('x,name\n1,"Lee, A"\n2,"Kim, B"\n3,"Bo\n4,"Ng, C"\n', ["Lee, A", "Kim, B", '"Bo', "Ng, C"]),
        ('x,name\n1,"spare\n2,disk 5"\n3,cable\n', ['"spare', 'disk 5"', "cable"]),
        ('who,name,y\nAl,"spare,no\nBo,disk 5",no\nCy,cable,no\n', ['"spare', 'disk 5"', "cable"]),
        ('name\n1\n"2\n3"\n4\n', ["1", '"2', '3"', "4"]),
        ('x,name\n1,"Main St\nSpringfield, IL"\n2,cable\n', ["Main St\nSpringfield, IL", "cable"]),
    ],
)
def test_habits_of_quoting(cells_of, content, cells):
    assert cells_of(content)["name"] == cells


def test_a_stray_mark_beside_a_real_line_break_is_refused(table_of):
    with pytest.raises(InputError, match="row 3: a quotation mark is out of place"):
        table_of('x,item,y\n1,"two\nlines",no\n2,"spare,no\n3,cable,yes\n4,disk 5",no\n5,cable,no\n')


def test_among_many_real_line_breaks_one_line_may_look_like_a_row_but_not_several(table_of):
    letters = "x,text\n" + '1,"Dear Ann\nThank you"\n2,none\n' * 30
    assert len(table_of(letters + '3,"Lines\n4, and more"\n').rows) == 61
    with pytest.raises(InputError, match="row 62: a quotation mark is out of place"):
        table_of(letters + '3,"spare\n' + "4,none\n" * 5 + '5,disk 5"\n')


def test_rows_that_one_cell_would_swallow_are_found_far_down_a_long_file(cells_of, monkeypatch):
    monkeypatch.setattr(quoting, "SCAN_BYTES", 1_000)
    items = ["cable"] * 2_000
    items[1_500], items[1_900] = '"spare', 'disk 5"'
    assert (
        cells_of("x\titem\n" + "".join(f"{at}\t{item}\n" for at, item in enumerate(items)))["item"] == items
    )


PLAIN = ["cable", "mouse", "O'Brien", "C:\\new", "Köln", "two words"]
WITH_MARKS = ['"spare', 'disk 5"', '5" disk', '"Mini" mouse', '"', 'the "Bay"']
WITH_SEPARATORS = ["a, b; c", "a|b\tc", "two\nlines", "two, or\n\nthree; lines"]
separators = st.sampled_from(",;\t|")
line_ends = st.sampled_from(["\n", "\r\n", "\r", "\n\n", "\r\r\n"])


def tables(words):
    """Rows of a word, a number and a word. None is a row of empty cells, which cannot be the last."""
    row = st.tuples(st.sampled_from(words), st.integers(0, 99).map(str), st.sampled_from(words))
    return st.tuples(st.lists(st.none() | row | row, max_size=12), row).map(
        lambda drawn: [
            ("a", "x", "b"),
            ("cable", "7", "mouse"),
            *(one or ("",) * 3 for one in drawn[0]),
            drawn[1],
        ]
    )


def assert_every_row_is_there(table, rows):
    found = zip(*(column.fill_null("") for column in table.columns), strict=True)
    assert [table.names, *found] == rows


@seeded
@given(
    rows=tables(PLAIN + WITH_MARKS + WITH_SEPARATORS),
    separator=separators,
    line_end=line_ends,
    quotes_all=st.booleans(),
    escapes=st.booleans(),
    ends_in_line_end=st.booleans(),
)
def test_a_file_that_quotes_gives_its_rows_back(
    table_of, rows, separator, line_end, quotes_all, escapes, ends_in_line_end
):
    def line(row):
        text = io.StringIO()
        quotes = csv.QUOTE_ALL if quotes_all or escapes else csv.QUOTE_MINIMAL
        style = {"doublequote": False, "escapechar": "\\"} if escapes and '"' in "".join(row) else {}
        csv.writer(text, delimiter=separator, quoting=quotes, **style).writerow(row)
        return text.getvalue().removesuffix("\r\n")

    content = line_end.join(map(line, rows)) + line_end * ends_in_line_end
    assert_every_row_is_there(table_of(content, ["x"]), rows)


@seeded
@given(rows=tables(PLAIN + WITH_MARKS), separator=separators, line_end=line_ends)
def test_a_file_that_quotes_nothing_gives_its_rows_back_or_names_one(table_of, rows, separator, line_end):
    try:
        table = table_of(line_end.join(map(separator.join, rows)), ["x"])
    except InputError as error:
        assert ", row " in str(error)
        assert any(row[0].startswith('"') and row[2].endswith('"') for row in rows)  # which may be one cell
    else:
        assert_every_row_is_there(table, rows)


@settings(seeded, max_examples=25)
@given(rows=tables(PLAIN + WITH_MARKS + WITH_SEPARATORS), separator=separators, line_end=line_ends)
def test_every_row_is_scored_and_is_fitted_or_counted(read, write, rows, separator, line_end):
    rows += [("mouse", "1", "cable"), ("cable", "2", "cable")]
    text = io.StringIO()
    for at, row in enumerate(rows):
        label = "y" if at == 0 else "ab"[at % 2] * any(row)
        csv.writer(text, delimiter=separator).writerow([*row, label])
    path = write(text.getvalue().replace("\r\n", line_end))

    dataset, empty = read(path, features=["x"]), rows.count(("",) * 3)
    assert len(dataset.train.x) == len(rows) - 1 - empty
    assert any(f"Left out {empty} empty row" in note for note in dataset.train.notes) == (empty > 0)
    assert len(dataset.preparation.read(path).x) == len(rows) - 1
