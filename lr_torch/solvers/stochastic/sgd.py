"""Mini-batch stochastic gradient descent, on autograd's gradients."""

from collections.abc import Callable

import torch
from torch import Tensor

from lr_torch.objective import Penalty, weighted_loss
from lr_torch.rows.labelled import Block
from lr_torch.rows.products import linear
from lr_torch.solvers.stochastic.batches import Batch, Batches, Stretch


def descent(
    weight: Tensor,
    bias: Tensor | None,
    velocities: list[Tensor],
    lr: Tensor,
    momentum: float,
    penalty: Penalty,
    batches: Batches,
) -> Callable[[Stretch], Tensor]:
    """A function that takes one step for each batch, in place, and returns the batches' losses."""
    parameters = (weight,) if bias is None else (weight, bias)
    values = [parameter.detach() for parameter in parameters]  # the same memory, out of autograd's sight

    def gradients_of(block: Block) -> tuple[Tensor, ...]:
        logits = linear(block.x, weight, bias)  # predict
        loss = weighted_loss(logits, block)  # measure the error
        objective = penalty.add_l2(loss, weight, part=block.y.numel() / batches.size)
        return loss.detach(), *torch.autograd.grad(objective, parameters)

    def step(batch: Batch) -> Tensor:
        # A batch is one block, unless it is very large or spread over processes.
        loss, *gradients = batches.rows.add_up(map(gradients_of, batches.blocks(batch)))
        for value, gradient, velocity in zip(values, gradients, velocities, strict=True):
            if momentum:
                gradient = velocity.mul_(momentum).add_(gradient)
            value.addcmul_(gradient, lr, value=-1)  # update: value -= lr * gradient
        if penalty.l1:  # |w| has no gradient at 0, so move each weight towards 0 and stop it there
            pull = lr * (penalty.l1 / (1 - momentum))
            values[0].sub_(values[0].clamp(-pull, pull))
        return loss

    return lambda stretch: torch.stack([step(batch) for batch in stretch.batches()])
