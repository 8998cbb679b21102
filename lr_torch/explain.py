"""Show why each prediction came out as it did.

contributions.csv takes every row's logit apart, and a figure does so for each of the first rows.
"""

from pathlib import Path

from lr_torch.cli import outputs
from lr_torch.cli.command import Arguments, command, launch
from lr_torch.cli.flags import model_and_rows, model_parser
from lr_torch.errors import InputError
from lr_torch.report.terminal import say
lazy from lr_torch.predictor.contributions import contribution_blocks
lazy from lr_torch.report.figures.canvas import write_figures
lazy from lr_torch.report.figures.choice import row_figure, row_file
lazy from lr_torch.report.spreadsheet import write_csv

FIRST_ROWS = 20


@command
def main(argv: Arguments) -> None:
    parser = model_parser(
        "explain", __doc__, "a table, a picture, a folder of pictures, arrays or a LIBSVM file"
    )
    parser.add_argument("--output", type=Path, required=True, metavar="DIR", help="the folder to write to")
    parser.add_argument(
        "--rows",
        type=int,
        nargs="+",
        metavar="N",
        help=f"the rows or pictures to draw, counted from 1 (default: the first {FIRST_ROWS})",
    )
    flags = parser.parse(argv)
    outputs.check_folder(flags)

    predictor, examples = model_and_rows(flags)
    count = len(examples.x)
    rows = flags.rows or range(1, min(count, FIRST_ROWS) + 1)
    if absent := [row for row in rows if not 1 <= row <= count]:
        raise InputError(f"--rows: there is no row {absent[0]}. The input has {count:,}, counted from 1.")
    files = {row_file(predictor, examples, row - 1): row - 1 for row in rows}
    table = flags.output / "contributions.csv"
    outputs.check_table(table, flags, examples.ids, outputs.CONTRIBUTIONS)
    outputs.check_figures((flags.output / name for name in files), parser.prog)
    write_csv(table, contribution_blocks(predictor, examples, flags.threshold))
    figures = ((name, row_figure(predictor, examples, row, flags.threshold)) for name, row in files.items())
    write_figures(figures, flags.output, parser.prog)
    say(f"Wrote {table}, with the figures beside it.")
    if len(files) < count:
        say(f"They show {len(files):,} of the {count:,} predictions. --rows chooses others.")


if __name__ == "__main__":
    launch(main)
