"""Write a CSV with one row for each input row or picture, in order.

Its columns are the input's ids or file names, `prediction`, and `p_LABEL` for each class.
"""

from pathlib import Path

from lr_torch.cli import outputs
from lr_torch.cli.command import Arguments, command, launch
from lr_torch.cli.flags import model_and_rows, model_parser
from lr_torch.data.labels import listed
from lr_torch.errors import InputError
from lr_torch.summary.options import SummaryOptions, require_level
lazy from lr_torch.predictor.predictions import prediction_blocks
lazy from lr_torch.report.spreadsheet import write_csv


@command
def main(argv: Arguments) -> None:
    parser = model_parser(
        "predict", __doc__, "a table, a picture, a folder of pictures, arrays or a LIBSVM file"
    )
    parser.add_argument(
        "--output", type=Path, metavar="CSV", help="the file to write (default: standard output)"
    )
    parser.add_argument(
        "--interval",
        type=float,
        nargs="?",
        const=SummaryOptions.level,
        metavar="LEVEL",
        help="add a confidence interval to each probability, at the level %(const)s unless one is given. "
        "Needs a model trained with --fit.l2 0 or --fit.firth true",
    )
    parser.add_argument(
        "--strict",
        action="store_true",
        help="write nothing and exit with 2 if a row has a missing cell, an unseen category or a number "
        "outside the training range",
    )
    flags = parser.parse(argv)
    if flags.interval is not None:
        require_level("--interval", flags.interval)
    if flags.output and (
        flags.output.is_dir() or flags.output.suffix.lower() in (".xlsx", ".xls", ".parquet", ".npy")
    ):
        raise InputError(f"--output must name a CSV file, such as predictions.csv, not {flags.output}.")

    predictor, examples = model_and_rows(flags)
    if flags.strict and examples.doubtful is not None and examples.doubtful.any():
        raise InputError(
            f"--strict: {examples.doubtful.sum():,} of {len(examples.x):,} rows would be patched or lie "
            f"outside the training range, in {listed(examples.doubtful_columns)}. "
            f"The first is row {examples.doubtful.argmax() + 1:,} of the data."
        )
    if flags.output:
        outputs.check_table(flags.output, flags, examples.ids, outputs.PREDICTIONS)
    write_csv(flags.output, prediction_blocks(predictor, examples, flags.threshold, flags.interval))


if __name__ == "__main__":
    launch(main)
