from pathlib import Path

import pytest

from lr_torch.data.options import DataOptions
from lr_torch.data.table.read import read_table


@pytest.fixture
def files():
    """Invented tables. Most are clean.csv in another form, or with one more column."""
    return Path(__file__).parent / "files"


@pytest.fixture
def table_of(write):
    """The table in a path, a frame, or a file's content."""

    def table_of(content, wanted=(), usual=None, **options):
        source = write(content) if isinstance(content, str | bytes) else content
        return read_table(source, DataOptions(**options), wanted, usual)

    return table_of


@pytest.fixture
def cells_of(table_of):
    """Each column's name and text."""

    def cells_of(content, **options):
        table = table_of(content, **options)
        return {name: table[name].text().to_list() for name in table.names}

    return cells_of


@pytest.fixture
def clean(files):
    """The cells of clean.csv, which quotes nothing."""
    header, *rows = (line.split(",") for line in (files / "clean.csv").read_text().splitlines())
    return dict(zip(header, map(list, zip(*rows, strict=True)), strict=True))
