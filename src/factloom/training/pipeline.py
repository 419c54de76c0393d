"""The stages that lead from labeled bags and a graph to a relation classifier."""

from dataclasses import replace

import numpy as np
import torch

from factloom.config.schema import Config
from factloom.data.bags import Bags
from factloom.errors import FactloomError
from factloom.execution.device import fork_random_state, use_deterministic_algorithms
from factloom.execution.distributed import DistributedContext
from factloom.execution.fingerprint import compute_fingerprint
from factloom.execution.runtime import Runtime
from factloom.features.extractor import EmbeddingCache, GraphFeatureExtractor
from factloom.inference.encoding_cache import EncodingCache
from factloom.kg.graph import Graph
from factloom.model.model import RelationClassifier, assign_folds, build_network_spec
from factloom.nn.architecture import Architecture
from factloom.nn.batches import NetworkInputs
from factloom.nn.network import Network
from factloom.nn.relation_tree import Ancestors, build_relation_tree, compute_word_profiles
from factloom.supervision.coverage import compute_coverage
from factloom.training.augmentation.demonyms import build_demonym_bags
from factloom.training.augmentation.hard_negatives import build_hard_negatives
from factloom.training.augmentation.label_completion import complete_labels
from factloom.training.finetuning import finetune_encoder
from factloom.training.pretraining import PRETRAINED_RATE_FACTOR, PretrainingData, pretrain_head
from factloom.training.splitting import NO_PAIRS, TrainingSplit
from factloom.training.trainer import Epoch, LabeledInputs, Trainer
from factloom.utils.arrays import Array, sort_unique
from factloom.utils.progress import log, time_stage

MAX_COVERAGE_GAP = 0.5


def fit_feature_extractor(
    split: TrainingSplit,
    graph: Graph,
    config: Config,
    runtime: Runtime,
    scored_pair_hashes: Array = NO_PAIRS,
    embedding_cache: EmbeddingCache | None = None,
) -> GraphFeatureExtractor:
    """Apply the leak guard to `graph`. `GraphFeatureExtractor.fit` documents the options."""
    _check_same_inputs(split, graph, config, runtime.distributed)
    spec = Architecture.from_config(config).features
    with time_stage("graph embedding"):
        return GraphFeatureExtractor.fit(
            graph,
            split.train,
            split.held_out_pair_hashes,
            scored_pair_hashes,
            config,
            spec,
            runtime.checkpoints,
            embedding_cache,
        )


