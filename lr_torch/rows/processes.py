"""Sums and lists over the processes of a group. With no group there is one process, and no traffic."""

import torch
import torch.distributed as dist
from torch import Tensor
lazy from torch.distributed import ProcessGroup

type Group = "ProcessGroup | None"


def rank(group: Group) -> int:
    return 0 if group is None else dist.get_rank(group)


def own_seed(seed: int, group: Group) -> int:
    """A seed that no other process of the group has."""
    return seed if group is None else seed * dist.get_world_size(group) + rank(group)


def add_up(tensor: Tensor, group: Group) -> Tensor:
    """The sum of every process's tensor."""
    if group is None:
        return tensor
    total = _for_sending(tensor, group).clone()
    dist.all_reduce(total, group=group)
    return total.to(tensor.device)


def from_each(tensor: Tensor, group: Group) -> list[Tensor]:
    """Every process's tensor, in the order of their ranks. They may differ in length."""
    if group is None:
        return [tensor]
    lengths = torch.zeros(dist.get_world_size(group), dtype=torch.int64)
    lengths[rank(group)] = len(tensor)
    lengths = add_up(lengths, group)
    padded = _for_sending(tensor.new_zeros(max(int(lengths.max()), 1), *tensor.shape[1:]), group)
    padded[: len(tensor)] = tensor
    parts = [torch.empty_like(padded) for _ in lengths]
    dist.all_gather(parts, padded, group=group)
    return [part[:length].to(tensor.device) for part, length in zip(parts, lengths.tolist(), strict=True)]


def _for_sending(tensor: Tensor, group: Group) -> Tensor:
    on_gpu_only = dist.get_backend(group) == "nccl"
    return (tensor.cuda() if on_gpu_only else tensor).contiguous()
