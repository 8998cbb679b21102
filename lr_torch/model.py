"""The model: one linear layer and a sigmoid. Next, objective.py measures its errors."""

from typing import Any, Literal

import torch
from torch import Tensor, nn

from lr_torch.errors import InputError
from lr_torch.objective import Likelihood, likelihood_of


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
        self.linear = nn.Linear(in_features, self.out_features, bias=bias, device=device, dtype=dtype)

    def forward(self, x: Tensor) -> Tensor:
        logits = self.logits(x)
        if self.output == "logits":
            return logits
        return logits.sigmoid() if self.num_classes == 2 else logits.softmax(-1)

    def logits(self, x: Tensor) -> Tensor:
        """The scores before the sigmoid or softmax. SGD trains whatever this computes."""
        logits: Tensor = self.linear(x)
        return logits.squeeze(-1) if self.num_classes == 2 else logits

    def predict(self, x: Any) -> Tensor:
        """The index of the likeliest class, (..., d) -> (...), for a tensor or an array of any real type."""
        logits = self.logits(torch.as_tensor(x).to(self.weight))
        return (logits > 0).long() if self.num_classes == 2 else logits.argmax(-1)

    @property
    def likelihood(self) -> Likelihood:
        return likelihood_of(self.num_classes)

    # The rest lets code that expects an nn.Linear take this in its place.

    @property
    def out_features(self) -> int:
        return 1 if self.num_classes == 2 else self.num_classes

    @property
    def weight(self) -> Tensor:
        return self.linear.weight

    @property
    def bias(self) -> Tensor | None:
        return self.linear.bias

    def reset_parameters(self) -> None:
        self.linear.reset_parameters()

    def extra_repr(self) -> str:
        return f"num_classes={self.num_classes}, output={self.output!r}"
