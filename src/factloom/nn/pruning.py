"""Path-centric pruning of dependency trees (Zhang, Qi and Manning 2018)."""

import numpy as np

from factloom.utils.arrays import Array


def prune_trees(
    parents: Array, is_mention: Array, tree_ids: Array, max_distance: int
) -> tuple[Array, Array]:
    """Keep the tokens within `max_distance` arcs of the paths between a tree's mention tokens, in
    the subtree of their lowest common ancestor. The arrays are [tokens]; a root is its own parent.

    Return a mask of the kept tokens, and their parents as indices into the kept tokens.
    """
    is_root = parents == np.arange(len(parents))
    subtree_mention_counts, frontier = np.zeros(len(parents), int), np.flatnonzero(is_mention)
    while len(frontier):
        np.add.at(subtree_mention_counts, frontier, 1)
        frontier = parents[frontier[~is_root[frontier]]]
    is_common_ancestor = subtree_mention_counts == np.bincount(tree_ids, is_mention)[tree_ids]
    is_kept = subtree_mention_counts > 0
    is_kept[parents[is_common_ancestor & ~is_root]] = False
    for _ in range(max_distance):
        is_kept |= is_kept[parents]
    new_indices = np.cumsum(is_kept) - 1
    return is_kept, np.where(is_kept[parents], new_indices[parents], new_indices)[is_kept]
