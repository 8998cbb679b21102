"""The model: one linear layer and a sigmoid."""

from typing import Literal

import torch
from torch import Tensor, nn

from lr_torch.errors import InputError


class LogisticRegression(nn.Module):
    """p = sigmoid(x . w + b) for two classes, and p = softmax(W x + b) for more.

    Two classes share one logit, that of class 1, so (..., d) maps to (...). With k classes it maps
    to (..., k). `output="logits"` makes `forward` stop before the sigmoid or softmax, for a network
    whose loss applies its own.
    """

    def __init__(
        self,
        in_features: int,
        num_classes: int = 2,
        *,
        output: Literal["probabilities", "logits"] = "probabilities",
        bias: bool = True,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        if in_features < 1:
            raise InputError(f"in_features must be at least 1, not {in_features}.")
        if num_classes < 2:
            raise InputError(f"num_classes must be at least 2, not {num_classes}.")
        if output not in ("probabilities", "logits"):
            raise InputError(f"output must be 'probabilities' or 'logits', not {output!r}.")
        self.in_features = in_features
        self.num_classes = num_classes
        self.output = output
        outputs = 1 if num_classes == 2 else num_classes
        self.linear = nn.Linear(in_features, outputs, bias=bias, device=device, dtype=dtype)

    def forward(self, x: Tensor) -> Tensor:
        logits = self.logits(x)
        if self.output == "logits":
            return logits
        return logits.sigmoid() if self.num_classes == 2 else logits.softmax(-1)

    def logits(self, x: Tensor) -> Tensor:
        """The scores before the sigmoid or softmax."""
        logits: Tensor = self.linear(x)
        return logits.squeeze(-1) if self.num_classes == 2 else logits

    def predict(self, x: Tensor) -> Tensor:
        """The index of the likeliest class, (..., d) -> (...)."""
        logits = self.logits(x)
        return (logits > 0).long() if self.num_classes == 2 else logits.argmax(-1)

    def extra_repr(self) -> str:
        return f"num_classes={self.num_classes}, output={self.output!r}"
