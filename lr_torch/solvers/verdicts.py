"""The words in which the exact solver says why it stopped."""

import torch

SEPARATED = "the classes are separated, so no finite fit exists without a penalty"
ROUNDING = "rounding error hides any further progress. Some columns may be nearly redundant"


def out_of_iterations(iterations: int) -> str:
    return f"it used all {iterations} iterations that fit.max_iter allows"


def too_narrow(dtype: torch.dtype) -> str:
    return f"its weights cannot be held in {dtype}. Build the model with dtype=torch.float64"


def message(iterations: int, failure: str | None) -> str:
    if failure:
        return f"The exact solver did not reach the optimum: {failure}."
    return f"Reached the optimum in {iterations} iterations."
