"""The schema and defaults of all settings, and their resolution from presets and files."""

import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import langcodes
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)

from factloom.config.presets import MODELS, build_document_preset
from factloom.errors import FactloomError, InputError

FACT_THRESHOLD = 0.5  # the default minimum probability of an extracted fact
CANDIDATE_THRESHOLD = 0.05  # `run` stores candidates down to this, since verdicts may raise them
# A document model finds about ten such candidates in a sentence, so a large corpus keeps fewer.
LARGE_CORPUS_SENTENCES, LARGE_CORPUS_CANDIDATE_THRESHOLD = 20_000, 0.2
# Up to this size, fine-tuning reads nearly every row, and the encoder memorizes the negatives.
SMALL_DATASET_ROWS = 20_000
MAX_DEPTH = 200  # of JSON and TOML; well below the recursion limit, which `repr` must stay under
TOO_DEEP = f"nested over {MAX_DEPTH} levels deep"

Fraction = Annotated[float, Field(ge=0, lt=1)]
FeatureKind = Literal[
    "sentences", "vectors", "types", "paths", "text_paths", "context", "relations"
]
FEATURE_KINDS: tuple[FeatureKind, ...] = get_args(FeatureKind)


def parse_primary_language(tag: str) -> str | None:
    """Return the primary subtag of the BCP 47 `tag` (`de` for `DE-de`), or None if it has none."""
    if "_" in tag or not langcodes.tag_is_valid(tag):  # langcodes also accepts POSIX locales
        return None
    language = langcodes.Language.get(tag).language
    return language if language and language.isalpha() else None


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class AlignmentConfig(Section):
    language: str = "en"
    whole_names: bool = True
    any_case: bool | None = None
    short_forms: bool = True
    adjectives: bool = True
    new_entities: bool = False
    ner: str | None = None
    max_mention_gap: PositiveInt = 20
    min_examples: PositiveInt = 20
    valid_share: Annotated[float, Field(gt=0, lt=0.5)] = 0.1
    test_share: Annotated[float, Field(ge=0, lt=0.5)] = 0.1
    na_ratio: PositiveFloat = 5
    max_sentences: PositiveInt = 8
    max_rows: PositiveInt = 500_000

    @property
    def primary_language(self) -> str:
        """The primary subtag of `language`. A stored model's invalid tag is returned verbatim."""
        return parse_primary_language(self.language) or self.language

    @property
    def links_demonyms(self) -> bool:
        """Whether demonyms are linked, which requires English because their cues are English."""
        return self.adjectives and self.primary_language == "en"


class EmbeddingConfig(Section):
    method: Literal["ptranse", "transe"] = "ptranse"
    own_triples: bool = False
    epochs: PositiveInt = 20
    batch_size: PositiveInt = 4096
    learning_rate: PositiveFloat = 0.1
    margin: PositiveFloat = 6
    candidates: PositiveInt = 1
    cool_down: Fraction = 0


class BackgroundConfig(Section):
    sentences: bool = True
    vectors: bool = True
    types: bool = True
    paths: bool = True
    text_paths: bool = False
    context: bool = True
    relations: bool = True
    max_paths: PositiveInt = 8
    max_text_paths: PositiveInt = 2
    max_context: PositiveInt = 32
    max_edges: NonNegativeInt = 0


class WordsConfig(Section):
    vectors: Path | None = None
    width: PositiveInt = 100
    min_count: PositiveInt = 3
    max_words: PositiveInt = 100_000
    reach: PositiveInt = 20
    whole: NonNegativeInt = 0
    mask_names: bool = False


class EncoderConfig(Section):
    kind: str = "bigru"
    width: PositiveInt = 100
    parser: str = "en_core_web_sm"
    prune: NonNegativeInt = 1
    transformer: str = "sentence-transformers/all-MiniLM-L6-v2"
    window: Annotated[int, Field(ge=16)] = 512
    epochs: PositiveInt | None = None


class NetworkConfig(Section):
    head: str = "hybrid-graph"
    background: bool = False
    width: PositiveInt = 100
    layers: NonNegativeInt = 2
    edge_reasoning: bool = True
    generator: Literal["factored", "full"] = "factored"
    score: Literal["general", "concat"] = "general"
    projection: Literal["joint", "separate"] = "joint"
    projection_weight: NonNegativeFloat = 0.01
    tree: Path | None = None
    clues: PositiveInt = 131_072
    committee: PositiveInt = 1
    blind_share: Fraction = 0.5
    dropout: Fraction = 0.2


class TrainingConfig(Section):
    epochs: PositiveInt | None = None
    patience: PositiveInt = 1
    batch_size: PositiveInt = 160
    learning_rate: PositiveFloat = 0.003
    word_rate: PositiveFloat = 0.1
    transformer_rate: PositiveFloat = 0.05
    clue_rate: PositiveFloat = 2
    decoys: NonNegativeFloat = 0
    adjectives: bool = False
    graph_facts: NonNegativeFloat = 0
    complete_labels: bool = False
    name_dropout: Fraction = 0
    # `resolve_defaults` replaces None in these two.
    cross_fit: bool | Literal["small"] | None = None
    support_trains_encoder: bool | None = None

    def count_networks(self, row_count: int) -> int:
        """Return 2 if a training set of `row_count` rows is cross-fitted, or else 1."""
        if self.cross_fit == "small":
            return 2 if row_count <= SMALL_DATASET_ROWS else 1
        return 2 if self.cross_fit else 1


