import warnings

import pytest
import torch

from lr_torch.__main__ import dispatch
from lr_torch.cli.command import command
from lr_torch.errors import FitError, InputError


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (InputError("The column \x1b[2Jx is missing."), 2, "Error: The column ?[2Jx is missing.\n"),
        (FitError("SGD diverged."), 1, "Error: SGD diverged.\n"),
        (OSError(30, "Read-only file system", "runs"), 2, "Error: runs: Read-only file system.\n"),
        (KeyboardInterrupt(), 130, "Interrupted.\n"),
    ],
)
def test_a_failure_is_a_status_and_one_line(capsys, error, status, message):
    @command
    def main(argv):
        raise error

    assert main() == status
    assert capsys.readouterr() == ("", message)


def test_running_out_of_memory_is_a_message_but_a_bug_is_a_traceback(capsys):
    assert command(lambda argv: torch.empty(2**60, dtype=torch.uint8))() == 1
    assert "Out of memory" in capsys.readouterr().err
    with pytest.raises(RuntimeError):
        command(lambda argv: torch.ones(2) @ torch.ones(3))()


def test_a_warning_is_one_line(capsys):
    assert command(lambda argv: warnings.warn("Two cells were filled.", stacklevel=1))() == 0
    assert capsys.readouterr().err == "Warning: Two cells were filled.\n"


def test_an_unknown_command_gets_the_nearest(capsys):
    assert dispatch(["trian"]) == 2
    assert "Did you mean 'train'" in capsys.readouterr().err
    assert dispatch([]) == 0
    assert "predict" in capsys.readouterr().out