def train_classifier(
    split: TrainingSplit,
    extractor: GraphFeatureExtractor,
    runtime: Runtime,
    encoding_cache: EncodingCache | None = None,
    rejected: Bags | None = None,
) -> tuple[RelationClassifier, list[list[Epoch]]]:
    """Return the classifier, which is the same in every process, and each network's epochs.

    Label completion never adds the facts of `rejected`.
    """
    config, architecture = extractor.config, Architecture.from_config(extractor.config)
    encoding_cache = encoding_cache or EncodingCache(runtime.checkpoints)
    aligned, train = _augment_bags(split, extractor)
    with time_stage("word vectors"):
        tokenizer_class = architecture.encoder_class.tokenizer_class
        tokenizer, initial_words = tokenizer_class.fit(train.sentences["text"], config)

    def build_labeled_inputs(bags: Bags) -> LabeledInputs:
        features = extractor.extract_features(bags.pair_entity_hashes)
        labels = bags.reindex_labels(train.relations).to_multi_hot()
        inputs = NetworkInputs.from_bags(bags, tokenizer, features, config)
        return LabeledInputs(inputs, labels, labels)

    with time_stage("background"):
        train_data, valid_data = build_labeled_inputs(train), build_labeled_inputs(split.valid)
        if config.training.complete_labels:
            support_labels = complete_labels(train, extractor.graph, rejected)
            train_data = replace(train_data, support_labels=support_labels)
        pretraining_data = None
        if architecture.head_class.pretrains_on_graph:
            held_out = split.held_out_pair_hashes
            pretraining_data = PretrainingData.from_bags(extractor, train, held_out)
    if extractor.graph.entity_count and extractor.spec.kinds & {"vectors", "relations"}:
        _report_coverage(aligned, extractor.graph)
    tree: Ancestors = [() for _ in train.relations]
    if architecture.head_class.uses_relation_tree:
        profiles = compute_word_profiles(train_data.inputs.texts, train)
        tree = build_relation_tree(train.relations, profiles, config.network)
    spec = build_network_spec(tokenizer, initial_words, extractor, train.relations, tree)
    fold_count = config.training.count_networks(len(aligned.rows.values))
    folds = assign_folds(train.pair_hashes, fold_count)

    def train_fold(fold: int) -> tuple[Network, list[Epoch]]:
        bags = np.flatnonzero((train.labels.sizes > 0) | (folds != fold) | (fold_count == 1))
        log.info("Training network %d of %d on %d pairs", fold + 1, fold_count, len(bags))
        torch.manual_seed(config.seed * fold_count + fold)
        rng = np.random.default_rng([config.seed, fold])
        network = Network(config, spec).to(runtime.device)
        texts = train_data.inputs.texts, valid_data.inputs.texts
        if network.encoder.is_shared:
            labels = train_data.support_labels
            finetune_encoder(network, texts[0], labels, bags, config, rng, runtime)
        encodings = encoding_cache.get_encodings(fold, network, tokenizer, *texts)
        if pretraining_data:
            fold_data = pretraining_data.exclude_fold(fold, fold_count)
            pretrain_head(network, extractor, fold_data, runtime)
        trainer = Trainer(
            network,
            train_data.attach_encodings(encodings),
            bags,
            valid_data.attach_encodings(encodings),
            config.training,
            rng,
            runtime,
            PRETRAINED_RATE_FACTOR if pretraining_data else 1,
        )
        return network, trainer.train_network()

    with (
        time_stage("training"),
        fork_random_state(runtime.device),
        use_deterministic_algorithms(runtime.device),
    ):
        networks, histories = zip(*map(train_fold, range(fold_count)), strict=True)
    classifier = RelationClassifier(
        train.relations,
        tree,
        tokenizer,
        list(networks),
        extractor,
        split.held_out_pair_hashes,
        sort_unique(aligned.pair_hashes),
        train_data.support_labels[: len(aligned)].sum(0).round().astype(int).tolist(),
    )
    return classifier, list(histories)


def _augment_bags(split: TrainingSplit, extractor: GraphFeatureExtractor) -> tuple[Bags, Bags]:
    """Return the training bags with those of demonyms, and then also with hard negatives."""
    config, aligned = extractor.config, split.train
    if config.training.adjectives and config.alignment.links_demonyms:
        held_out = split.held_out_pair_hashes
        demonym_bags = build_demonym_bags(aligned, extractor.graph, held_out, config.alignment)
        aligned = aligned.concatenate(demonym_bags)
    if not config.training.decoys:
        return aligned, aligned
    hard_negatives = build_hard_negatives(aligned, config.training.decoys, config.seed)
    return aligned, aligned.concatenate(hard_negatives)


def _check_same_inputs(
    split: TrainingSplit, graph: Graph, config: Config, distributed: DistributedContext
) -> None:
    if distributed.world_size == 1:
        return
    rows = [(bags.pair_entity_hashes, bags.rows, bags.labels) for bags in split[:2]]
    inputs = [rows, split.held_out_pair_hashes, graph.entity_hashes, graph.triples, config]
    if distributed.broadcast(fingerprint := compute_fingerprint(inputs)) != fingerprint:
        raise FactloomError(
            f"Process {distributed.rank} read other data, graph or settings than process 0. "
            "Give every machine the same files and the same command."
        )


def _report_coverage(bags: Bags, graph: Graph) -> None:
    """Having graph features at all can reveal the label, which no guard can prevent."""
    related, others = compute_coverage(bags, graph)
    message = (
        "Both entities have graph features in %.0f%% of related pairs and %.0f%% of other pairs"
    )
    log.info(message, 100 * (related or 0), 100 * (others or 0))
    if not (related or others):
        log.warning("No pair has a background. Check that the data and the graph use the same ids")
    elif others is not None and abs((related or 0) - others) > MAX_COVERAGE_GAP:
        log.warning("Graph coverage alone predicts the label, so held-out metrics will be too high")
