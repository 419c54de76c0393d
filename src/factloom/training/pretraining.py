"""Pretraining of a head's hashed features on the graph's own facts, without any text."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Self

import numpy as np
import pyarrow.compute as pc
from torch import Tensor

from factloom.data.bags import Bags
from factloom.execution.device import copy_to_device
from factloom.execution.runtime import Runtime
from factloom.features.extractor import GraphFeatureExtractor
from factloom.features.hashed import select_pair_features
from factloom.model.model import assign_folds
from factloom.nn.batches import HashedBatch
from factloom.nn.network import Network
from factloom.supervision.pairs import find_cooccurring_entities
from factloom.training.optimizers import build_optimizers
from factloom.training.step_loop import Step, StepLoop
from factloom.training.triple_sampler import TripleSampler
from factloom.utils.arrays import Array, sort_unique
from factloom.utils.hashing import hash_unordered_pairs
from factloom.utils.progress import log

MIN_FACTS = 20_000  # sampled facts; fewer would not make up for the lower rate afterwards
MAX_SAMPLES_PER_FACT = 4  # on average
MAX_UNLABELED_PER_FACT, UNLABELED_EPOCHS = 2, 2
FACT_CHUNK_SIZE, BATCH_SIZE = 8192, 1024
PRETRAINED_RATE_FACTOR = 0.3  # of the learning rate, for the head from then on


@dataclass(frozen=True)
class PretrainingData:
    """It excludes held-out pairs, and training pairs, whose labels would precede their text."""

    sampler: TripleSampler
    fact_count: int  # to sample
    unlabeled_pairs: Array  # [n, 2]: the training sentences' other pairs, nearly all unrelated

    @classmethod
    def from_bags(
        cls, extractor: GraphFeatureExtractor, train: Bags, held_out: Array
    ) -> Self | None:
        """Return None if no graph features are enabled, or if the graph has too few facts."""
        config, graph = extractor.config, extractor.graph
        requested_count = round(config.training.graph_facts * len(train))
        if not (requested_count and extractor.spec.kinds - {"sentences"}):
            return None
        excluded = sort_unique(np.append(held_out, train.pair_hashes))
        sampler = TripleSampler.from_graph(graph, train.relations, excluded)
        available_count = MAX_SAMPLES_PER_FACT * len(sampler.facts.values)
        if (fact_count := min(max(requested_count, MIN_FACTS), available_count)) < MIN_FACTS:
            return None
        texts = pc.unique(train.sentences["text"]).to_pylist()
        pairs = find_cooccurring_entities(texts, graph.remove_isolated_names(), config.alignment)
        return cls(sampler, fact_count, sampler.filter_pairs(pairs))

    def exclude_fold(self, fold_index: int, fold_count: int) -> Self:
        """Remove the unlabeled pairs that the cross-fitted network `fold_index` will score."""
        pair_hashes = hash_unordered_pairs(self.sampler.graph.entity_hashes[self.unlabeled_pairs])
        is_kept = (assign_folds(pair_hashes, fold_count) != fold_index) | (fold_count == 1)
        return replace(self, unlabeled_pairs=self.unlabeled_pairs[is_kept])


def pretrain_head(
    network: Network, extractor: GraphFeatureExtractor, data: PretrainingData, runtime: Runtime
) -> None:
    """Every distributed process runs all steps, and gets the same weights."""
    head, config = network.head, extractor.config
    optimizers = build_optimizers(network, config.training.learning_rate, config.training)
    loop = StepLoop(head, optimizers)
    checkpoint = runtime.checkpoints.open_checkpoint(
        "pretraining", (head, data, config), runtime.device, [head, loop], optimizers
    )
    checkpoint.restore_state()
    steps = _generate_steps(network, extractor, data)
    loop.run_steps(steps, None, "Pretraining on the graph", checkpoint)
    checkpoint.save_state(is_finished=True)
    log.info("Pretrained the graph features on %d sampled facts", data.fact_count)


def _generate_steps(
    network: Network, extractor: GraphFeatureExtractor, data: PretrainingData
) -> Iterator[Step]:
    seed, chunk_count = extractor.config.seed, math.ceil(data.fact_count / FACT_CHUNK_SIZE)
    shuffled = np.random.default_rng(seed).permutation(data.unlabeled_pairs)
    repeated = np.tile(shuffled, (UNLABELED_EPOCHS, 1))[: MAX_UNLABELED_PER_FACT * data.fact_count]
    for index, unlabeled_pairs in enumerate(np.array_split(repeated, chunk_count)):
        rng = np.random.default_rng([seed, index])
        pairs, labels = data.sampler.sample_pairs(
            data.fact_count // chunk_count, unlabeled_pairs, rng
        )
        rate_factor = min(1, 2 - 2 * index / chunk_count)
        yield from _generate_chunk_steps(network, extractor, pairs, labels, rate_factor)


def _generate_chunk_steps(
    network: Network,
    extractor: GraphFeatureExtractor,
    pairs: Array,
    labels: Array,
    rate_factor: float,
) -> Iterator[Step]:
    # The features are extracted on first use, so steps that a resumed job skips cost nothing.
    extract_features = cache(
        lambda: extractor.hashed_features.extract_features(pairs, extractor.spec.kinds)
    )

    def compute_loss(pair_indices: Array) -> Tensor:
        features = select_pair_features(extract_features(), pair_indices)
        multi_hot = copy_to_device(labels[pair_indices].astype(np.float32), network.device)
        batch = HashedBatch.from_features(features, network.device)
        return network.head.compute_graph_loss(batch, multi_hot)

    for batch in np.array_split(np.arange(len(pairs)), math.ceil(len(pairs) / BATCH_SIZE)):
        yield Step(partial(compute_loss, batch), rate_factor=rate_factor)
