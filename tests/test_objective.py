import math

import pytest
import torch
import torch.nn.functional as F

from lr_torch.objective import Bernoulli, Categorical, Objective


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
    value = Bernoulli().loss(logits, torch.tensor([label])).sum()
    value.backward()
    assert value.item() == pytest.approx(loss, rel=1e-6, abs=0)
    assert logits.grad.item() == pytest.approx(gradient, rel=1e-6, abs=0)


@pytest.mark.parametrize("rows", [1, 2])
def test_a_column_of_labels_does_not_broadcast(rows):
    each = Bernoulli().loss(torch.tensor([2.0, -2.0])[:rows], torch.tensor([[1], [0]])[:rows])
    assert each.tolist() == pytest.approx([0.126928] * rows, abs=1e-6)


def test_many_classes_match_torch():
    logits, y = 1e3 * torch.randn(50, 7, generator=torch.Generator().manual_seed(0)), torch.arange(50) % 7
    torch.testing.assert_close(Categorical().loss(logits, y), F.cross_entropy(logits, y, reduction="none"))


def test_the_variance_of_a_sure_class_keeps_its_digits():
    logits = torch.tensor([[60.0, 0, 0], [0, 0, 0]])
    expected = torch.tensor([[2, 1, 1], [2 / 9] * 3]) * torch.tensor([[math.exp(-60)], [1]])
    torch.testing.assert_close(Categorical().variance(logits), expected, rtol=1e-5, atol=0)
    assert Bernoulli().variance(logits[:, 0]).flatten().tolist() == pytest.approx(
        [math.exp(-60), 0.25], abs=0, rel=1e-5
    )


def test_l1_moves_each_weight_towards_zero_and_stops_it_there():
    weight = torch.tensor([[-1.0, -0.1, 0, 0.1, 1]])
    Objective(Bernoulli(), l1=0.5).shrink_(weight, torch.tensor(0.5))
    assert weight.tolist() == [[-0.75, 0, 0, 0, 0.75]]
