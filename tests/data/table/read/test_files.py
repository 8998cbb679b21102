"""A file as people save it gives the features of the clean one."""

import datetime
import zipfile

import numpy as np
import openpyxl
import polars as pl
import pytest

from lr_torch.data.options import DataOptions
from lr_torch.data.table.read import workbook
from lr_torch.errors import InputError

HEADER = ["id", "Größe", "price", "town", "joined", "y"]
ROWS = [
    [7, 1.5, 1200.5, "Zürich", datetime.date(2024, 1, 31), "no"],
    [3, 2.25, 870.0, "St Gallen, east", datetime.date(2023, 5, 2), "yes"],
    [9, None, 15000.25, "Zürich", datetime.date(2022, 12, 13), "yes"],
    [4, 0.125, 99.0, "Bern", datetime.date(2024, 2, 29), "no"],
    [5, 4.0, 2300.75, "Bern", datetime.date(2021, 7, 4), "no"],
    [1, 3.5, 1234.0, "St Gallen, east", datetime.date(2020, 10, 9), "yes"],
]
CLEAN = """id,Größe,price,town,joined,y
7,1.5,1200.5,Zürich,2024-01-31,no
3,2.25,870,"St Gallen, east",2023-05-02,yes
9,,15000.25,Zürich,2022-12-13,yes
4,0.125,99,Bern,2024-02-29,no
5,4,2300.75,Bern,2021-07-04,no
1,3.5,1234,"St Gallen, east",2020-10-09,yes
"""
GERMAN = """id;Größe;price;town;joined;y
7;1,5;1.200,50 €;Zürich;31.01.2024;no
3;2,25;870,00 €;St Gallen, east;02.05.2023;yes
9;;15.000,25 €;Zürich;13.12.2022;yes
4;0,125;99,00 €;Bern;29.02.2024;no
5;4;2.300,75 €;Bern;04.07.2021;no
1;3,5;1.234 €;St Gallen, east;09.10.2020;yes
"""
FROM_R = """"Größe" "price" "town" "joined" "y"
"7"  1.5   1200.5   "Zürich" 2024-01-31 "no"
"3"  2.25  870      "St Gallen, east" 2023-05-02 "yes"
"9"  NA    15000.25 "Zürich" 2022-12-13 "yes"
"4"  0.125 99       "Bern" 2024-02-29 "no"
"5"  4     2300.75  "Bern" 2021-07-04 "no"
"1"  3.5   1234     "St Gallen, east" 2020-10-09 "yes"
"""


def separated_by(separator):
    return CLEAN.replace(", east", "~").replace(",", separator).replace("~", ", east")


