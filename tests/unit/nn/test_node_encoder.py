import torch
from torch.testing import assert_close

from factloom.nn.node_encoder import NodeEncoder
from tests.support.networks import make_dense_batch

SIZE = 8


def test_node_encoder_ignores_order_of_paths_and_types():
    encoder, no_hops = NodeEncoder(5, SIZE, None), torch.empty(0)
    features = make_dense_batch(
        vectors=torch.randn(1, 2, SIZE),
        has_vector=torch.ones(1, 2, dtype=torch.bool),
        types=torch.tensor([0, 3, 4]),
        type_offsets=torch.tensor([0, 3, 3]),
        context=torch.randn(1, 2, SIZE),
        has_context=torch.ones(1, 2, dtype=torch.bool),
        paths=torch.randn(4, 3, SIZE),
        path_bag_ids=torch.zeros(4, dtype=torch.long),
    )
    reordered = features._replace(types=features.types.flip(0), paths=features.paths.flip(0))
    nodes = encoder(features, no_hops)
    assert_close(encoder(reordered, no_hops).vectors, nodes.vectors)
    assert nodes.is_present[0].tolist() == [True] * 3 + [False] + [True] * 3
