import csv
import io
import os
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lr_torch.report.spreadsheet import write_csv


def read(path):
    return list(csv.reader(io.StringIO(path.read_bytes().decode(), newline="")))


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t1", "\r=1", "  =1", "-", "\uff1d1"])
def test_a_formula_stays_text_in_cells_and_headers(text, tmp_path):
    with pytest.warns(UserWarning, match="apostrophe"):
        write_csv(tmp_path / "out.csv", [{text: [text, "plain"], "n": [1, 2]}])
    assert read(tmp_path / "out.csv") == [[f"'{text}", "n"], [f"'{text}", "1"], ["plain", "2"]]


@pytest.mark.parametrize(
    "text", ["-1", "+1", "-0.5", "-1e-3", "007", "a=b", 'x,"y"\nz', "^a.*$", "*", "caf\u00e9"]
)
@pytest.mark.filterwarnings("ignore:.*apostrophe")
def test_other_text_is_unchanged(text, tmp_path):
    write_csv(tmp_path / "out.csv", [{text: [text, None], "other": ["=", "b"]}])
    assert read(tmp_path / "out.csv") == [[text, "other"], [text, "'="], ["", "b"]]


@given(st.lists(st.floats(allow_nan=False), min_size=1))
def test_floats_read_back_exactly_from_blocks(tmp_path_factory, values):
    path = tmp_path_factory.getbasetemp() / "floats.csv"
    write_csv(path, [{"p": np.array(values)}] * 2)
    assert [float(cell) for (cell,) in read(path)[1:]] == values * 2


def test_a_failure_leaves_the_old_file(tmp_path):
    def blocks():
        yield {"a": [1]}
        raise KeyboardInterrupt

    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_csv(tmp_path / "out.csv", blocks())
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=write_csv, args=(pipe, [{"a": [1]}]), daemon=True).start()
    assert pipe.read_text() == "a\n1\n"
    assert pipe.is_fifo()
