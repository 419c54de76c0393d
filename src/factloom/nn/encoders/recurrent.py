"""ER-HG's sentence encoder."""

import torch
from torch import Tensor

from factloom.nn.encoders.base import ENCODERS, EncoderOutput
from factloom.nn.encoders.gru import BiGRU
from factloom.nn.encoders.word_level import POSITION_SIZE, PositionEmbedding, WordLevelEncoder
from factloom.nn.pooling import AttentionPool
from factloom.nn.tokenized_bags import TokenBatch


@ENCODERS.register("bigru")
class RecurrentEncoder(WordLevelEncoder):
    """A BiGRU and word attention (ER-HG's eqs. 18–27)."""

    def __init__(self, word_vectors: Tensor, hidden_size: int):
        super().__init__(word_vectors)
        self.positions, self.output_size = PositionEmbedding(), hidden_size
        self.gru = BiGRU(word_vectors.shape[1] + 2 * POSITION_SIZE, hidden_size)
        self.attention = AttentionPool(hidden_size)

    def forward(self, tokens: TokenBatch) -> EncoderOutput:
        embeddings = self.words(tokens.id_tensor), self.positions(tokens.position_ids)
        states = self.gru(torch.cat(embeddings, dim=1), tokens.lengths)
        return EncoderOutput(self.attention(states, tokens.token_row_ids, len(tokens)))
