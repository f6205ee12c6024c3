"""The product of a batch of rows that are nearly all zeros and a dense matrix."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

LEAST_RADIX_SORT = 32768  # torch gives fewer keys to a merge sort, which is several times slower


class SparseRows(NamedTuple):
    """Both are (batch, entries). Values at the same index add up, and all other places are 0."""

    indexes: Tensor  # int32
    values: Tensor


def _weighted_sums(table: Tensor, index: Tensor, weight: Tensor, starts: Tensor) -> Tensor:
    """For each stretch of `index` from one of `starts` to the next, the weighted sum of those rows of the table."""
    return torch.ops.aten._embedding_bag_forward_only(table, index, starts, per_sample_weights=weight)[0]


class SparseProduct(torch.autograd.Function):
    """`rows @ matrix`, with a gradient for the matrix alone."""

    @staticmethod
    def forward(index: Tensor, value: Tensor, matrix: Tensor) -> Tensor:
        batch, entries = index.shape
        starts = torch.arange(batch, dtype=torch.int32, device=index.device) * entries
        return _weighted_sums(matrix, index.flatten(), value.flatten(), starts)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, Tensor, Tensor], output: Tensor) -> None:
        index, value, matrix = inputs
        ctx.width = len(matrix)
        ctx.save_for_backward(index, value)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, None, Tensor]:
        """`rows.T @ gradient` is the same kind of sum, over the entries sorted by index. It needs no atomic adds."""
        index, value = ctx.saved_tensors
        with torch.no_grad():
            key_type = torch.int16 if ctx.width < 2**15 else torch.int32  # a radix sort takes a pass for each byte
            count = index.numel()
            padding = torch.sym_max(LEAST_RADIX_SORT - count, 0)
            keys = functional.pad(index.flatten().to(key_type), (0, padding), value=ctx.width)
            ordered, order = keys.sort(stable=True)
            order = order[:count]
            places = torch.arange(ctx.width, dtype=key_type, device=index.device)
            starts = torch.searchsorted(ordered, places, out_int32=True)
            row = (order // index.shape[1]).int()
            return None, None, _weighted_sums(gradient.contiguous(), row, value.flatten()[order], starts)
