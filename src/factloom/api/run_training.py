"""The training stages of `run`: the bag classifier, and then the document model."""

from dataclasses import replace
from typing import Any, NamedTuple

from factloom.config.schema import Config
from factloom.data.bags import Bags
from factloom.evaluation.documents import compute_held_out_probabilities
from factloom.evaluation.evaluator import sort_by_hash
from factloom.execution.runtime import Runtime
from factloom.inference.encoding_cache import EncodingCache
from factloom.inference.predictor import Predictor
from factloom.io.verdict_store import VerdictStore
from factloom.metrics.ranking import LabeledScores
from factloom.model.model import Model
from factloom.review.relabeling import apply_verdict_labels, read_training_verdicts
from factloom.supervision.alignment import Alignment
from factloom.supervision.splits import TEST, assign_splits
from factloom.training.document.pipeline import DocumentDataset, train_document_model
from factloom.training.pipeline import fit_feature_extractor, train_classifier
from factloom.training.splitting import split_dataset
from factloom.training.trainer import Epoch
from factloom.utils.progress import time_stage


class TrainingResult(NamedTuple):
    predictor: Predictor  # its cache keeps the encodings from training
    histories: list[list[Epoch]]
    learned_codes: list[str]  # of the facts whose verdicts served as labels
    test: Bags
    summary: dict[str, Any]  # of the alignment
    document_test: LabeledScores | None = None  # the held-out probabilities of a document model


def train_model(
    alignment: Alignment, verdicts: VerdictStore, config: Config, runtime: Runtime
) -> TrainingResult:
    training = _train_classifier(alignment, verdicts, config, runtime)
    if config.documents.enabled:
        return _add_document_model(training, alignment, verdicts, runtime)
    return training


def _train_classifier(
    alignment: Alignment, verdicts: VerdictStore, config: Config, runtime: Runtime
) -> TrainingResult:
    """Hold out every linked pair of the test split, including those outside its sample."""
    dataset, learned_codes, rejected = apply_verdict_labels(alignment, verdicts, config.alignment)
    assert dataset.test is not None
    linked_hashes = alignment.label_statistics.linked_pair_hashes
    test_hashes = linked_hashes[assign_splits(linked_hashes, config.alignment) == TEST]
    split = split_dataset(dataset, config.alignment.valid_share, test_hashes)
    extractor = fit_feature_extractor(split, alignment.graph, config, runtime, linked_hashes)
    cache = EncodingCache(
        runtime.checkpoints, None if config.documents.enabled else alignment.pairs
    )
    classifier, histories = train_classifier(split, extractor, runtime, cache, rejected)
    corpus, test = alignment.pairs.corpus, sort_by_hash(dataset.test)
    model = Model(
        config, alignment.graph, corpus.alias_statistics, classifier, None, corpus.entity_model
    )
    return TrainingResult(
        Predictor(model, cache), histories, learned_codes, test, alignment.summary
    )


def _add_document_model(
    training: TrainingResult, alignment: Alignment, verdicts: VerdictStore, runtime: Runtime
) -> TrainingResult:
    model, config = training.predictor.model, training.predictor.model.config
    with time_stage("labeling documents"):
        judged = read_training_verdicts(verdicts, alignment.graph, config.alignment)
        judged = runtime.distributed.broadcast(judged)
        dataset = DocumentDataset.from_alignment(alignment, judged, config)
    with time_stage("training on documents"):
        document_model = train_document_model(dataset, alignment.dataset.train, config, runtime)
    model = replace(model, document_model=document_model)
    with time_stage("evaluating on documents"):
        test = compute_held_out_probabilities(model, alignment.pairs.corpus.batches, dataset.graph)
    summary = {
        "facts": sum(dataset.fact_counts.values()),
        "relations": dataset.fact_counts,
        "relations_left_out": dataset.excluded_relations,
    }
    return training._replace(
        predictor=replace(training.predictor, model=model),
        document_test=test,
        learned_codes=sorted({*training.learned_codes, *dataset.list_learned_codes()}),
        summary=training.summary | summary,
    )