class DocumentConfig(Section):
    """The document model, which `run` trains if it is `enabled`."""

    enabled: bool = False
    width: Annotated[int, Field(ge=2, multiple_of=2)] = 128
    layers: PositiveInt = 2
    window: Annotated[int, Field(ge=16, le=4096)] = 450  # tokens
    max_tokens: Annotated[int, Field(ge=10_000)] = 8_000_000  # that training reads


class ProbabilityConfig(Section):
    """Weights in the logit of `probability`, for the fusion head."""

    doubt: NonNegativeFloat = 0.3
    distance: NonNegativeFloat = 0
    direction: NonNegativeFloat = 0


class Config(Section):
    model: str = "er-hg"
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    alignment: AlignmentConfig = AlignmentConfig()
    embedding: EmbeddingConfig = EmbeddingConfig()
    background: BackgroundConfig = BackgroundConfig()
    words: WordsConfig = WordsConfig()
    encoder: EncoderConfig = EncoderConfig()
    network: NetworkConfig = NetworkConfig()
    training: TrainingConfig = TrainingConfig()
    documents: DocumentConfig = DocumentConfig()
    probability: ProbabilityConfig = ProbabilityConfig()


ConfigSource = Mapping[str, Any] | str | Path | None


def resolve_defaults(config: Config, for_extraction: bool) -> Config:
    """Set the unset training flags: on to extract new facts, off to train as the papers do."""
    flags = ("cross_fit", "support_trains_encoder")
    updates = {name: for_extraction for name in flags if getattr(config.training, name) is None}
    if config.training.cross_fit == "small" and not for_extraction:
        updates["cross_fit"] = False
    return config.model_copy(update={"training": config.training.model_copy(update=updates)})


def resolve_config(
    source: ConfigSource = None,
    model: str | None = None,
    seed: int | None = None,
    epochs: int | None = None,
    for_comparison: bool = False,
    for_documents: bool = False,
) -> Config:
    """Return the model's preset, overridden by `source` and then by the other arguments.

    `for_documents` says that a corpus is the input, so that a document model can be trained.
    """
    overrides = merge_settings(
        read_settings(source), {"model": model, "seed": seed, "training": {"epochs": epochs}}
    )
    name = overrides.setdefault("model", "default")
    if not isinstance(name, str) or name not in MODELS:
        raise FactloomError(f"There is no model {name!r}. Choose from: {', '.join(MODELS)}.")
    prefix = (
        f"Invalid settings in {source}" if isinstance(source, str | Path) else "Invalid settings"
    )
    try:
        config = Config.model_validate(merge_settings(MODELS[name], overrides))
        if for_documents and config.documents.enabled and "encoder" not in overrides:
            config = Config.model_validate(merge_settings(build_document_preset(name), overrides))
    except ValidationError as error:
        raise FactloomError(f"{prefix}. {format_validation_error(error)}.") from None
    if not parse_primary_language(tag := config.alignment.language):
        problem = f"{tag!r} is not a BCP 47 language tag. Give one such as en, de or pt-BR."
        raise FactloomError(f"{prefix}. alignment.language: {problem}")
    if config.embedding.own_triples and not for_comparison:
        raise FactloomError(
            "embedding.own_triples is true, which leaks the labels. Only `compare` accepts it."
        )
    return config


def format_validation_error(error: ValidationError) -> str:
    """Return `section.name: message` for each invalid setting, on one line."""
    return "; ".join(
        f"{'.'.join(map(str, detail['loc']))}: {detail['msg']}".lstrip(": ")
        for detail in error.errors()
    )


def read_settings(source: ConfigSource) -> Mapping[str, Any]:
    """Return the unvalidated settings of a mapping, a `.json` file or a TOML file."""
    if not isinstance(source, str | Path):
        if exceeds_depth(source):
            raise FactloomError(f"Invalid settings: they are {TOO_DEEP}.")
        return source or {}
    path = Path(source)
    parse = json.loads if path.suffix.lower() == ".json" else tomllib.loads
    depth_error = InputError(path, f"{TOO_DEEP}. Give each setting as section.name.")
    try:
        settings = dict(parse(path.read_text("utf-8-sig")))
    except RecursionError:
        raise depth_error from None
    except (OSError, TypeError, ValueError) as error:
        raise InputError(path, f"{error}. Give the settings as a TOML or JSON file.") from None
    if exceeds_depth(settings):  # dotted keys nest without recursion in the parser
        raise depth_error
    return settings


def exceeds_depth(value: Any) -> bool:
    """Return whether lists and dicts are nested more than `MAX_DEPTH` levels deep in `value`."""
    level = [value] if isinstance(value, list | dict) else []
    for _ in range(MAX_DEPTH):
        children = (node.values() if isinstance(node, dict) else node for node in level)
        level = [child for items in children for child in items if isinstance(child, (list, dict))]
        if not level:
            return False
    return True


def merge_settings(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Merge `overrides` into a copy of `base` recursively, ignoring values that are None.

    A section never replaces a scalar in `base`, so that validation still reports the scalar.
    """
    merged = dict(base)
    for key, value in overrides.items():
        current = merged.get(key, {})
        if isinstance(value, Mapping):
            merged[key] = (
                merge_settings(current, value) if isinstance(current, Mapping) else current
            )
        elif value is not None:
            merged[key] = value
    return merged
