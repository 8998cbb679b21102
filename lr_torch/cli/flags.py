"""What `evaluate`, `predict` and `explain` share: their flags, and care for the files they are given."""

from argparse import Namespace
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

from lr_torch.cli.command import Parser, say
from lr_torch.errors import InputError
lazy from lr_torch.data.dataset import Examples
lazy from lr_torch.predictor.predictor import Predictor, load_predictor
lazy from lr_torch.predictor.reader import load_reader

READING = {
    "decimal": str,
    "date_order": str,
    "sheet": str,
    "header_row": int,
    "separator": str,
    "encoding": str,
}


def model_parser(name: str, description: str | None, input_help: str) -> Parser:
    parser = Parser(name, description)
    parser.add_argument(
        "--model", type=Path, required=True, metavar="RUN", help="a run's folder, or a model file"
    )
    parser.add_argument("--input", type=Path, required=True, metavar="PATH", help=input_help)
    parser.add_argument(
        "--threshold",
        type=float,
        default=0.5,
        metavar="P",
        help="of two classes, predict the positive one above this probability (default: %(default)s)",
    )
    parser.add_argument("--device", default="cpu", help="cpu (the default), auto, cuda, cuda:N or mps")
    tables = parser.add_argument_group(
        "reading a table", "As for train. Needed only if a message asks for one."
    )
    for key, kind in READING.items():
        tables.add_argument(f"--data.{key}", dest=key, type=kind)
    return parser


def model_and_rows(flags: Namespace, labelled: bool = False) -> tuple[Predictor, Examples]:

    reader = load_reader(flags.model, **{key: getattr(flags, key) for key in READING})
    with ThreadPoolExecutor(1) as pool:
        pool.submit(import_module, "torch")  # it takes about as long as parsing a million rows
        examples = reader.read(flags.input, labelled)

    predictor = load_predictor(flags.model, flags.device)
    for note in examples.notes:
        say(note)
    return predictor, examples


def protect_inputs(flags: Namespace, outputs: Iterable[Path]) -> None:
    """Refuse to write over the input or the model, under any name. In their folders, only results may go."""
    for output in filter(Path.is_file, outputs):
        for flag, given, replaceable in (
            ("--input", flags.input, [".csv"]),
            ("--model", flags.model, [".csv", ".png"]),
        ):
            inside = output.resolve().is_relative_to(given.resolve()) and output.suffix not in replaceable
            if inside or (given.exists() and output.samefile(given)):
                raise InputError(f"Writing {output} would replace a file of {flag}. Choose another --output.")


def check_output_folder(flags: Namespace) -> None:
    if flags.output.exists() and not flags.output.is_dir():
        raise InputError(f"--output must be a folder, but {flags.output} is a file.")
    if flags.output.resolve().is_relative_to(flags.input.resolve()):
        raise InputError(f"--output must be outside {flags.input}, or its figures would mix with the input.")
