"""A row beyond the head of a file, which shows its separator and width, is read as any other."""

import pytest

from lr_torch.data.table.read import text_file
from lr_torch.errors import InputError

ROWS = [f"{9000 - row},{row % 17 / 4:.2f},{row % 5},{'ab'[row % 3 == 0]},{row % 2}" for row in range(2_000)]
SHORT_HEAD = 5_000


def table(row=None, text=None):
    rows = [text if at == row else one for at, one in enumerate(ROWS)]
    return "\n".join(["A title", "", "id,amount,count,kind,y", *rows, "", ""])


@pytest.mark.parametrize("row", [20, 150, 1_500])
@pytest.mark.parametrize(
    "text",
    [
        "007,1,2,a,0",
        "7,NA,2.5,a,0",
        "7, ,,a,0",
        "",
        '7,"1,200.5",2,"a\nb",1',
        "7,inf,2,a,0",
        "7,1,lots,a,0",
        "7,1,2",
        "7,1,2,a,0,9",
        "7,1,2,a,",
    ],
)
def test_an_odd_row_is_read_as_in_a_short_file(read, monkeypatch, row, text):
    def outcome():
        try:
            dataset = read(table(row, text), drop=["kind"])
        except InputError as error:
            return str(error)
        train = dataset.train
        return train.x.tolist(), train.y.tolist(), train.ids["id"].to_list(), dataset.preparation

    short = outcome()
    monkeypatch.setattr(text_file, "HEAD_BYTES", SHORT_HEAD)
    assert outcome() == short
