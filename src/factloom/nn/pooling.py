"""Reductions over segments: the rows of a packed tensor that have the same segment id."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def deduplicate_indices(indices: Tensor) -> tuple[Tensor, Tensor]:
    """Return the table rows to process, and the position of each of `indices` among them.

    Only a CPU removes duplicates, since a GPU would have to synchronize to count the result.
    """
    if indices.is_cpu:
        return indices.unique(sorted=False, return_inverse=True)
    return indices, torch.arange(len(indices), device=indices.device)


def segment_sum(values: Tensor, segment_ids: Tensor, segment_count: int) -> Tensor:
    return values.new_zeros(segment_count, *values.shape[1:]).index_add_(0, segment_ids, values)


def segment_mean(values: Tensor, segment_ids: Tensor, segment_count: int) -> Tensor:
    """Return the mean of each segment of `values` [N, D]. No segment may be empty."""
    sizes = segment_sum(torch.ones_like(values[:, :1]), segment_ids, segment_count)
    return segment_sum(values, segment_ids, segment_count) / sizes


def segment_max(values: Tensor, segment_ids: Tensor, segment_count: int) -> Tensor:
    """Return the maximum of each segment, or 0 for an empty one."""
    index = segment_ids.view(-1, *[1] * (values.dim() - 1)).expand_as(values)
    zeros = values.new_zeros(segment_count, *values.shape[1:])
    return zeros.scatter_reduce(0, index, values, "amax", include_self=False)


def segment_logsumexp(values: Tensor, segment_ids: Tensor, segment_count: int) -> Tensor:
    maxima = segment_max(values.detach(), segment_ids, segment_count)
    shifted = values - maxima.index_select(0, segment_ids)
    return maxima + segment_sum(shifted.exp(), segment_ids, segment_count).log()


def segment_softmax(scores: Tensor, segment_ids: Tensor, segment_count: int) -> Tensor:
    weights = (scores - segment_max(scores.detach(), segment_ids, segment_count)[segment_ids]).exp()
    return weights / segment_sum(weights, segment_ids, segment_count).index_select(0, segment_ids)


def compute_weighted_sums(weights: Tensor, values: Tensor, offsets: Tensor) -> Tensor:
    """Return Σᵢ weights[i, q] · values[i] over each segment of `offsets`, as [Q, segments, D].

    `weights` is [N, Q] and `values` is [N, D]. No intermediate tensor is [N, Q, D].
    """
    (row_count, query_count), device = weights.shape, weights.device
    starts = offsets[:-1] + row_count * torch.arange(query_count, device=device)[:, None]
    rows = torch.arange(row_count, device=device).repeat(query_count)
    sums = F.embedding_bag(
        rows, values, starts.flatten(), mode="sum", per_sample_weights=weights.T.flatten()
    )
    return sums.view(query_count, -1, values.shape[1])


class AttentionPool(nn.Module):
    """Σ aᵢ xᵢ with a = softmax(qᵀ tanh(W xᵢ + b)) (ER-HG, eqs. 25–30). An empty segment is 0."""

    def __init__(self, hidden_size: int):
        super().__init__()
        self.key = nn.Linear(hidden_size, hidden_size)
        self.query = nn.Parameter(torch.randn(hidden_size) / hidden_size**0.5)

    def compute_weights(self, values: Tensor, segment_ids: Tensor, segment_count: int) -> Tensor:
        return segment_softmax(self.key(values).tanh_() @ self.query, segment_ids, segment_count)

    def forward(self, values: Tensor, segment_ids: Tensor, segment_count: int) -> Tensor:
        weights = self.compute_weights(values, segment_ids, segment_count)
        return segment_sum(values * weights[:, None], segment_ids, segment_count)
