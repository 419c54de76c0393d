"""The base class of the encoders that run a pretrained transformer over windows of tokens."""

from functools import cache
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from factloom.config.schema import EncoderConfig, TrainingConfig
from factloom.errors import FactloomError
from factloom.execution.device import copy_to_device, use_mixed_precision
from factloom.nn.encoders.base import Encoder
from factloom.nn.encoders.mkldnn import pack_linear_layers
from factloom.nn.spec import NetworkSpec, ParameterGroup
from factloom.text.hf_tokenizer import SubwordTokenizer
from factloom.utils.arrays import Array, compute_offsets

TOKEN_CHUNK_SIZE = 2048
CALL_COST = 200  # the overhead of one more transformer call, in tokens
PADDING_MULTIPLE = 4  # of window lengths, since the CPU compiles a kernel for each shape


class PretrainedEncoder(Encoder):
    """`start_token_id` and `end_token_id` enclose each text, as [CLS] and [SEP] do."""

    tokenizer_class = SubwordTokenizer
    uses_all_cores = True

    def __init__(self, encoder_config: EncoderConfig, spec: NetworkSpec):
        super().__init__()
        assert isinstance(spec.tokenizer, SubwordTokenizer)
        assert not isinstance(spec.initial_words, Tensor)
        self.start_token_id, self.end_token_id = spec.tokenizer.tokenizer.encode("").ids
        transformer = spec.tokenizer.build_transformer(spec.initial_words)
        config = transformer.config
        if not (hasattr(transformer, "embeddings") and hasattr(config, "max_position_embeddings")):
            raise FactloomError(
                f"encoder.transformer is of the type {config.model_type!r}, which is no BERT-like "
                "encoder. Choose one such as BERT, RoBERTa or MiniLM."
            )
        transformer.pooler = None
        pack_linear_layers(transformer)
        self.transformer = transformer
        # RoBERTa's positions start after its padding id.
        first_position = (getattr(transformer.embeddings, "padding_idx", None) or -1) + 1
        position_count = config.max_position_embeddings - first_position
        self.window_size = min(encoder_config.window, position_count)

    @classmethod
    def from_spec(cls, config: EncoderConfig, spec: NetworkSpec) -> Self:
        return cls(config, spec)

    def get_parameter_groups(self, config: TrainingConfig) -> list[ParameterGroup]:
        parameters = list(self.transformer.parameters())
        return [ParameterGroup(parameters, config.transformer_rate, weight_decay=0.01)]

    @property
    def words(self) -> nn.Embedding:
        return self.transformer.get_input_embeddings()

    def encode_windows(self, embeddings: Tensor, sizes: Array) -> Tensor:
        """Map the `embeddings` [T, hidden_size] of concatenated windows of `sizes` to states.

        Windows of similar size form a batch. In inference, a window's padding depends only on its
        size, so that the other windows cannot change its bfloat16 rounding.
        """
        device, token_count = embeddings.device, len(embeddings)
        if self.transformer._supports_sdpa:
            is_eager = embeddings.is_cpu and self.training  # the fused backward pass is slow there
            implementation = "eager" if is_eager else _register_fused_attention()
            self.transformer.config._attn_implementation = implementation
        padded_sizes = -(-sizes // PADDING_MULTIPLE) * PADDING_MULTIPLE
        padded_sizes = np.minimum(padded_sizes, self.window_size)
        remaining, starts = np.argsort(-padded_sizes, kind="stable"), compute_offsets(sizes)
        outputs, output_token_indices = [], []
        with use_mixed_precision(device):
            while len(remaining):
                length = padded_sizes[remaining[0]]
                candidates = remaining[: max(1, TOKEN_CHUNK_SIZE // length)]
                padding_costs = np.cumsum(length - padded_sizes[candidates])
                batch_size = (padding_costs <= CALL_COST * self.training).sum()
                batch, remaining = np.split(remaining, [batch_size])
                is_token = np.arange(length) < sizes[batch, None]
                token_indices = (starts[batch, None] + np.arange(length)) * is_token
                inputs = embeddings[copy_to_device(token_indices, device)]
                mask = copy_to_device(is_token, device)
                states = self.transformer(inputs_embeds=inputs, attention_mask=mask)[0]
                outputs.append(states.flatten(0, 1))
                output_token_indices.append(np.where(is_token, token_indices, token_count).ravel())
        order = np.argsort(np.concatenate(output_token_indices))[:token_count]
        return torch.cat(outputs).index_select(0, copy_to_device(order, device)).float()


@cache
def _register_fused_attention() -> str:
    """Register fused attention that always applies its mask, and return its name.

    The stock implementation first checks whether anything is masked, which synchronizes a GPU.
    """
    from transformers import AttentionInterface, AttentionMaskInterface

    name, build_mask = "factloom_sdpa", AttentionMaskInterface()["sdpa"]
    AttentionInterface.register(name, AttentionInterface()["sdpa"])
    AttentionMaskInterface.register(
        name, lambda **options: build_mask(**options | {"allow_is_bidirectional_skip": False})
    )
    return name
