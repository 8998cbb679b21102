"""Show why each prediction came out as it did.

contributions.csv takes every row's logit apart, and a figure does so for each of the first rows.
"""

from pathlib import Path

from lr_torch.cli.command import Arguments, command, launch
from lr_torch.cli.flags import check_output_folder, model_and_rows, model_parser, protect_inputs
from lr_torch.errors import InputError
from lr_torch.report.terminal import say
lazy from lr_torch.predictor.contributions import contribution_blocks
lazy from lr_torch.report.explanations import row_drawing
lazy from lr_torch.report.figures.drawing import write_figures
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
    check_output_folder(flags)

    predictor, examples = model_and_rows(flags)

    count = len(examples.x)
    rows = flags.rows or range(1, min(count, FIRST_ROWS) + 1)
    if absent := [row for row in rows if not 1 <= row <= count]:
        raise InputError(f"--rows: there is no row {absent[0]}. The input has {count:,}, counted from 1.")
    drawings = [row_drawing(predictor, examples, row - 1, flags.threshold) for row in rows]
    table = flags.output / "contributions.csv"
    protect_inputs(flags, [table, *(flags.output / drawing.file for drawing in drawings)])
    write_csv(table, contribution_blocks(predictor, examples, flags.threshold))
    write_figures(drawings, flags.output)
    say(f"Wrote {table}, with the figures beside it.")
    if len(drawings) < count:
        say(f"They show {len(drawings):,} of the {count:,} predictions. --rows chooses others.")


if __name__ == "__main__":
    launch(main)
