"""CUDA graph replay. A small step spends its time launching kernels, and a graph launches all at once."""

from collections.abc import Callable

import torch
from torch import Tensor

from lr_torch.rows.labelled import Rows
from lr_torch.solvers.stochastic.batches import BatchGroup

type Run = Callable[[BatchGroup], Tensor]


def can_replay(rows: Rows) -> bool:
    """A graph holds fixed shapes on one GPU, so it cannot hold sparse, streamed or shared rows."""
    return isinstance(rows.x, Tensor) and rows.x.is_cuda and rows.group is None


def replayed(run: Run, device: torch.device) -> Run:
    """`run`, captured the first time that a group of each shape comes, and replayed from then on."""
    graphs: dict[tuple[int, ...], tuple[torch.cuda.CUDAGraph, BatchGroup, Tensor]] = {}
    side = torch.cuda.Stream(device)

    def capture(group: BatchGroup) -> Tensor:
        inputs = BatchGroup(
            group.positions.clone(), group.target.clone(), group.weight.clone(), group.lengths
        )
        # Capture needs a warm-up on its own stream. It runs no kernel itself, so the warm-up is the real run.
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            losses = run(inputs)
        torch.cuda.current_stream().wait_stream(side)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=side, capture_error_mode="thread_local"):
            graphs[group.lengths] = graph, inputs, run(inputs)
        return losses.clone()

    def replay(group: BatchGroup) -> Tensor:
        with torch.cuda.device(device):
            if group.lengths not in graphs:
                return capture(group)
            graph, inputs, losses = graphs[group.lengths]
            for fixed, new in zip(inputs[:-1], group[:-1], strict=True):
                fixed.copy_(new)
            graph.replay()
            return losses.clone()

    return replay
