"""A convolution over three tokens and its max-pooling, for packed sentences.

Words and distances repeat, so each is multiplied by the filters once for each position in a window.
A window's features are then a sum of rows of that table of products.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

ROW_CHUNK_SIZE = 1024  # the features of this many rows fit in a CPU's cache


def convolve_and_pool(
    vectors: Tensor,
    vector_indices: Tensor,
    sentence_ids: Tensor,
    weight: Tensor,
    segment_ids: Tensor,
    segment_count: int,
) -> Tensor:
    """Return each filter's maximum [segment_count, filters] over a segment's windows, or −∞.

    Token i is the sum of `vectors[vector_indices[i]]`. `weight` is [filters, 3 × vector size].
    """
    position_weights = weight.unflatten(1, (3, -1)).transpose(0, 1).flatten(0, 1)
    padded_vectors, padding_index = F.pad(vectors, (0, 0, 0, 1)), len(vectors)
    table = _multiply_matrices(padded_vectors, position_weights.T).view(-1, len(weight))
    left, right = (
        torch.where(
            (sentence_ids.roll(shift) == sentence_ids)[:, None],
            vector_indices.roll(shift, 0),
            padding_index,
        )
        for shift in (1, -1)
    )
    left[:1] = right[-1:] = padding_index  # `roll` wraps around
    windows = torch.cat([3 * left, 3 * vector_indices + 1, 3 * right + 2], dim=1)
    if table.is_cpu and torch.is_grad_enabled():
        return _SparseMaxPool.apply(table, windows, segment_ids, segment_count)
    chunk_size = ROW_CHUNK_SIZE if table.is_cpu else len(windows)
    return _pool_windows(table, windows, segment_ids, segment_count, chunk_size)[0]


def _multiply_matrices(vectors: Tensor, weight: Tensor) -> Tensor:
    """Multiply in chunks during CPU inference, where exceeding the cache would double the time."""
    if not vectors.is_cpu or torch.is_grad_enabled():
        return vectors @ weight
    products = vectors.new_empty(len(vectors), weight.shape[1])
    chunks = zip(vectors.split(ROW_CHUNK_SIZE), products.split(ROW_CHUNK_SIZE), strict=True)
    for vector_chunk, product_chunk in chunks:
        torch.mm(vector_chunk, weight, out=product_chunk)
    return products


def _pool_windows(
    table: Tensor, windows: Tensor, segment_ids: Tensor, segment_count: int, chunk_size: int
) -> tuple[Tensor, Tensor]:
    """Return the maxima of all segments, and the features of the last chunk of `windows`."""
    maxima = table.new_full((segment_count, table.shape[1]), -torch.inf)
    chunks = zip(windows.split(chunk_size), segment_ids.split(chunk_size), strict=True)
    for window_chunk, id_chunk in chunks:
        features = F.embedding_bag(window_chunk, table, mode="sum")
        maxima.scatter_reduce_(0, id_chunk[:, None].expand_as(features), features, "amax")
    return maxima, features


class _SparseMaxPool(torch.autograd.Function):
    """Few windows attain a filter's maximum, so the backward pass visits only those. Tied windows
    each receive the full gradient."""

    @staticmethod
    def forward(
        ctx: Any, table: Tensor, windows: Tensor, segment_ids: Tensor, segment_count: int
    ) -> Tensor:
        maxima, features = _pool_windows(
            table.detach(), windows, segment_ids, segment_count, len(windows)
        )
        ctx.save_for_backward(table, windows, segment_ids, features, maxima)
        return maxima

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        table, windows, segment_ids, features, maxima = ctx.saved_tensors
        filter_count = table.shape[1]
        window_maxima = maxima.masked_fill(grad_output == 0, torch.nan).index_select(0, segment_ids)
        argmax_indices = np.flatnonzero(window_maxima.eq_(features).bool().numpy())
        window_ids, filter_ids = map(torch.from_numpy, np.divmod(argmax_indices, filter_count))
        output_indices = segment_ids.index_select(0, window_ids) * filter_count + filter_ids
        gradients = grad_output.flatten().index_select(0, output_indices)
        grad_table = table.new_zeros(table.numel())
        for row_starts in (windows * filter_count).T.contiguous():
            table_indices = row_starts.index_select(0, window_ids).add_(filter_ids)
            grad_table.scatter_add_(0, table_indices, gradients)
        return grad_table.view_as(table), None, None, None
