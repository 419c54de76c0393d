"""Factories of `LabeledScores` for the tests of the metrics."""

import numpy as np

from factloom.metrics.ranking import LabeledScores


def make_labeled_scores(scores, labels):
    """Return one bag for each row of `scores` [bags, relations]. The relations are a, b and c."""
    scores = np.array(scores, np.float32)
    bag_count, relation_count = scores.shape
    return LabeledScores(
        relations="abc"[:relation_count],
        scores=scores,
        labels=np.array(labels, bool),
        unscored_counts=np.zeros(bag_count, int),
        pair_hashes=np.arange(bag_count, dtype=np.uint64),
    )


def generate_noisy_scores(pair_count=600, separation=1.5, positive_rate=0.05):
    """Return scores whose logits are unit normal noise, plus `separation` for a positive."""
    rng = np.random.default_rng(0)
    labels = rng.random((pair_count, 3)) < positive_rate
    scores = 1 / (1 + np.exp(3 - separation * labels - rng.normal(size=labels.shape)))
    return make_labeled_scores(scores, labels)


EXAMPLE_SCORES = make_labeled_scores(
    [[0.9, 0.2, 0.1], [0.8, 0.6, 0], [0.4, 0.3, 0]], [[1, 0, 0], [0, 1, 0], [1, 0, 0]]
)
