"""A model applied to bags."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from threading import Lock
from typing import NamedTuple

import numpy as np

from factloom.data.bags import Bags
from factloom.execution.device import map_over_cores
from factloom.inference.encoding_cache import EncodingCache
from factloom.inference.scoring import SupportOutput, compute_bag_scores, compute_support
from factloom.model.model import Model, assign_folds
from factloom.nn.batches import NetworkInputs
from factloom.nn.tokenized_bags import RowEncodings, TokenizedBags
from factloom.utils.arrays import Array, RaggedArray, split_by_cost
from factloom.utils.progress import track_progress

ROW_CHUNK_SIZE = 10_000


class ScoredBags(NamedTuple):
    bags: Bags
    scores: Array  # [bags, relations]
    na_scores: Array  # [bags]
    support: Array  # [rows, relations]


# Given bags with their support and every score at 1, it returns a mask of those worth scoring.
Prefilter = Callable[[ScoredBags], Array]


@dataclass(frozen=True)
class Predictor:
    model: Model
    cache: EncodingCache = field(default_factory=EncodingCache)
    _tokenizer_lock: Lock = field(default_factory=Lock, init=False)  # tokenizers are not reentrant

    def score_bags(self, bags: Bags, prefilter: Prefilter | None = None) -> Iterator[ScoredBags]:
        """Yield consecutive chunks of `bags` with their scores. Labels are not read."""
        classifier = self.model.classifier
        texts = self._tokenize_bags(bags)
        encodings = [
            self.cache.get_encodings(fold, network, classifier.tokenizer, texts)
            for fold, network in enumerate(classifier.networks)
        ]
        row_count = len(bags.rows.values)
        chunk_size = math.ceil(row_count / max(1, math.ceil(row_count / ROW_CHUNK_SIZE)))
        chunks = list(split_by_cost(bags.rows.sizes, chunk_size))
        score_chunk = partial(self._score_chunk, bags, texts, encodings, prefilter)
        if classifier.architecture.encoder_class.uses_all_cores and not any(encodings):
            results: Iterator[ScoredBags] = map(score_chunk, chunks)
        else:
            results = map_over_cores(score_chunk, chunks, classifier.device)
        yield from track_progress(results, "Scoring pairs", len(chunks))

    def _score_chunk(
        self,
        bags: Bags,
        texts: TokenizedBags,
        encodings: list[RowEncodings | None],
        prefilter: Prefilter | None,
        chunk: slice,
    ) -> ScoredBags:
        classifier, relation_count = self.model.classifier, len(self.model.relations)
        bag_indices = np.arange(chunk.start, chunk.stop)
        bags, texts = bags.select_bags(bag_indices), texts.select_bags(bag_indices)
        support, vectors = self._compute_support(bags, texts, encodings)
        kept = np.arange(len(bags))
        if prefilter:
            upper_bounds = np.ones((len(bags), relation_count), np.float32)
            na_scores = np.zeros(len(bags), np.float32)
            kept = np.flatnonzero(prefilter(ScoredBags(bags, upper_bounds, na_scores, support)))
        support, bags = RaggedArray(bags.rows.offsets, support)[kept].values, bags.select_bags(kept)
        features = classifier.feature_extractor.extract_features(bags.pair_entity_hashes)
        hops = self._tokenize_bags(features.dense.hops) if features.dense else None
        inputs = NetworkInputs(texts.attach_encodings(vectors).select_bags(kept), features, hops)
        scores = np.empty((len(bags), 1 + relation_count), np.float32)
        for network, fold_bags in zip(classifier.networks, self._split_folds(bags), strict=True):
            scores[fold_bags] = compute_bag_scores(network, inputs, fold_bags)
        return ScoredBags(bags, scores[:, 1:], scores[:, 0], support)

    def _compute_support(
        self, bags: Bags, texts: TokenizedBags, encodings: list[RowEncodings | None]
    ) -> SupportOutput:
        networks, row_count = self.model.classifier.networks, len(bags.rows.values)
        output = SupportOutput(
            np.empty((row_count, len(self.model.relations)), np.float32),
            np.empty((row_count, networks[0].encoder.output_size), np.float32),
        )
        for fold, fold_bags in enumerate(self._split_folds(bags)):
            fold_texts = replace(texts, encodings=encodings[fold])
            compute_support(networks[fold], fold_texts, fold_bags, output)
        return output

    def _tokenize_bags(self, bags: Bags) -> TokenizedBags:
        with self._tokenizer_lock:
            return TokenizedBags.from_bags(bags, self.model.classifier.tokenizer, self.model.config)

    def _split_folds(self, bags: Bags) -> list[Array]:
        """Return the indices of the bags that each network scores."""
        fold_count = len(self.model.classifier.networks)
        folds = assign_folds(bags.pair_hashes, fold_count)
        return [np.flatnonzero(folds == fold) for fold in range(fold_count)]
