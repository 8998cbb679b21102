import pytest
import torch
import torchvision
from torch import nn

from lr_torch import LogisticRegression, fit
from tests.reference import peer_optimum


def test_probe_a_frozen_backbone_then_fine_tune_through_the_head():
    torch.manual_seed(0)
    y = torch.arange(48) % 3
    images = torch.randn(48, 3, 32, 32) + nn.functional.one_hot(y)[:, :, None, None]
    network = torchvision.models.resnet18().eval()
    network.fc = nn.Identity()
    with torch.no_grad():
        features = network(images)

    network.fc = LogisticRegression(512, 3, output="logits")
    result = fit(network.fc, features, y)
    assert result.objective == pytest.approx(
        peer_optimum(features.numpy(), y.numpy(), solver="newton-cg"), rel=1e-6
    )

    optimiser = torch.optim.SGD(network.parameters(), lr=1e-5)
    first_layer = network.conv1.weight.detach().clone()
    before = nn.functional.cross_entropy(network(images), y)
    before.backward()
    optimiser.step()
    assert nn.functional.cross_entropy(network(images), y) < before
    assert not torch.equal(network.conv1.weight, first_layer)
