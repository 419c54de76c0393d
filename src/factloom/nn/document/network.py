"""The document network: a BiLSTM reads each window once, and a head scores its mention pairs."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from factloom.config.schema import DocumentConfig
from factloom.nn.document.batches import (
    PAIR_FEATURE_SIZES,
    TOKEN_FEATURE_SIZES,
    TYPE_BUCKETS,
    WindowBatch,
)
from factloom.nn.pooling import segment_logsumexp, segment_mean

TRAINED_WORDS = 6000  # the most frequent ones, which get a trained vector beside the fixed one
EMBEDDING_SIZE = 32  # of those vectors, and of types
GRID_CHANNELS = 16
DROPOUT = 0.1


class DocumentOutput(NamedTuple):
    logits: Tensor  # [entity pairs, relations]
    mention_logits: Tensor  # [mention pairs, relations], before pooling and the grid's correction
    role_logits: Tensor  # [entities, 2, relations]: whether each could be a head, and a tail


class DocumentNetwork(nn.Module):
    word_vectors: Tensor

    def __init__(self, word_vectors: Tensor, relation_count: int, config: DocumentConfig):
        super().__init__()
        size = config.width
        self.register_buffer("word_vectors", word_vectors)
        self.word_embedding = nn.Embedding(TRAINED_WORDS, EMBEDDING_SIZE)
        self.type_embedding = nn.EmbeddingBag(TYPE_BUCKETS, EMBEDDING_SIZE, mode="mean")
        self.feature_embedding = nn.EmbeddingBag(int(TOKEN_FEATURE_SIZES.sum()), size, mode="sum")
        self.input_projection = nn.Linear(word_vectors.shape[1] + 2 * EMBEDDING_SIZE, size)
        self.layers = nn.ModuleList(BiLSTM(size) for _ in range(config.layers))
        self.norms = nn.ModuleList(nn.LayerNorm(size) for _ in range(config.layers + 1))
        self.mention_projection = nn.Linear(3 * size, size)
        self.role_output = nn.Linear(size, 2 * relation_count)
        self.argument_projection = nn.Sequential(
            nn.LayerNorm(3 * size), nn.Linear(3 * size, 4 * size)
        )
        self.between_projection = nn.Linear(size, size)
        self.pair_embedding = nn.EmbeddingBag(int(PAIR_FEATURE_SIZES.sum()), size, mode="sum")
        self.pair_layer = nn.Linear(size, size)
        self.output = nn.Linear(size, relation_count)
        self.grid = PairGrid(size, relation_count)
        for module in self.children():
            if isinstance(module, nn.Embedding | nn.EmbeddingBag):
                nn.init.normal_(module.weight, std=0.2)
        nn.init.zeros_(self.type_embedding.weight)  # so a type that training never met adds nothing
        nn.init.constant_(self.output.bias, -5)
        nn.init.constant_(self.role_output.bias, -2)

    @property
    def device(self) -> torch.device:
        return self.word_vectors.device

    def forward(self, batch: WindowBatch) -> DocumentOutput:
        states = self._encode_tokens(batch)
        flat_states, entity_count = states.flatten(0, 1), len(batch.type_offsets)
        span_means = F.embedding_bag(batch.mention_tokens, flat_states, batch.mention_offsets)
        boundaries = flat_states.index_select(0, batch.mention_bounds.flatten()).view(
            len(span_means), -1
        )
        mentions = F.gelu(self.mention_projection(torch.cat([boundaries, span_means], 1)))
        entities = segment_mean(mentions, batch.mention_entities, entity_count)
        pooled_entities = entities.index_select(0, batch.mention_entities)
        arguments = self.argument_projection(torch.cat([mentions, span_means, pooled_entities], 1))

        hidden = self._encode_pairs(states, arguments, batch)
        mention_logits, pair_count = self.output(hidden), len(batch.grid_cells)
        logits = segment_logsumexp(mention_logits, batch.entity_pair_ids, pair_count)
        pair_states = segment_mean(hidden, batch.entity_pair_ids, pair_count)
        role_logits = self.role_output(entities).unflatten(1, (2, -1))
        return DocumentOutput(
            logits + self.grid(pair_states, logits, batch), mention_logits, role_logits
        )

    def _encode_tokens(self, batch: WindowBatch) -> Tensor:
        """Return the states [B, L, width]."""
        types = F.pad(self.type_embedding(batch.types, batch.type_offsets), (0, 0, 1, 0))
        inputs = (
            F.embedding(batch.words, self.word_vectors).float(),
            self.word_embedding(batch.words * (batch.words < TRAINED_WORDS)),
            F.embedding(batch.token_entities, types),
        )
        states = self.input_projection(torch.cat(inputs, 2))
        states = self.norms[0](
            states + self.feature_embedding(batch.token_features).view_as(states)
        )
        for index, layer in enumerate(self.layers, 1):
            # One dropout mask for a whole window is far cheaper than one for each token.
            mask = F.dropout(torch.ones_like(states[:, :1]), DROPOUT, self.training)
            states = self.norms[index](states + 2 * layer(states * mask, batch.reversed_tokens))
        return states

    def _encode_pairs(self, states: Tensor, arguments: Tensor, batch: WindowBatch) -> Tensor:
        """Return [mention pairs, width], from both mentions and the mean of the tokens between."""
        heads, tails = batch.mention_pairs.T
        as_head, as_tail = arguments.chunk(2, 1)
        head_terms, head_factors = as_head.index_select(0, heads).chunk(2, 1)
        tail_terms, tail_factors = as_tail.index_select(0, tails).chunk(2, 1)
        totals = self.between_projection(states).relu().cumsum(1).flatten(0, 1)
        starts = batch.mention_bounds[torch.minimum(heads, tails), 1]
        ends = batch.mention_bounds[torch.maximum(heads, tails), 0] - 1
        between = totals.index_select(0, ends) - totals.index_select(0, starts)
        hidden = torch.addcmul(head_terms + tail_terms, head_factors, tail_factors)
        hidden += between / (ends - starts).clamp(min=1)[:, None]
        hidden = (hidden + self.pair_embedding(batch.pair_features)).relu()
        return hidden + self.pair_layer(hidden).relu()


class BiLSTM(nn.Module):
    """One layer whose output ignores padding. On a CPU this is faster than a packed sequence."""

    def __init__(self, size: int):
        super().__init__()
        self.directions = nn.ModuleList(
            nn.LSTM(size, size // 2, batch_first=True) for _ in range(2)
        )

    def forward(self, states: Tensor, reversed_tokens: Tensor) -> Tensor:
        def reverse_tokens(values: Tensor) -> Tensor:
            return values.flatten(0, 1).index_select(0, reversed_tokens).view(values.shape)

        backward_states = reverse_tokens(self.directions[1](reverse_tokens(states))[0])
        return torch.cat([self.directions[0](states)[0], backward_states], 2)


class PairGrid(nn.Module):
    """Corrects an entity pair's logits from the window's other pairs: the two-hop paths between
    its entities, its reverse, and the strongest other pairs of its head and of its tail."""

    def __init__(self, size: int, relation_count: int):
        super().__init__()
        self.state_gates = nn.Linear(size, 3 * GRID_CHANNELS)
        self.probability_gates = nn.Linear(relation_count, 3 * GRID_CHANNELS)
        self.grid_projection = nn.Linear(6 * GRID_CHANNELS, size)
        self.state_projection = nn.Linear(size, size)
        self.output = nn.Linear(size, relation_count)
        nn.init.constant_(self.state_gates.bias, -2)
        nn.init.zeros_(self.output.weight)

    def forward(self, states: Tensor, logits: Tensor, batch: WindowBatch) -> Tensor:
        gates = (self.state_gates(states) + 4 * self.probability_gates(logits.sigmoid())).sigmoid()
        shape = len(batch.words), batch.grid_size, batch.grid_size, gates.shape[1]
        grid = gates.new_zeros(shape).flatten(0, 2).index_copy(0, batch.grid_cells, gates)
        first_hops, second_hops, edges = grid.view(shape).permute(0, 3, 1, 2).chunk(3, 1)
        paths = (first_hops @ second_hops).log1p()
        maxima = (edges.amax(axis, keepdim=True).expand_as(edges) for axis in (2, 3))
        maps = torch.cat([paths, paths.mT, edges, edges.mT, *maxima], 1)
        features = maps.permute(0, 2, 3, 1).flatten(0, 2).index_select(0, batch.grid_cells)
        hidden = 3 * self.grid_projection(features) + self.state_projection(states)
        return self.output(hidden.relu())
