"""The convolutional sentence encoders."""

import torch
from torch import Tensor, nn

from factloom.nn.encoders.base import ENCODERS, EncoderOutput
from factloom.nn.encoders.convolution import convolve_and_pool
from factloom.nn.encoders.word_level import POSITION_SIZE, PositionEmbedding, WordLevelEncoder
from factloom.nn.pooling import deduplicate_indices
from factloom.nn.tokenized_bags import MAX_DISTANCE, TokenBatch


@ENCODERS.register("cnn")
class ConvolutionalEncoder(WordLevelEncoder):
    """A window of three tokens, max-pooled over the sentence (Zeng et al. 2014)."""

    piece_count = 1

    def __init__(self, word_vectors: Tensor, filter_count: int):
        super().__init__(word_vectors)
        self.positions = PositionEmbedding()
        self.filters = nn.Linear(3 * (word_vectors.shape[1] + 2 * POSITION_SIZE), filter_count)
        self.output_size = self.piece_count * filter_count

    def forward(self, tokens: TokenBatch) -> EncoderOutput:
        word_ids, word_indices = deduplicate_indices(tokens.id_tensor)
        vectors = torch.block_diag(self.words(word_ids), self.positions.head, self.positions.tail)
        head_indices, tail_indices = (len(word_ids) + tokens.position_ids).T
        vector_indices = torch.stack(
            [word_indices, head_indices, tail_indices + len(self.positions.head)], dim=1
        )
        row_ids, segment_count = tokens.token_row_ids, len(tokens) * self.piece_count
        piece_ids = (tokens.position_ids > MAX_DISTANCE).sum(1) if self.piece_count > 1 else 0
        segment_ids = row_ids * self.piece_count + piece_ids
        maxima = convolve_and_pool(
            vectors, vector_indices, row_ids, self.filters.weight, segment_ids, segment_count
        )
        return EncoderOutput((maxima + self.filters.bias).relu().view(len(tokens), -1))


@ENCODERS.register("pcnn")
class PiecewiseConvolutionalEncoder(ConvolutionalEncoder):
    """Pools up to the first mention's end, up to the second's, and after it (Zeng et al. 2015)."""

    piece_count = 3
