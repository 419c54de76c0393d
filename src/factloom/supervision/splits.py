"""Assignment of pairs to the training, validation and test splits."""

import numpy as np

from factloom.config.schema import AlignmentConfig
from factloom.utils.arrays import Array
from factloom.utils.hashing import hash_to_uniform

TRAIN, VALID, TEST = range(3)


def assign_splits(pair_hashes: Array, config: AlignmentConfig) -> Array:
    """Return the split of each of the unordered `pair_hashes`.

    A pair and its reverse have the same split, which depends on neither the seed nor the corpus.
    """
    uniform = hash_to_uniform(pair_hashes, "split")
    conditions = [uniform < config.test_share, uniform < config.test_share + config.valid_share]
    return np.select(conditions, [TEST, VALID], TRAIN)