SAVED = {
    "semicolons and decimal commas": GERMAN,
    "windows-1252": GERMAN.encode("cp1252"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16 with tabs": separated_by("\t").encode("utf-16"),
    "bars": separated_by("|"),
    "spaces and row names": FROM_R,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "end-of-file mark": CLEAN + "\x1a",
    "no last line end": CLEAN.strip(),
    "empty rows": "\n" + CLEAN.replace("no\n", "no\n\n  \n") + ",,,,,\n\n,,,,,\n",
    "title": "Customers, as of May\n\n" + CLEAN,
    "export details": 'Report:,5" disks\nExported:,2024-06-01\n' + CLEAN,
    "group names": ",sizes,sizes,where,where,\n" + CLEAN,
    "separator line": "sep=;\n" + GERMAN,
    "padded": separated_by(" , "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separator in the header": CLEAN.replace(",y\n", ",y,\n"),
    "trailing separators in the rows": CLEAN.replace("\n", ",\n").replace(",y,\n", ",y\n"),
    "letter case": CLEAN.replace(",y\n", ",Y\n").replace("Bern", "BERN", 1).replace("yes", "Yes", 1),
    "decomposed accents": CLEAN.replace("Zürich", "Zu\u0308rich", 1),
}


def assert_same(found, clean):
    np.testing.assert_allclose(found.train.x, clean.train.x, atol=1e-12)
    assert found.train.y.tolist() == clean.train.y.tolist()
    for one, other in zip(found.preparation.terms, clean.preparation.terms, strict=True):
        assert (one.name.lower(), one.centre) == (other.name.lower(), pytest.approx(other.centre))


def save_workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_the_clean_file_gives_its_own_numbers(read, in_units):
    found = in_units(read(CLEAN))
    towns = ["town=Bern", "town=St Gallen, east", "town=Zürich"]
    assert list(found) == ["Größe", "Größe=(missing)", "price", *towns, "joined"]
    assert found["Größe"] == pytest.approx([1.5, 2.25, 2.275, 0.125, 4, 3.5])
    assert found["price"] == pytest.approx([row[2] for row in ROWS])
    assert found["joined"] == pytest.approx([(row[4] - datetime.date(1970, 1, 1)).days for row in ROWS])


@pytest.mark.parametrize("way", SAVED)
def test_each_way_to_save_trains_and_predicts_alike(way, read, write):
    clean, path = read(CLEAN), write(SAVED[way], "saved.txt")
    assert_same(read(path), clean)
    # A price of 1.234 would be another number in a file like the training one, so the mark has to be named.
    options = DataOptions(decimal="comma" if read(path).preparation.habits.decimal == "," else None)
    np.testing.assert_allclose(clean.preparation.read(path, options=options).x, clean.train.x, atol=1e-12)


def test_a_workbook_with_the_table_on_its_second_sheet(read, tmp_path):
    notes = [["column", "meaning"], ["y", "did they stay"], ["price", "in francs"]]
    table = [["Customers"], [], *([None, *row] for row in [HEADER, *ROWS])]
    found = read(save_workbook(tmp_path / "book.XLSX", notes=notes, data=table))
    assert_same(found, read(CLEAN))
    assert "Read the sheet 'data'. data.sheet overrules." in found.train.notes


def test_two_sheets_with_the_table_need_a_choice(read, tmp_path):
    path = save_workbook(tmp_path / "book.xlsx", May=[HEADER, *ROWS], June=[HEADER, *ROWS[:4]])
    with pytest.raises(InputError, match=r"'May', 'June'\. Set data\.sheet"):
        read(path)
    assert len(read(path, sheet="june").train.x) == 4
    with pytest.raises(InputError, match="Did you mean 'June'"):
        read(path, sheet="Jun")


def test_a_workbook_number_keeps_its_digits_beside_text_with_commas(read, in_units, tmp_path):
    rows = [["a", "b", "c", "y"], [1.234, "2,5", 1e-13, 0], [5.678, "3,5", 3e-13, 1]]
    found = in_units(read(save_workbook(tmp_path / "book.xlsx", data=rows)))
    np.testing.assert_allclose(list(found.values()), [[1.234, 5.678], [2.5, 3.5], [1e-13, 3e-13]])


def test_a_workbook_error_is_named_by_the_sheets_row(read, tmp_path):
    rows = [[], ["x", "y"], [1, 0], [2, 1], ["#DIV/0!", 1]]
    with pytest.raises(InputError, match="row 5, column 'x': '#DIV/0!'"):
        read(save_workbook(tmp_path / "book.xlsx", data=rows))


def test_a_stray_cell_at_the_sheets_far_corner_is_refused(read, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["x", "y"])
    book.active["XFD1048576"] = "oops"
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(InputError, match="column XFD and row 1,048,576"):
        read(tmp_path / "book.xlsx")


def save_open_document(path, rows, merged=None):
    """As LibreOffice writes it, with empty cells out to the sheet's edges. A number is so many empty rows."""

    def cell(value):
        if value is None:
            return '<table:table-cell table:number-columns-repeated="700"/>'
        kind = '"string"' if isinstance(value, str) else f'"float" office:value="{value}"'
        kind += ' table:number-rows-spanned="2"' * (value == merged)
        return f"<table:table-cell office:value-type={kind}><text:p>{value}</text:p></table:table-cell>"

    def row(cells):
        if isinstance(cells, int):
            return f'<table:table-row table:number-rows-repeated="{cells}">{cell(None)}</table:table-row>'
        return f"<table:table-row>{''.join(map(cell, [*cells, None]))}</table:table-row>"

    table = f'<table:table table:name="data">{"".join(map(row, [*rows, 900_000]))}</table:table>'
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f"<office:spreadsheet>{table}</office:spreadsheet>")
    return path


def test_an_open_document_sheet_is_measured_by_its_filled_cells(read, in_units, tmp_path):
    rows = [["x", "y"], [1.5, "no"], [2.5, "yes"], [4, "no"]]
    found = in_units(read(save_open_document(tmp_path / "book.ods", rows)))
    np.testing.assert_allclose(found["x"], [1.5, 2.5, 4], rtol=1e-6)
    with pytest.raises(InputError, match="column ZY and row 100,005"):
        read(save_open_document(tmp_path / "book.ods", [*rows, 100_000, [None, "oops"]]))


def test_a_workbook_that_unpacks_past_the_limit_is_refused(read, tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_UNPACKED_BYTES", 2**20)
    path = save_workbook(tmp_path / "book.xlsx", data=[HEADER, *ROWS])
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet2.xml", " " * 2**21)
    with pytest.raises(InputError, match="unpacks to 2 MB"):
        read(path)


def test_parquet(read, tmp_path):
    pl.DataFrame(ROWS, HEADER, orient="row").write_parquet(tmp_path / "table [1].parquet")
    assert_same(read(tmp_path / "table [1].parquet"), read(CLEAN))


def test_a_file_with_no_header_keeps_its_first_row(read):
    found = read(CLEAN.split("\n", 1)[1], target=-1, drop=[0])
    np.testing.assert_allclose(found.train.x, read(CLEAN).train.x)
    assert found.preparation.terms[0].name == "column_1"


@pytest.mark.parametrize("target", ["y", -1])
def test_years_as_column_names(read, target):
    rows = [["2019", "2020", "2021", "y"], *([row, 2 * row + 1, row % 3, "ab"[row % 2]] for row in range(12))]
    assert [term.name for term in read(rows, target=target).preparation.terms] == ["2019", "2020", "2021"]


def test_a_stray_word_does_not_make_a_header_of_the_first_row(read):
    with pytest.raises(InputError, match="row 1, column 'column_0': 'abc'"):
        read("abc,0\n2,1\n3,0\n4,1\n", target=-1)


def test_parquet_types_and_names_that_look_like_patterns(read, in_units, tmp_path):
    hours = [datetime.timedelta(hours=1), datetime.timedelta(hours=2)]
    frame = pl.DataFrame({"*": [True, False], "^a.*$": hours, "y": [1.0, 0.0]})
    frame.write_parquet(tmp_path / "table.parquet")
    dataset = read(tmp_path / "table.parquet")
    found = {name: values.tolist() for name, values in in_units(dataset).items()}
    assert found == {"*=false": [0, 1], "*=true": [1, 0], "^a.*$": [3600, 7200]}
    assert dataset.classes.names == ("0", "1")


def test_a_first_name_that_starts_as_compressed_data_does(cells_of):
    assert cells_of("x^2,y\n1,0\n4,1\n")["x^2"] == ["1", "4"]


def test_a_label_spelled_like_its_column(read):
    assert len(read("x,spam\n1,spam\n2,ham\n3,spam\n4,spam\n5,ham\n", target="spam").train.x) == 5


def test_a_table_of_text_alone_finds_its_header_or_its_lack(read):
    rows = [["red", "big", "yes"], ["blue", "big", "no"], ["red", "small", "no"]] * 4
    assert len(read(rows, target=-1).train.x) == 12
    assert len(read([["colour", "size", "sold"], *rows], target=-1).train.x) == 12


def test_options_overrule_the_header_row_separator_and_encoding(read):
    assert read("1,2\n3,0\n4,1\n", target=-1, header_row=1).preparation.terms[0].name == "1"
    assert len(read("a,no\nb,yes\na,yes\n", target=-1, header_row=0).train.x) == 3
    found = read("вес~y\n1~да\n2~нет\n".encode("cp1251"), separator="~", encoding="cp1251")
    assert (found.preparation.terms[0].name, found.classes.names) == ("вес", ("да", "нет"))


def test_quotes_and_line_breaks_inside_cells(read):
    found = read('x,part,y\n1,5" nail,0\n2,"two\nlines",1\n3,5" nail,1\n4,"two\nlines",0\n5,,0\n')
    assert found.train.x[:, 1:].argmax(1).tolist() == [0, 1, 0, 1, 2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (",,\n,,\n", "no rows"),
        ("x,y\n", "no rows"),
        (bytes(range(1, 256)) * 4, "not a table in text"),
        ("x,x,y\n1,2,0\n3,4,1\n", "more than one column named 'x'"),
        ("y,a,b\n0,1,2\n1,3\n1,5,6\n0,7,\n", "row 3 has 2 cells"),
        ("y,a,b\n0,1,2\n1,3,4\n1,5,500,6\n0,7,8\n", "row 4 has more cells"),
        ('y,a\n0,1\n1,"3\n1,5\n', "row 3, column 'a': '\"3' is not a number"),
        ("<!DOCTYPE html>\n<table><tr><td>1,2</td></tr></table>", "a web page"),
        (CLEAN + "Total,11.375,20704.5,,,\n", "row 8 is a row of totals"),
        ("a,b,y\n1,5,0\n2,6,1\n3,7,0\n4,9,1\n10,27,2\n", "row 6 is a row of totals"),
        ("g,h,a,y\n" + "p,q,1,1\n" * 5 + "Subtotal,,5,5\n" + "r,s,2,0\n" * 5, "row 7 is a row of totals"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_totals_below_an_empty_row_are_named_in_a_later_file(read, write):
    later = write(CLEAN + ",,,,,\nTotal,,,,,\n", "later.csv")
    assert "Row 9 looks like a row of totals" in read(CLEAN).preparation.read(later).notes[0]


def test_total_may_be_a_category(read):
    assert len(read("damage,a,y\nnone,1,0\nsome,5,1\nnone,2,1\nsome,4,0\nTotal,3,1\n").train.x) == 5


def test_total_may_be_the_category_of_a_row_with_no_label(read):
    rows = "Total loss,1,0\ndent,5,1\nTotal loss,2,1\ndent,4,0\n" * 4
    assert len(read(f"damage,a,y\nTotal loss,3,\n{rows}", complete_cases=True).train.x) == 16


@pytest.mark.parametrize("name", ["book.xlsx", "book.xls", "book.ods"])
def test_text_is_read_whatever_its_name(read, write, name):
    assert_same(read(write(CLEAN, name)), read(CLEAN))


@pytest.mark.parametrize("name", ["book.xlsx", "table.parquet"])
def test_a_typed_file_is_read_whatever_its_name_and_refused_if_cut_off(read, write, tmp_path, name):
    save_workbook(tmp_path / "book.xlsx", data=[HEADER, *ROWS])
    pl.DataFrame(ROWS, HEADER, orient="row").write_parquet(tmp_path / "table.parquet")
    content = (tmp_path / name).read_bytes()
    assert_same(read(write(content, "table.csv")), read(CLEAN))
    with pytest.raises(InputError, match=f"{name} cannot be opened"):
        read(write(content[:-100], name))


def test_durations_in_a_workbook_are_seconds(cells_of, tmp_path):
    rows = [["wait", "y"], [datetime.timedelta(hours=1.5), 0], [datetime.timedelta(hours=26), 1]]
    assert cells_of(save_workbook(tmp_path / "book.xlsx", data=rows))["wait"] == ["5400", "93600"]


def test_merged_cells_hold_in_each_row_but_a_merged_title_stays_a_title(cells_of, tmp_path):
    book = openpyxl.Workbook()
    for row in [["Visits"], ["town", "a", "b", "y"], ["Bern", 1, 2, "no"], [None, 3, None, "yes"]]:
        book.active.append(row)
    for cells in ("A1:D1", "A3:A9", "B4:C4"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "book.xlsx")
    expected = {"town": ["Bern", "Bern"], "a": ["1", "3"], "b": ["2", "3"], "y": ["no", "yes"]}
    assert cells_of(tmp_path / "book.xlsx") == expected


def test_merged_cells_of_an_open_document(cells_of, tmp_path):
    path = save_open_document(tmp_path / "book.ods", [["x", "town"], [1, "Bern"], [2], [3]], merged="Bern")
    assert cells_of(path) == {"x": ["1", "2", "3"], "town": ["Bern", "Bern", None]}


def test_an_empty_row_of_a_sheet_is_a_row(cells_of, tmp_path):
    path = save_workbook(tmp_path / "book.xlsx", data=[[], ["x", "y"], [1, 0], [], [2, 1]])
    assert cells_of(path)["x"] == ["1", None, "2"]


def test_the_sheet_of_the_very_name_is_read(cells_of, tmp_path):
    path = save_workbook(tmp_path / "book.xlsx", **{"1.1": [["x"], [1], [2]], "1.10": [["x"], [3], [4]]})
    assert cells_of(path, sheet="1.10") == {"x": ["3", "4"]}
