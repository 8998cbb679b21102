import subprocess
import sys

import pytest
import torch
from torch import nn

from lr_torch import InputError, LogisticRegression, fit

both = pytest.mark.parametrize("classes", [2, 4])


def test_its_one_child_is_a_linear_layer():
    assert [(name, type(child)) for name, child in LogisticRegression(3).named_children()] == [
        ("linear", nn.Linear)
    ]


@pytest.mark.parametrize("lead", [(), (1,), (5,), (2, 5)])
def test_shapes(lead):
    x = torch.randn(*lead, 3)
    two, four = LogisticRegression(3), LogisticRegression(3, 4)
    assert two(x).shape == two.logits(x).shape == two.predict(x).shape == lead
    assert four(x).shape == four.logits(x).shape == (*lead, 4)
    assert torch.equal(four.predict(x), four(x).argmax(-1))
    assert torch.equal(two.predict(x), (two(x) > 0.5).long())


def test_known_probabilities():
    model = LogisticRegression(1, bias=False, dtype=torch.float64)
    nn.init.ones_(model.linear.weight)
    x = torch.tensor([[0.0], [2], [1e5], [-1e5]], dtype=torch.float64)
    assert model(x).tolist() == pytest.approx([0.5, 0.88079708, 1, 0], abs=1e-8)


@both
def test_logits_output_stops_before_the_sigmoid(classes):
    model, x = LogisticRegression(3, classes, output="logits"), torch.randn(5, 3)
    assert torch.equal(model(x), model.linear(x).squeeze(-1))


@both
@pytest.mark.parametrize("autocast", [False, True])
def test_as_a_head_it_passes_gradients_back(classes, autocast):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(6, 8), nn.Tanh(), LogisticRegression(8, classes, output="logits"))
    y = torch.arange(20) % classes
    with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
        logits = network(torch.randn(20, 6))
        loss = nn.BCEWithLogitsLoss()(logits, y.float()) if classes == 2 else nn.CrossEntropyLoss()(logits, y)
    loss.backward()
    assert logits.dtype == (torch.bfloat16 if autocast else torch.float32)
    assert loss.isfinite()
    assert network[0].weight.grad.isfinite().all() and network[0].weight.grad.abs().sum() > 0


@both
def test_float64_passes_gradcheck(classes):
    x = torch.randn(4, 3, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(LogisticRegression(3, classes, dtype=torch.float64), x)


@both
def test_state_dict_compile_and_export_keep_the_output(classes):
    model, copy, x = LogisticRegression(3, classes), LogisticRegression(3, classes), torch.randn(5, 3)
    assert list(model.state_dict()) == ["linear.weight", "linear.bias"]
    copy.load_state_dict(model.state_dict())
    # aot_eager traces the forward and backward graphs, and needs no C++ compiler.
    compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
    exported = torch.export.export(model, (x,)).module()
    for twin in (copy, compiled, exported):
        torch.testing.assert_close(twin(x), model(x))


@pytest.mark.parametrize("arguments", [{"in_features": 0}, {"num_classes": 1}, {"output": "softmax"}])
def test_bad_arguments_are_named(arguments):
    with pytest.raises(InputError, match=next(iter(arguments))):
        LogisticRegression(**{"in_features": 3} | arguments)


def test_the_library_loads_nothing_heavy_but_torch():
    code = "from lr_torch import *; import sys; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "torch" in loaded
    assert not {"torchvision", "matplotlib", "tensorboard", "sklearn", "scipy", "polars", "pandas"} & set(
        loaded
    )


@pytest.mark.parametrize("dtype", [torch.float64, torch.float16, torch.bfloat16, torch.uint8, torch.bool])
def test_predict_takes_what_fit_takes(dtype):
    x, model = torch.tensor([[0], [0], [1], [1]]).to(dtype), LogisticRegression(1)
    fit(model, x, [0, 0, 1, 1])
    assert model.predict(x).tolist() == model.predict(x.double().numpy()).tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(("classes", "outputs"), [(2, 1), (3, 3)])
def test_it_stands_in_for_nn_linear(classes, outputs):
    model = LogisticRegression(4, classes)
    assert model.weight is model.linear.weight and model.bias is model.linear.bias
    assert model.out_features == outputs and list(model.state_dict()) == ["linear.weight", "linear.bias"]
    before = model.weight.clone()
    model.reset_parameters()
    assert not torch.equal(model.weight, before)
