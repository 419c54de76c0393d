"""The base class and position embedding of the encoders that train word vectors."""

from typing import Self

import torch
from torch import Tensor, nn

from factloom.config.schema import EncoderConfig, TrainingConfig
from factloom.nn.encoders.base import Encoder
from factloom.nn.spec import NetworkSpec, ParameterGroup
from factloom.nn.tokenized_bags import MAX_DISTANCE
from factloom.text.tokenizer import Tokenizer
from factloom.text.vocabulary import Vocabulary

POSITION_SIZE = 5


class WordLevelEncoder(Encoder):
    """A subclass's constructor takes the initial word vectors and the value of `encoder.width`."""

    tokenizer_class: type[Tokenizer] = Vocabulary

    def __init__(self, word_vectors: Tensor, hidden_size: int = 0):
        super().__init__()
        self.words = nn.Embedding.from_pretrained(word_vectors.clone(), freeze=False, sparse=True)

    @classmethod
    def from_spec(cls, config: EncoderConfig, spec: NetworkSpec) -> Self:
        assert isinstance(spec.initial_words, Tensor)
        return cls(spec.initial_words, config.width)

    def get_parameter_groups(self, config: TrainingConfig) -> list[ParameterGroup]:
        return [ParameterGroup([self.words.weight], config.word_rate, is_sparse=True)]


class PositionEmbedding(nn.Module):
    """Maps `TokenBatch.position_ids` [T, 2] to vectors [T, 2 × POSITION_SIZE]."""

    def __init__(self) -> None:
        super().__init__()
        # The initial vectors mark the mention and its two sides, and vary smoothly with distance.
        distances = torch.arange(-MAX_DISTANCE, MAX_DISTANCE + 1.0)
        decays = [(-distances.abs() / scale).exp() for scale in (0.1, 2, 8)]
        initial = torch.stack([3 * decays[0], distances.sign(), *decays[1:], distances / 30], 1)
        self.head, self.tail = nn.Parameter(initial), nn.Parameter(initial.clone())

    def forward(self, position_ids: Tensor) -> Tensor:
        head_ids, tail_ids = position_ids.T
        vectors = self.head.index_select(0, head_ids), self.tail.index_select(0, tail_ids)
        return torch.cat(vectors, dim=1)
