"""Stochastic gradient descent: predict, measure the error, update.

solvers/stochastic/ surrounds this loop with shuffling, epochs and a learning rate.
"""

from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor

from lr_torch.model import LogisticRegression
from lr_torch.objective import Block, Objective

type Tensors = Sequence[Tensor]


def trainable(model: LogisticRegression) -> list[Tensor]:
    return [parameter for parameter in model.parameters() if parameter.requires_grad]


def gradients(model: LogisticRegression, parameters: Tensors, objective: Objective, block: Block) -> Tensors:
    """A block's loss, and autograd's gradient of its share of J. `check_gradients` tests this function."""
    logits = model.logits(block.x)  # predict
    loss = objective.loss(logits, block)  # measure the error
    cost = objective.with_ridge(loss, model.weight, block.part)
    return loss.detach(), *torch.autograd.grad(cost, parameters, materialize_grads=True)


def descend(
    model: LogisticRegression,
    objective: Objective,
    batches: Iterable[Iterable[Block]],
    rates: Tensors,
    momentum: float,
    velocities: Tensors,
    add_up: Callable[[Iterable[Tensors]], Tensors],
) -> Tensor:
    """Take one step for each batch, in place, and return the batches' losses.

    Each trainable parameter has a learning rate and a velocity. A batch is one block, unless it is huge or
    spread over processes: `add_up` then sums the blocks' gradients.
    """
    parameters, losses = trainable(model), []
    for batch in batches:
        loss, *grads = add_up(gradients(model, parameters, objective, block) for block in batch)
        with torch.no_grad():
            for parameter, grad, rate, velocity in zip(parameters, grads, rates, velocities, strict=True):
                if momentum:
                    grad = velocity.mul_(momentum).add_(grad)
                parameter.addcmul_(rate, grad, value=-1)  # update: parameter -= rate * grad
                if objective.l1 and parameter is model.weight:
                    objective.shrink_(parameter, rate / (1 - momentum))
        losses.append(loss)
    return torch.stack(losses)
