"""The interface of a sentence encoder, which gives each row of a bag one vector."""

from typing import Any, NamedTuple, Self

from torch import Tensor, nn
from torch.nn import functional as F

from factloom.config.schema import EncoderConfig, TrainingConfig
from factloom.nn.batches import BagBatch
from factloom.nn.registry import Registry
from factloom.nn.spec import NetworkSpec, ParameterGroup
from factloom.nn.tokenized_bags import TokenBatch
from factloom.text.tokenizer import Tokenizer


class EncoderOutput(NamedTuple):
    vectors: Tensor  # [N, output_size]
    penalty: Tensor | float = 0.0  # added to the loss


class Encoder(nn.Module):
    tokenizer_class: type[Tokenizer]
    # A shared encoder reads a sentence once for all its pairs. It is fine-tuned in a stage of its
    # own, and then frozen, so that its vectors can be cached.
    is_shared = False
    uses_all_cores = False  # then chunks of bags are not scored in parallel threads

    output_size: int
    words: Any  # an `nn.Embedding`

    @classmethod
    def from_spec(cls, config: EncoderConfig, spec: NetworkSpec) -> Self:
        raise NotImplementedError

    def forward(self, tokens: TokenBatch) -> EncoderOutput:
        raise NotImplementedError

    def get_parameter_groups(self, config: TrainingConfig) -> list[ParameterGroup]:
        """Return the parameter groups that need other optimizer settings than the default."""
        return []

    def embed_names(self, bags: BagBatch) -> Tensor:
        """Return the mean word vector [B, 2, size] of each head and tail, without a gradient."""
        table = self.words.weight.detach()
        means = F.embedding_bag(bags.names, table, bags.name_offsets, include_last_offset=True)
        return means.view(bags.bag_count, 2, -1)


ENCODERS = Registry[Encoder]("encoder.kind", "factloom.nn.encoders")
