"""Epochs of SGD: the rate's decay, early stopping, checkpoints, and noticing divergence."""

import math
from dataclasses import replace
from typing import NoReturn

import torch
from torch import Tensor

from lr_torch import sgd
from lr_torch.errors import FitError, InputError
from lr_torch.model import LogisticRegression
from lr_torch.objective import Objective
from lr_torch.rows.features import dense
from lr_torch.rows.labelled import Rows
from lr_torch.rows.splits import held_weight
from lr_torch.solvers import head
from lr_torch.solvers.options import FitOptions
from lr_torch.solvers.progress import Progress, Solution, State, Steps, Stop, joined
from lr_torch.solvers.stochastic import cuda_graphs
from lr_torch.solvers.stochastic.batches import Batches, BatchGroup
from lr_torch.solvers.stochastic.learning_rate import safe_learning_rate

# An objective this many times that of both the start and zero weights is divergence, not SGD's noise.
_CLEARLY_ABOVE = 1.25


def solve(
    model: LogisticRegression,
    rows: Rows,
    objective: Objective,
    options: FitOptions,
    seed: int,
    resume: State | None = None,
) -> Steps[tuple[Solution, float | None]]:
    """Train the model in place. Also returns the learning rate, unless each column had its own."""
    if objective.l1 and not head.has_own_weights(model):
        raise InputError("fit.l1 cannot set to zero weights that are computed from other parameters.")
    rows, validation = _split(rows, options, seed)
    dtype = torch.promote_types(model.weight.dtype, torch.float32)
    batches = Batches(rows, rows.count if options.batch_size == "full" else options.batch_size, seed, dtype)
    # Half precision would swallow small steps, and autograd refuses what was made in inference mode.
    is_ready = (model.weight.device, model.weight.dtype) == (rows.device, dtype)
    copy = model if is_ready and not model.weight.is_inference() else head.copied(model, rows.device, dtype)
    few = rows.features(slice(8), dtype)
    head.require_sparse_support(copy, few)
    trainee = head.as_called(copy, dense(few))
    parameters = sgd.trainable(trainee)

    def cost() -> float:
        return objective.value(rows.mean_loss(trainee.logits, dtype), trainee.weight.detach().cpu().double())

    lr, by_column = options.lr, None
    if lr is None:
        lr, by_column = safe_learning_rate(batches, objective.l2, options.momentum, copy, trainee.logits)
    # Random weights on a large column give logits that its small rate would take for ever to undo.
    can_restart = resume is None and head.has_own_weights(copy) and copy.weight.requires_grad
    if can_restart and by_column is not None and cost() > _CLEARLY_ABOVE * math.log(rows.num_classes):
        copy.weight.detach().zero_()

    # The whole state of the run: these tensors, and a few numbers.
    values = [parameter.detach() for parameter in parameters]
    velocities, best = [torch.zeros_like(value) for value in values], [value.clone() for value in values]
    kinds = {"value": values, "velocity": velocities, "best": best}
    tensors = {f"{kind}.{i}": tensor for kind, some in kinds.items() for i, tensor in enumerate(some)}
    if resume is None:
        if not math.isfinite(start := cost()):
            rows.require_finite()
        ceiling = _CLEARLY_ABOVE * max(math.log(rows.num_classes), start)
        epoch, best_epoch, best_loss = 0, 0, math.inf
    else:
        for name, tensor in tensors.items():
            tensor.copy_(resume[name])
        _, ceiling, best_loss = resume["numbers"].tolist()
        epoch, best_epoch = resume["epochs"].tolist()

    shown_lr = lr if by_column is None else None
    one = torch.ones((), dtype=dtype, device=rows.device)
    scales = [
        one if by_column is None or value.shape != model.weight.shape else by_column for value in values
    ]
    rates = [scale.clone() for scale in scales]  # tensors, so that a captured graph sees them decay

    def publish() -> None:
        for own, trained in zip(sgd.trainable(model), values, strict=True) if copy is not model else ():
            head.assign(own, trained)

    def progress(value: float, losses: Tensor | None = None, held_loss: float | None = None) -> Progress:
        publish()
        state = {name: tensor.clone() for name, tensor in tensors.items()}
        state["numbers"] = torch.tensor([lr, ceiling, best_loss], dtype=torch.float64)
        state["epochs"] = torch.tensor([epoch, best_epoch])
        now = copy.weight.detach().clone(), None if copy.bias is None else copy.bias.detach().clone()
        good = state if value <= ceiling else None  # keep the last good checkpoint
        return Progress(epoch, value, lambda: now, objective.l2, shown_lr, losses, held_loss, good)

    def run(group: BatchGroup) -> Tensor:
        momentum = options.momentum
        return sgd.descend(trainee, objective, batches.of(group), rates, momentum, velocities, rows.add_up)

    if resume is None:
        yield progress(start)
    # A graph replays kernels, and would skip whatever Python a hook or a subclass runs.
    can_replay = cuda_graphs.can_replay(rows) and head.is_stock(model)
    step = cuda_graphs.replayed(run, rows.device) if can_replay else run
    while epoch < options.epochs and epoch - best_epoch < (options.patience or math.inf):
        for rate, scale in zip(rates, scales, strict=True):
            torch.mul(scale, lr * options.lr_decay**epoch, out=rate)
        losses = torch.cat([step(group) for group in batches.epoch(epoch)]).cpu()
        epoch += 1
        value = objective.value(losses.sum() * batches.size / rows.count, trainee.weight.detach().cpu())
        if not math.isfinite(value):
            _diverged(rows, lr, value)
        held_loss = None if validation is None else float(validation.mean_loss(trainee.logits, dtype))
        if held_loss is None or held_loss < best_loss:
            best_epoch, best_loss = epoch, best_loss if held_loss is None else held_loss
            for kept, now in zip(best, values, strict=True):
                kept.copy_(now)
        yield progress(value, batches.mean_losses(losses), held_loss)

    for now, kept in zip(values, best, strict=True):
        now.copy_(kept.to(model.weight.dtype))
    publish()
    if not (value := cost()) <= ceiling:
        _diverged(rows, lr, value)
    stop = Stop.EPOCHS if epoch == options.epochs else Stop.PATIENCE
    solution = Solution(joined(model.weight, model.bias).detach(), value, epoch, stop)
    if validation is not None:
        kept_epoch = f"Kept epoch {best_epoch}, which had the lowest validation loss."
        solution = replace(solution, details=f"{solution.message} {kept_epoch}")
    return solution, shown_lr


def _split(rows: Rows, options: FitOptions, seed: int) -> tuple[Rows, Rows | None]:
    """The rows to descend on, and those that early stopping watches."""
    if options.patience is None:
        return rows, None
    held = held_weight(rows.present_labels(), rows.weight, options.validation_fraction, seed, rows.group)
    training, validation = rows.split(held)
    if not validation.count:
        raise InputError(f"fit.validation_fraction leaves none of the {rows.count} rows for fit.patience.")
    return training, validation


def _diverged(rows: Rows, lr: float, value: float) -> NoReturn:
    rows.require_finite()
    raise FitError(
        f"SGD diverged: the objective reached {value:.4g}, against {math.log(rows.num_classes):.4g} at zero "
        f"weights. Lower fit.lr from {lr:g}, or leave it out to get a safe one."
    )
