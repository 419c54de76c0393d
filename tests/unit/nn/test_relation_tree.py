import numpy as np
import pytest

from factloom.config.schema import NetworkConfig
from factloom.errors import InputError
from factloom.nn.relation_tree import build_node_chains, build_relation_tree

PROFILES = np.array([[1, 0], [0, 1], [1, 0.1], [0.1, 1]])


def test_relation_tree_with_path_names_follows_prefixes():
    relations = "/people/person/born", "/people/person/lives", "/people/dead/died", "/film/set"
    chains = build_node_chains(build_relation_tree(relations, PROFILES, NetworkConfig()))
    assert chains.tolist() == [[0, 3, 7], [1, 4, 8], [1, 4, 9], [1, 5, 10], [2, 6, 11]]


def test_relation_tree_with_plain_names_clusters_profiles():
    tree = build_relation_tree(tuple("pqrs"), PROFILES, NetworkConfig())
    clusters = [ancestors[0] for ancestors in tree]
    assert clusters[0] == clusters[2] != clusters[1] == clusters[3]


def test_relation_tree_from_file_rejects_missing_parents_and_cycles(tmp_path):
    (path := tmp_path / "tree.csv").write_text("p,x\nq,x\nx,top\nr,top\n")
    config = NetworkConfig(tree=path)
    assert build_relation_tree(tuple("pr"), PROFILES, config) == [("top", "x"), ("top",)]
    with pytest.raises(InputError, match="no parent, such as 's'"):
        build_relation_tree(tuple("ps"), PROFILES, config)
    path.write_text("p,x\nx,y\ny,x\n")
    with pytest.raises(InputError, match="line 3: 'y' is its own ancestor"):
        build_relation_tree(("p",), PROFILES, config)
