"""A graph convolution over pruned dependency trees (Zhang, Qi and Manning 2018)."""

import torch
from torch import Tensor, nn

from factloom.execution.device import copy_to_device
from factloom.nn.encoders.base import ENCODERS, EncoderOutput
from factloom.nn.encoders.word_level import WordLevelEncoder
from factloom.nn.pooling import segment_max
from factloom.nn.tokenized_bags import MAX_DISTANCE, TokenBatch
from factloom.text.parser import TAG_COUNT, DependencyTokenizer

TAG_SIZE = 30
POOLING_PENALTY = 0.003


@ENCODERS.register("gcn")
class GraphConvolutionalEncoder(WordLevelEncoder):
    """Its input has only the tokens that pruning keeps, since the others cannot affect it."""

    tokenizer_class = DependencyTokenizer

    def __init__(self, word_vectors: Tensor, hidden_size: int):
        super().__init__(word_vectors)
        self.output_size = hidden_size
        self.tags, self.entity_types = (nn.Embedding(TAG_COUNT, TAG_SIZE) for _ in range(2))
        for embedding in (self.tags, self.entity_types):
            nn.init.normal_(embedding.weight, std=0.5)
        input_sizes = word_vectors.shape[1] + 2 * TAG_SIZE, hidden_size
        self.layers = nn.ModuleList(nn.Linear(size, hidden_size) for size in input_sizes)
        self.output = nn.Sequential(
            nn.Linear(3 * hidden_size, hidden_size),
            nn.ReLU(),
            nn.Linear(hidden_size, hidden_size),
            nn.ReLU(),
        )

    def forward(self, tokens: TokenBatch) -> EncoderOutput:
        assert tokens.syntax is not None
        tags, entity_types, parents = copy_to_device(tokens.syntax, tokens.device).T
        embeddings = self.words(tokens.id_tensor), self.tags(tags), self.entity_types(entity_types)
        states = torch.cat(embeddings, dim=1)
        has_parent = (parents != torch.arange(len(states), device=states.device)).float()[:, None]
        degrees = (1 + has_parent).index_add_(0, parents, has_parent)
        for layer in self.layers:
            neighbor_sums = torch.addcmul(states, states.index_select(0, parents), has_parent)
            neighbor_sums.index_add_(0, parents, states * has_parent)
            states = layer(neighbor_sums / degrees).relu()
        row_ids, row_count = tokens.token_row_ids, len(tokens)
        # Tokens outside a mention go to an extra segment, which is discarded.
        mention_ids = row_ids.where((tokens.position_ids == MAX_DISTANCE).T, row_count)
        sentences, heads, tails = (
            segment_max(states, ids, row_count + 1)[:-1] for ids in (row_ids, *mention_ids)
        )
        penalty = POOLING_PENALTY * sentences.square().sum(1).mean()
        return EncoderOutput(self.output(torch.cat([sentences, heads, tails], dim=1)), penalty)
