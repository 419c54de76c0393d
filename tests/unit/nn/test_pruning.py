import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from factloom.nn.pruning import prune_trees


@given(st.data(), st.integers(2, 12), st.integers(0, 2))
def test_prune_trees_keeps_tokens_near_path_below_common_ancestor(data, size, max_distance):
    parents = [data.draw(st.integers(0, max(0, node - 1))) for node in range(size)]
    mentions = data.draw(st.sets(st.integers(0, size - 1), min_size=1, max_size=3))

    def list_ancestors(node):
        return [node, *list_ancestors(parents[node])] if node else [0]

    root = max(set.intersection(*(set(list_ancestors(mention)) for mention in mentions)))
    path = {node for mention in mentions for node in list_ancestors(mention) if node >= root}
    expected = [node for node in range(size) if path & {*list_ancestors(node)[: max_distance + 1]}]
    two_trees = np.array(parents + [parent + size for parent in parents])
    is_mention = np.tile(np.isin(range(size), list(mentions)), 2)
    is_kept, new_parents = prune_trees(two_trees, is_mention, np.repeat([0, 1], size), max_distance)
    assert np.flatnonzero(is_kept).tolist() == expected + [node + size for node in expected]
    actual_parents = [expected[index] for index in new_parents[: len(expected)]]
    assert actual_parents == [max(root, parents[node]) for node in expected]
