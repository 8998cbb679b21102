"""Which rows of a file are rows of the table."""

import numpy as np
import pytest

from lr_torch.errors import InputError


@pytest.mark.parametrize("target", ["passed", -1])
@pytest.mark.parametrize(
    ("name", "note"),
    [
        ("repeated_header.csv", "Skipped 2 repeats of the header, at rows 10, 19."),
        ("units_row.csv", "Skipped row 2: units or a second header."),
        ("survey_three_headers.csv", "Skipped rows 2, 3: units or a second header."),
        *((name, None) for name in ("r_row_names.csv", "single_quotes.csv", "merged_cells.xlsx")),
        *((name, None) for name in ("table.csv.gz", "text_named.xls", "table.arff")),
    ],
)
def test_another_form_trains_and_scores_as_the_clean_file(read, files, name, note, target):
    def rows(examples):
        return sorted(np.column_stack([examples.x, examples.y]).round(9).tolist())

    clean, found = read(files / "clean.csv", target="passed"), read(files / name, target=target)
    assert [term.name for term in found.preparation.terms] == [term.name for term in clean.preparation.terms]
    assert rows(found.train) == rows(clean.train)
    assert rows(found.preparation.read(files / name, found.classes)) == rows(clean.train)
    assert rows(found.preparation.read(files / "clean.csv", found.classes)) == rows(clean.train)
    assert [one for one in found.train.notes if one.startswith("Skipped")] == [note] * bool(note)


WORDS = "red,big,yes\nblue,big,no\nred,small,no\nblue,small,yes\n"


@pytest.mark.parametrize("options", [{}, {"header_row": 1}, {"wanted": ["sold"]}])
def test_joined_exports_of_text_alone(cells_of, options):
    cells = cells_of(f'\ufeff"colour","size","sold"\n{WORDS}' * 4, **options)
    assert cells["sold"] == ["yes", "no", "no", "yes"] * 4


def test_joined_exports_with_their_columns_in_two_orders_are_refused(table_of):
    with pytest.raises(InputError, match="row 4 repeats the header in another order"):
        table_of("a,b,y\n1,2,0\n3,4,1\nb,a,y\n6,5,0\n8,7,1\n")


def test_a_dash_may_stand_for_no_unit(cells_of):
    assert cells_of("ratio,y\n-,\n0.5,a\n0.7,b\n")["ratio"] == ["0.5", "0.7"]


def test_questions_above_text_alone(cells_of):
    assert len(cells_of("colour,size,sold\nWhich colour?,How big?,Was it sold?\n" + WORDS * 4)["sold"]) == 16


def test_joined_exports_with_their_questions(cells_of):
    cells = cells_of(
        "age,sold\nHow old?,Was it sold?\n" + "1,a\n2,b\n" * 9 + "age,sold\nHow old?,Was it sold?\n3,a\n"
    )
    assert cells["age"] == ["1", "2"] * 9 + ["3"]


def test_a_first_row_with_a_fault_is_not_taken_for_units(read):
    with pytest.raises(InputError, match="row 2, column 'x': 'abc' is not a number"):
        read("x,kind,y\nabc,new,no\n" + "1,a,no\n2,b,yes\n" * 9)


def test_a_later_files_first_row_is_scored_however_odd(read, write):
    preparation = read("colour,size,y\n" + WORDS * 4).preparation
    later = write("colour,size,y\ngreen,huge,\n" + WORDS * 4, "later.csv")
    assert len(preparation.read(later).x) == 17


def test_a_header_that_lacks_its_last_name_is_not_taken_for_rs(table_of):
    with pytest.raises(InputError, match="the header in row 1 has fewer cells"):
        table_of("x,y\n1,5,no\n7,25,yes\n4,5,no\n")


@pytest.mark.parametrize("header", ["x,kind\n", ""])
def test_an_empty_row_is_scored_but_an_empty_line_is_no_row(read, write, in_units, header):
    dataset = read("x,kind,y\n1,a,0\n,,\n\n2,b,1\n6,a,1\n,,\n")
    assert "Left out 1 empty row: row 3." in dataset.train.notes
    later = dataset.preparation.read(write(header + ",\n10,a\n\n,\n20,b\n,\n\n"))
    assert in_units(dataset, later)["x"] == pytest.approx([3, 10, 3, 20])
    scored = dataset.preparation.read(write("x,kind,y\n1,a,0\n,,\n2,b,1\n"), dataset.classes)
    assert (scored.y.tolist(), scored.notes[0]) == ([0, 1], "Left out 1 empty row: row 3.")


def test_the_empty_lines_of_one_column_are_counted(table_of):
    table = table_of('x\n1\n\n""\n2\n', ["x"])
    assert table.rows.tolist() == [2, 4, 5]
    assert table.notes[0].startswith("Skipped 1 empty line.")
