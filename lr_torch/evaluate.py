"""Score a model on labelled data. The scores go to standard output, as JSON."""

import json
from pathlib import Path

from lr_torch.cli.command import Arguments, command, launch
from lr_torch.cli.flags import check_output_folder, model_and_rows, model_parser
lazy from lr_torch.report.figures.choice import score_drawings
lazy from lr_torch.report.figures.drawing import write_figures


@command
def main(argv: Arguments) -> None:
    parser = model_parser("evaluate", __doc__, "labelled data, in the form that the model was trained on")
    parser.add_argument(
        "--output", type=Path, metavar="DIR", help="also draw ROC, calibration and confusion here"
    )
    flags = parser.parse(argv)
    if flags.output:
        check_output_folder(flags)

    predictor, examples = model_and_rows(flags, labelled=True)
    assessment, names = predictor.assess(examples, flags.threshold), predictor.classes.names
    threshold = {"threshold": flags.threshold} if len(names) == 2 else {}
    print(json.dumps({"classes": names, **threshold, **assessment.scores}, indent=2))
    if flags.output:
        write_figures(score_drawings(assessment, names), flags.output)


if __name__ == "__main__":
    launch(main)
