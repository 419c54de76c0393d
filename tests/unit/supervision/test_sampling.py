"""Sampling of the dataset splits."""

import numpy as np

from factloom.api.alignment import align_corpus
from factloom.config.schema import AlignmentConfig, Config
from factloom.execution.executor import IN_MEMORY


def test_sample_dataset_splits_by_unordered_pair_and_subsamples_only_negatives(toy_dataset):
    def align_corpus_with(**settings):
        config = Config(alignment=AlignmentConfig(**settings))
        return align_corpus(toy_dataset.corpus, toy_dataset.kg, None, config, IN_MEMORY)

    alignment = align_corpus_with(na_ratio=100)
    sampled = align_corpus_with(na_ratio=0.5, max_sentences=1).dataset
    complete = alignment.dataset
    hashes = [set(split.pair_hashes.tolist()) for split in complete.get_splits().values()]
    assert sum(map(len, hashes)) == len(set.union(*hashes)) == alignment.summary["pairs"] // 2
    assert sum(len(split.labels.values) for split in sampled.get_splits().values()) == 300
    assert len(sampled.train) < len(complete.train) and sampled.train.rows.sizes.max() == 1
    assert np.array_equal(sampled.test.rows.values, complete.test.rows.values)
