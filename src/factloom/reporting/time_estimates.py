"""The expected duration of a job, scaled from measured times by its number of rows."""

from typing import NamedTuple

from factloom.config.schema import Config

BENCHMARK_ROWS = 244_094  # in the training set of wiki-bags
FINETUNING_SECONDS_PER_ROW = 0.05
# Of a document model. The tokens are those that its training reads, without its limit.
TRAINING_TOKENS_PER_SENTENCE, TRAINING_TOKENS_PER_SECOND = 75, 7000
EXTRACTION_SECONDS_PER_SENTENCE = 0.005


class Cost(NamedTuple):
    training_seconds: float  # for `BENCHMARK_ROWS`, on one core
    scoring_ratio: float = 0.06  # of the time to train on a row
    max_extra_seconds: float = 0  # for the repeated fine-tuning passes over a small dataset


COSTS = {
    "default": Cost(3100, 0.25, 200),
    "fast": Cost(400),
    "er-hg": Cost(1126),
    "hg": Cost(1143),
    "background-att": Cost(2990),
    "keatt": Cost(175),
    "apcnn": Cost(182),
    "cnn": Cost(114),
    "pcnn-one": Cost(173),
    "pcnn-att": Cost(157),
    "gcn-pdt": Cost(1329),
    "ra-bag-att": Cost(236),
    "katt": Cost(147),
    "tohre": Cost(218),
    "pare": Cost(16_500, 0.25),
}


def estimate_seconds(config: Config, trained_rows: int, scored_rows: int) -> float:
    """Estimate for one core and the preset's own sizes. An unmeasured preset counts as `fast`."""
    cost = COSTS.get(config.model, COSTS["fast"])
    row_seconds = cost.training_seconds / BENCHMARK_ROWS
    extra_seconds = min(FINETUNING_SECONDS_PER_ROW * trained_rows, cost.max_extra_seconds)
    network_seconds = row_seconds * trained_rows + extra_seconds
    scoring_seconds = row_seconds * cost.scoring_ratio * scored_rows
    return config.training.count_networks(trained_rows) * network_seconds + scoring_seconds


def estimate_document_seconds(config: Config, trained_rows: int, sentence_count: int) -> float:
    """Estimate a run with a document model, for one core."""
    uses_transformer = config.encoder.kind == "shared"
    classifier_config = config.model_copy(
        update={"model": "default" if uses_transformer else "fast"}
    )
    token_count = min(config.documents.max_tokens, TRAINING_TOKENS_PER_SENTENCE * sentence_count)
    seconds = estimate_seconds(classifier_config, trained_rows, 0)
    seconds += token_count / TRAINING_TOKENS_PER_SECOND
    return seconds + EXTRACTION_SECONDS_PER_SENTENCE * sentence_count
