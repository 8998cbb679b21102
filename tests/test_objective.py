import math

import pytest
import torch
import torch.nn.functional as F

from lr_torch.objective import losses


@pytest.mark.parametrize(
    ("logit", "label", "loss", "gradient"),
    [
        (0.0, 0, math.log(2), 0.5),
        (0.0, 1, math.log(2), -0.5),
        (-50.0, 1, 50, -1),
        (1e5, 0, 1e5, 1),
        (1e5, 1, 0, 0),
        (-1e5, 0, 0, 0),
        (-30.0, 0, math.exp(-30), math.exp(-30)),
    ],
)
def test_loss_and_gradient_at_the_hard_points(logit, label, loss, gradient):
    logits = torch.tensor([logit], requires_grad=True)
    value = losses(logits, torch.tensor([label])).sum()
    value.backward()
    assert value.item() == pytest.approx(loss, rel=1e-6, abs=0)
    assert logits.grad.item() == pytest.approx(gradient, rel=1e-6, abs=0)


@pytest.mark.parametrize("rows", [1, 2])
def test_a_column_of_labels_does_not_broadcast(rows):
    each = losses(torch.tensor([2.0, -2.0])[:rows], torch.tensor([[1], [0]])[:rows])
    assert each.tolist() == pytest.approx([0.126928] * rows, abs=1e-6)


def test_many_classes_match_torch():
    logits, y = 1e3 * torch.randn(50, 7, generator=torch.Generator().manual_seed(0)), torch.arange(50) % 7
    torch.testing.assert_close(losses(logits, y), F.cross_entropy(logits, y, reduction="none"))
