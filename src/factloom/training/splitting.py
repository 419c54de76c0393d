"""The separation of a dataset into training, validation and held-out pairs."""

from typing import NamedTuple

import numpy as np

from factloom.data.bags import Bags
from factloom.errors import FactloomError
from factloom.io.datasets.splits import Dataset
from factloom.utils.arrays import Array, is_in_sorted, sort_unique
from factloom.utils.hashing import hash_to_uniform
from factloom.utils.progress import log

NO_PAIRS = np.empty(0, np.uint64)


class TrainingSplit(NamedTuple):
    train: Bags
    valid: Bags
    held_out_pair_hashes: Array  # sorted; their edges are removed from the graph


def split_dataset(
    dataset: Dataset, valid_fraction: float, hold_out: Array = NO_PAIRS
) -> TrainingSplit:
    """Hold out the pairs of `valid` and `test`, and those with the hashes `hold_out`.

    The latter also lose their training rows. Without `valid`, `valid_fraction` of `train` serves.
    """
    hold_out = sort_unique(hold_out)
    evaluated = [bags.pair_hashes for bags in (dataset.valid, dataset.test) if bags is not None]
    held_out = sort_unique(np.concatenate([hold_out, *evaluated]))
    if (is_held_out := is_in_sorted(hold_out, dataset.train.pair_hashes)).any():
        log.warning("Left out %d training pairs that are to be held out", is_held_out.sum())
    train, valid = dataset.train.select_bags(~is_held_out), dataset.valid
    if shared_count := is_in_sorted(held_out, train.pair_hashes).sum():
        message = "%d training pairs are in valid or test too, whose metrics skip them"
        log.warning(message, shared_count)
    if valid is None:
        is_valid = hash_to_uniform(train.pair_hashes, "valid") < valid_fraction
        is_valid &= ~is_in_sorted(held_out, train.pair_hashes)  # never select on test pairs
        train, valid = train.select_bags(~is_valid), train.select_bags(is_valid)
        held_out = sort_unique(np.concatenate([held_out, valid.pair_hashes]))
        log.info("No validation file: set aside %d training pairs", len(valid))
    if dataset.test is not None:
        is_test = is_in_sorted(sort_unique(dataset.test.pair_hashes), valid.pair_hashes)
        if is_test.any():
            message = "%d validation pairs are in test too, and do not choose the epoch"
            log.warning(message, is_test.sum())
            valid = valid.select_bags(~is_test)
    valid = valid.select_bags(~is_in_sorted(sort_unique(train.pair_hashes), valid.pair_hashes))
    if not len(train.labels.values):
        raise FactloomError(
            f"None of the {len(train)} pairs left for training has a relation, so there is "
            "nothing to learn from. Add examples, or hold out fewer pairs."
        )
    if not len(valid.reindex_labels(train.relations).labels.values):
        log.warning("No validation pair has a relation, so the last epoch is kept, not the best")
    return TrainingSplit(train, valid, held_out)
