"""A tree over the relations: from a file, from their names' prefixes, or by clustering."""

import numpy as np

from factloom.config.schema import NetworkConfig
from factloom.data.bags import Bags
from factloom.errors import InputError
from factloom.io.kg.tables import read_tree
from factloom.nn.tokenized_bags import TokenizedBags
from factloom.utils.arrays import Array, compute_offsets, compute_segment_ids, concatenate_ranges

PROFILE_SIZE = 4096  # words are hashed into this many columns

Ancestors = list[tuple[str, ...]]  # of each relation, starting below the root


def build_relation_tree(
    relations: tuple[str, ...], profiles: Array, config: NetworkConfig
) -> Ancestors:
    """Return each relation's ancestors. Clustering uses `profiles` [relations, size]."""
    if config.tree:
        ancestors = read_tree(config.tree)
        if missing := [relation for relation in relations if relation not in ancestors]:
            problem = f"{len(missing)} relations have no parent, such as {missing[0]!r}."
            raise InputError(config.tree, f"{problem} Add them to the file of network.tree.")
        return [ancestors[relation] for relation in relations]
    prefixes = [tuple(relation.split("/")[1:-1][:2]) for relation in relations]
    if all(prefixes) and all(relation.startswith("/") for relation in relations):
        return prefixes
    if len(relations) < 3:
        return [() for _ in relations]
    unit_profiles = profiles / (np.linalg.norm(profiles, axis=1, keepdims=True) + 1e-9)
    from scipy.cluster import hierarchy  # imported lazily, so that loading a model stays fast

    linkage = hierarchy.linkage(unit_profiles, "ward")
    cluster_counts = [round(len(relations) ** power) for power in (1 / 3, 2 / 3)]
    levels = [hierarchy.fcluster(linkage, count, "maxclust") for count in cluster_counts]
    return [tuple(map(str, clusters)) for clusters in zip(*levels, strict=True)]


def build_node_chains(ancestors: Ancestors) -> Array:
    """Return the node ids [classes, levels] that `heads.hierarchy` reads.

    NA has a separate branch. A relation with fewer ancestors than others gets unshared ones.
    """
    levels = []
    for depth in range(1, max(map(len, ancestors)) + 2):
        node_ids: dict[object, int] = {}
        nodes = [
            path[:depth] if depth <= len(path) else class_index
            for class_index, path in enumerate([(), *ancestors])
        ]
        levels.append([node_ids.setdefault(node, len(node_ids)) for node in nodes])
    chains = np.array(levels).T
    return chains + compute_offsets(chains.max(0) + 1)[:-1]


def compute_word_profiles(texts: TokenizedBags, bags: Bags) -> Array:
    """Return each relation's word distributions in its heads, in its tails, and between them."""
    spans = texts.spans[texts.rows.values[texts.rows.offsets[bags.labels.row_ids]]]
    gaps = np.column_stack([spans[..., 1].min(1), spans[..., 0].max(1)])
    starts, ends = np.concatenate([spans, gaps[:, None]], axis=1).reshape(-1, 2).T
    sizes = (ends - starts).clip(min=0)
    fact_ids, part_ids = np.divmod(compute_segment_ids(sizes), 3)
    columns = texts.tokens.ids[concatenate_ranges(starts, sizes)] % PROFILE_SIZE
    counts = np.zeros((len(bags.relations), 3, PROFILE_SIZE))
    np.add.at(counts, (bags.labels.values[fact_ids], part_ids, columns), 1)
    return np.sqrt(counts / counts.sum(2, keepdims=True).clip(min=1)).reshape(len(counts), -1)
