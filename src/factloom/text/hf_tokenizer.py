"""The tokenizer and architecture of a pretrained transformer, from the hub or a directory."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from factloom.config.schema import Config
from factloom.errors import FactloomError
from factloom.text.tokenizer import TokenizedTexts, compute_text_offsets
from factloom.utils.arrays import split_by_cost

DROPOUT_SETTINGS = {
    "attention_probs_dropout_prob",
    "attention_dropout",
    "hidden_dropout_prob",
    "dropout",
}
TEXT_CHUNK_BYTES = 1_000_000


@dataclass(frozen=True)
class SubwordTokenizer:
    tokenizer: Any  # of the `tokenizers` library
    architecture: Any  # a `transformers` configuration
    revision: str | None = None  # the hub's commit hash; None for a local directory
    unknown_id: int = 0  # replaces a masked name; models that stored none were trained with 0

    @classmethod
    def fit(cls, texts: pa.ChunkedArray, config: Config) -> tuple[Self, str]:
        return cls.from_pretrained(config.encoder.transformer), config.encoder.transformer

    @classmethod
    def from_pretrained(cls, name: str) -> Self:
        with _import_transformers(name) as transformers:
            hub = transformers.utils.hub
            revision = hub.extract_commit_hash(hub.cached_file(name, "config.json"), None)
            options = {"revision": revision, "trust_remote_code": False}
            pretrained = transformers.AutoTokenizer.from_pretrained(name, **options)
            architecture = transformers.AutoConfig.from_pretrained(name, **options)
        # Dropout takes a fifth of a CPU's time, and one or two epochs overfit little without it.
        for setting in DROPOUT_SETTINGS & {*architecture}:
            setattr(architecture, setting, 0.0)
        if not hasattr(pretrained, "backend_tokenizer"):
            raise FactloomError(
                f"encoder.transformer = {name!r} has no fast tokenizer, which character offsets "
                "need. Choose a model that has a tokenizer.json."
            )
        tokenizer = pretrained.backend_tokenizer
        tokenizer.no_padding()
        tokenizer.no_truncation()
        if len(tokenizer.encode("").ids) != 2:
            raise FactloomError(
                f"encoder.transformer = {name!r} is no BERT-like encoder: its tokenizer does not "
                "add one start and one end token. Choose one such as BERT, RoBERTa or MiniLM."
            )
        return cls(tokenizer, architecture, revision, pretrained.unk_token_id or 0)

    @classmethod
    def load(cls, directory: Path, config: Config, manifest: Mapping[str, Any]) -> Self:
        subdirectory = directory / "transformer"
        with _import_transformers(str(subdirectory)) as transformers:
            tokenizer = transformers.PreTrainedTokenizerFast(
                tokenizer_file=str(subdirectory / "tokenizer.json")
            )
            architecture = transformers.AutoConfig.from_pretrained(
                subdirectory, trust_remote_code=False
            )
        return cls(tokenizer.backend_tokenizer, architecture, **manifest.get("transformer", {}))

    def save(self, directory: Path) -> dict[str, Any]:
        subdirectory = directory / "transformer"
        self.architecture.save_pretrained(subdirectory)
        (subdirectory / "tokenizer.json").write_text(self.tokenizer.to_str(pretty=True), "utf-8")
        return {"transformer": {"revision": self.revision, "unknown_id": self.unknown_id}}

    def build_transformer(self, weights: str | None) -> Any:
        """Return the transformer with the pretrained `weights`, or uninitialized if None."""
        options = {"trust_remote_code": False, "dtype": torch.float32}
        with _import_transformers(weights or self.architecture.model_type) as transformers:
            if weights:
                return transformers.AutoModel.from_pretrained(
                    weights, config=self.architecture, revision=self.revision, **options
                )
            from transformers.initialization import no_init_weights

            with no_init_weights():
                return transformers.AutoModel.from_config(self.architecture, **options)

    def tokenize_texts(self, texts: pa.ChunkedArray) -> TokenizedTexts:
        self.tokenizer.encode_special_tokens = True  # a literal "[SEP]" is ordinary text
        starts, tables = compute_text_offsets(texts), [np.empty((0, 3), int)]
        for chunk in split_by_cost(pc.binary_length(texts).to_numpy(), TEXT_CHUNK_BYTES):
            batch = self.tokenizer.encode_batch(texts[chunk].to_pylist(), add_special_tokens=False)
            ids = [encoding.ids for encoding in batch]
            spans = np.array([span for encoding in batch for span in encoding.offsets], int)
            spans = spans.reshape(-1, 2) + np.repeat(starts[chunk], list(map(len, ids)))[:, None]
            tables.append(np.column_stack([np.concatenate(ids).astype(int), spans]))
        token_ids, token_starts, token_ends = np.concatenate(tables).T.copy()
        return TokenizedTexts(token_ids, token_starts, token_ends, unknown_id=self.unknown_id)


@contextmanager
def _import_transformers(name: str) -> Iterator[Any]:
    """Yield the library, and raise FactloomError if the block fails to load the model `name`."""
    import transformers  # imported lazily, since that takes seconds

    transformers.logging.disable_progress_bar()
    try:
        yield transformers
    except (OSError, ValueError) as error:
        reason = str(error).splitlines()[0]
        advice = "Check the name and the connection, or set encoder.transformer to a directory."
        raise FactloomError(f"Cannot load the transformer {name} ({reason}). {advice}") from None
