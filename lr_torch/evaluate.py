"""Score a model on labelled data. The scores go to standard output, as JSON."""

import json
from pathlib import Path

from lr_torch.cli import outputs
from lr_torch.cli.command import Arguments, command, launch
from lr_torch.cli.flags import model_and_rows, model_parser
lazy from lr_torch.report.figures.canvas import write_figures
lazy from lr_torch.report.figures.choice import score_figures


@command
def main(argv: Arguments) -> None:
    parser = model_parser("evaluate", __doc__, "labelled data, in the form that the model was trained on")
    parser.add_argument(
        "--output", type=Path, metavar="DIR", help="also draw ROC, calibration and confusion here"
    )
    flags = parser.parse(argv)
    if flags.output:
        outputs.check_folder(flags)

    predictor, examples = model_and_rows(flags, labelled=True)
    assessment, names = predictor.assess(examples, flags.threshold), predictor.classes.names
    if flags.output:
        figures = dict(score_figures(assessment, names))
        outputs.check_figures((flags.output / name for name in figures), parser.prog)
        write_figures(figures.items(), flags.output, parser.prog)
    threshold = {"threshold": flags.threshold} if len(names) == 2 else {}
    print(json.dumps({"classes": names, **threshold, **assessment.scores}, indent=2))


if __name__ == "__main__":
    launch(main)
