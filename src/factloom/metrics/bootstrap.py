"""The paired bootstrap, which evaluates every system on the same resamples of the test pairs."""

import numpy as np
from scipy import sparse

from factloom.metrics.ranking import LabeledScores
from factloom.utils.arrays import Array

RESAMPLE_COUNT = 1000
RESAMPLE_CHUNK_SIZE = 100


def compute_bootstrap_ap(
    labeled_scores: LabeledScores, resample_count: int = RESAMPLE_COUNT
) -> Array:
    """Return the average precision [resample_count] on resamples of the unordered pairs.

    The seed is fixed, so inputs with the same `pair_hashes` get the same resamples.
    """
    unique_hashes, pair_of_bag = np.unique(labeled_scores.pair_hashes, return_inverse=True)
    pair_count, relation_count = len(unique_hashes), labeled_scores.scores.shape[1]
    ranks = labeled_scores.ranking.ranks
    if not len(ranks):
        return np.zeros(resample_count)
    order = np.argsort(-labeled_scores.scores.ravel(), kind="stable")[: ranks[-1]]
    ranked_pairs = pair_of_bag[order // relation_count]
    # [positives, pairs]: each pair's candidates in the rank interval that ends at each positive.
    interval_ids = np.searchsorted(ranks, np.arange(1, ranks[-1] + 1))
    interval_counts = sparse.csr_array(
        (np.ones(len(ranked_pairs), np.float32), (interval_ids, ranked_pairs)),
        (len(ranks), pair_count),
    )
    unscored_counts = np.bincount(pair_of_bag, labeled_scores.unscored_counts)
    rng, results = np.random.default_rng(0), []
    for start in range(0, resample_count, RESAMPLE_CHUNK_SIZE):
        chunk_size = min(RESAMPLE_CHUNK_SIZE, resample_count - start)
        resamples = rng.integers(pair_count, size=(chunk_size, pair_count))
        pair_weights = np.column_stack(
            [np.bincount(resample, minlength=pair_count) for resample in resamples]
        ).astype(np.float32)
        positives = pair_weights[ranked_pairs[ranks - 1]]
        precision = positives.cumsum(0) / (interval_counts @ pair_weights).cumsum(0).clip(min=1)
        fact_counts = positives.sum(0) + unscored_counts @ pair_weights
        results.append((positives * precision).sum(0) / fact_counts.clip(min=1))
    return np.concatenate(results)


def compute_confidence_interval(samples: Array) -> tuple[float, float]:
    """Return the 95% percentile interval of the bootstrap `samples`."""
    low, high = np.quantile(samples, [0.025, 0.975])
    return float(low), float(high)
