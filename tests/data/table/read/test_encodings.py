"""From bytes to text: a named encoding is obeyed, and an assumed one is named."""

import pytest

from lr_torch.errors import InputError

NAMED = [("女", "gbk"), ("東京", "iso-2022-jp"), ("Győr", "utf-16-le"), ("сдал", "cp1251"), ("Köln", "cp037")]
MIXED = "town,y\nZürich,0\nBern,1\n".encode() + b"Bern\xff,0\n"


@pytest.mark.parametrize(("word", "encoding"), NAMED)
def test_a_named_encoding_is_obeyed(cells_of, word, encoding):
    assert cells_of(f"x,word\n1,{word}\n".encode(encoding), encoding=encoding)["word"] == [word]


@pytest.mark.parametrize(("word", "encoding"), NAMED)
def test_a_later_file_may_be_in_the_training_files_encoding_or_in_utf8(read, write, in_units, word, encoding):
    dataset = read(("word,y\n" + f"{word},0\nother,1\n" * 3).encode(encoding), encoding=encoding)
    for later in (encoding, "utf-8", "utf-8-sig"):
        examples = dataset.preparation.read(write(f"word,y\n{word},0\n".encode(later)))
        assert in_units(dataset, examples)[f"word={word}"].tolist() == [1]


@pytest.mark.parametrize("name", ["hex", "idna", "klingon"])
def test_a_name_that_is_no_encoding_of_text_is_refused(table_of, name):
    with pytest.raises(InputError, match="a known encoding"):
        table_of("x\n1\n", encoding=name)


def test_a_byte_that_the_named_encoding_lacks_is_named_by_its_row(table_of):
    with pytest.raises(InputError, match="row 4 is not text in utf-8"):
        table_of(MIXED, encoding="utf-8")


def test_a_byte_that_the_assumed_encoding_lacks_is_refused(table_of):
    with pytest.raises(InputError, match=r"row 2 is not text in Windows-1252.*data\.encoding"):
        table_of("word,y\nあ、,0\n".encode("shift_jis"))


def test_the_overview_names_an_assumed_encoding(read, files):
    for dataset in (read(MIXED, categorical=["town"]), read(files / "cp1251.csv", target=-1)):
        assert "read as Windows-1252; data.encoding overrules" in dataset.train.notes[0]
    assert "encoding" not in read(files / "clean.csv", target=-1).train.notes[0]
    assert read(files / "cp1251.csv", target="сдал", encoding="cp1251").preparation.target == "сдал"


@pytest.mark.parametrize(
    "options",
    [
        {"target": "сдал"},
        {"target": None},
        {"target": -1, "positive": "да"},
        {"target": -1, "reference": {1: "день"}},
    ],
)
def test_an_error_names_an_assumed_encoding(read, files, options):
    with pytest.raises(InputError, match=r"Windows-1252; data\.encoding"):
        read(files / "cp1251.csv", **options)
