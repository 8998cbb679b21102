"""What surrounds the SGD step: epochs, the rate's decay, early stopping, and noticing divergence."""

import math
from typing import NoReturn

import torch
from torch import Tensor

from lr_torch.errors import FitError, InputError
from lr_torch.objective import Penalty, evaluate, zero_weights_loss
from lr_torch.rows.labelled import Rows
from lr_torch.rows.splits import held_out
from lr_torch.solvers.options import FitOptions
from lr_torch.solvers.progress import Outcome, Progress, Solve, State
from lr_torch.solvers.stochastic import cuda_graphs
from lr_torch.solvers.stochastic.batches import Batches
from lr_torch.solvers.stochastic.learning_rate import safe_learning_rate
from lr_torch.solvers.stochastic.sgd import descent

# An objective this many times that of both the start and zero weights is divergence, not SGD's noise.
_CLEARLY_ABOVE = 1.25


def solve(
    rows: Rows,
    weight: Tensor,
    bias: Tensor | None,
    penalty: Penalty,
    options: FitOptions,
    seed: int,
    resume: State | None = None,
) -> Solve:
    """Run SGD from `weight` (k, d) and `bias` (k,), which are left as they are."""
    rows, validation = _split(rows, options, seed)
    dtype = torch.promote_types(weight.dtype, torch.float32)
    batches = Batches(rows, rows.count if options.batch_size == "full" else options.batch_size, seed, dtype)
    first = [tensor.to(dtype) for tensor in (weight.squeeze(0), bias) if tensor is not None]

    # The whole state of the run: these tensors, and a few numbers.
    names = [f"{kind}.{index}" for kind in ("value", "velocity", "best") for index in range(len(first))]
    tensors = [tensor.clone() for tensor in (*first, *map(torch.zeros_like, first), *first)]
    parameters, velocities, best = (tensors[i : i + len(first)] for i in range(0, len(tensors), len(first)))
    if resume is None:
        start = evaluate(rows, *_pair(first), penalty)
        if not math.isfinite(start):
            rows.require_finite()
        lr = options.lr or safe_learning_rate(batches, penalty.l2, options.momentum, bias is not None)
        ceiling = _CLEARLY_ABOVE * max(zero_weights_loss(rows), start)
        epoch, best_epoch, best_loss = 0, 0, math.inf
    else:
        for name, tensor in zip(names, tensors, strict=True):
            tensor.copy_(resume[name])
        lr, ceiling, best_loss = resume["numbers"].tolist()
        epoch, best_epoch = resume["epochs"].tolist()

    def progress(objective: float, losses: Tensor | None = None, held_loss: float | None = None) -> Progress:
        state = {name: tensor.detach().clone() for name, tensor in zip(names, tensors, strict=True)}
        now, now_bias = _pair([state[name] for name in names[: len(first)]])
        state["numbers"] = torch.tensor([lr, ceiling, best_loss], dtype=torch.float64)
        state["epochs"] = torch.tensor([epoch, best_epoch])
        good = state if objective <= ceiling else None  # keep the last good checkpoint
        return Progress(
            epoch, objective, lambda: (now.view_as(weight), now_bias), penalty.l2, lr, losses, held_loss, good
        )

    if resume is None:
        yield progress(start)
    rate = torch.zeros((), dtype=dtype, device=rows.device)  # a tensor, so a captured graph sees it decay
    current, current_bias = _pair([parameter.requires_grad_() for parameter in parameters])
    run = descent(current, current_bias, velocities, rate, options.momentum, penalty, batches)
    if cuda_graphs.can_replay(rows):
        run = cuda_graphs.replayed(run, rows.device)

    while epoch < options.epochs and epoch - best_epoch < (options.patience or math.inf):
        rate.fill_(lr * options.lr_decay**epoch)
        losses = torch.cat([run(stretch) for stretch in batches.epoch(epoch)]).cpu()
        epoch += 1
        objective = float(penalty.add_both(losses.sum() * batches.size / rows.count, current.detach().cpu()))
        if not math.isfinite(objective):
            _diverged(rows, lr, objective)
        held_loss = None if validation is None else evaluate(validation, current, current_bias)
        if held_loss is None or held_loss < best_loss:
            best_epoch, best_loss = epoch, best_loss if held_loss is None else held_loss
            for kept, parameter in zip(best, parameters, strict=True):
                kept.copy_(parameter.detach())
        yield progress(objective, batches.mean_losses(losses), held_loss)

    final, final_bias = _pair([tensor.to(weight.dtype).to(dtype) for tensor in best])
    objective = evaluate(rows, final, final_bias, penalty)
    if not objective <= ceiling:
        _diverged(rows, lr, objective)
    message = f"Ran {epoch} epochs."
    if validation is not None:
        message += f" Kept epoch {best_epoch}, which had the lowest validation loss."
    return Outcome(final.view_as(weight), final_bias, objective, None, message, lr)


def _pair(parameters: list[Tensor]) -> tuple[Tensor, Tensor | None]:
    return parameters[0], parameters[1] if len(parameters) > 1 else None


def _split(rows: Rows, options: FitOptions, seed: int) -> tuple[Rows, Rows | None]:
    """The rows to descend on, and those that early stopping watches."""
    if options.patience is None:
        return rows, None
    held = held_out(rows.present_labels(), options.validation_fraction, seed, rows.group)
    validation = rows.where(held)
    if not validation.count:
        raise InputError(f"fit.validation_fraction leaves none of the {rows.count} rows for fit.patience.")
    return rows.where(~held), validation


def _diverged(rows: Rows, lr: float, objective: float) -> NoReturn:
    rows.require_finite()
    raise FitError(
        f"SGD diverged: the objective reached {objective:.4g}, against {zero_weights_loss(rows):.4g} at zero "
        f"weights. Lower fit.lr from {lr:g}, or leave it out to get a safe one."
    )
