"""ER-HG's graph convolution, compared with its equations and invariants."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from factloom.config.schema import NetworkConfig
from factloom.nn.heads.hybrid_graph import ARC_TYPES, HybridGraph, Node
from tests.support.networks import randomize_parameters

SIZE = 8


def make_module(**settings):
    return HybridGraph(NetworkConfig(width=SIZE, **settings))


def make_inputs(bag_count=3):
    is_present = torch.ones(bag_count, len(Node), dtype=torch.bool)
    return torch.randn(bag_count, len(Node), SIZE), is_present, torch.randn(bag_count, SIZE)


@pytest.mark.parametrize("generator", ["full", "factored"])
def test_hybrid_graph_matches_equations(generator):
    graph = randomize_parameters(make_module(layers=3, generator=generator), std=0.3)
    nodes, is_present, query = make_inputs(1)
    is_present[0, Node.PATHS] = False

    def compute_edge(states):
        head, tail = states[Node.HEAD], states[Node.TAIL]
        return torch.tanh(graph.edge(torch.cat([head, tail - head, tail])))

    states, mask = nodes[0], is_present[0]
    edge = initial_edge = compute_edge(states)
    layers = zip(graph.typed, graph.generated, graph.edge_gates, strict=True)
    for typed, generated, edge_gate in layers:
        messages = torch.zeros(len(Node), SIZE)
        for type_id, arcs in enumerate(ARC_TYPES):
            for source, target in arcs:
                output = states[source] @ typed.weight[type_id] + typed.bias[type_id, 0]
                messages[target] += mask[source] * torch.sigmoid(output[SIZE]) * output[:SIZE]
        for arc, (source, target) in enumerate([(Node.HEAD, Node.TAIL), (Node.TAIL, Node.HEAD)]):
            values = torch.tanh(generated.generator(initial_edge)).chunk(2)[arc]
            if generator == "full":
                matrix = values.view(SIZE, SIZE) / SIZE**0.5
            else:
                matrix = generated.factors[1, arc].T @ values.diag() @ generated.factors[0, arc].T
            gate = torch.sigmoid(states[source] @ generated.gate[arc] + generated.gate_bias[arc, 0])
            messages[target] += gate * (matrix @ states[source] + generated.bias[arc, 0])
        update = torch.sigmoid(edge_gate(compute_edge(states)))
        edge = (1 - update) * edge + update * compute_edge(states)
        states = mask[:, None] * torch.relu(messages)
    features = torch.cat([states[mask], edge[None]])
    expected = torch.softmax(torch.tanh(graph.key(features)) @ query[0], 0) @ features
    assert_close(graph(nodes, is_present, query).readout[0], expected)


def test_arc_types_partition_24_arcs_into_13_types():
    assert (len(ARC_TYPES), len({arc for arcs in ARC_TYPES for arc in arcs})) == (13, 24)


@pytest.mark.parametrize("node", list(Node)[3:])
def test_missing_node_has_no_weight_and_no_effect(node):
    graph, (nodes, is_present, query) = make_module(), make_inputs()
    is_present[:, node] = False
    output = graph(nodes, is_present, query)
    nodes[:, node] = torch.nan
    assert torch.equal(graph(nodes, is_present, query).readout, output.readout)
    assert not output.weights[:, node].any() and not output.nodes[:, node].any()
    assert_close(output.weights.sum(1), torch.ones(3))


@pytest.mark.parametrize(
    ("edge_reasoning", "node", "expected_layers"),
    [(False, Node.HEAD, 1), (False, Node.BAG, 2), (False, Node.TAIL, 3), (True, Node.TAIL, 2)],
)
def test_head_type_reaches_node_after_expected_layers(edge_reasoning, node, expected_layers):
    def is_reached(layer_count):
        nodes, is_present, query = make_inputs()
        graph = make_module(layers=layer_count, edge_reasoning=edge_reasoning)
        graph(nodes.requires_grad_(), is_present, query).nodes[:, node].sum().backward()
        return bool(nodes.grad[:, Node.HEAD_TYPE].any())

    assert is_reached(expected_layers) and not is_reached(expected_layers - 1)


def test_edge_depends_on_text_from_second_layer_unless_its_gate_is_zero():
    graph, (nodes, is_present, query) = make_module(), make_inputs()
    edges = graph(nodes, is_present, query).edges
    assert_close(edges[1], edges[0])
    nodes[:, Node.BAG] += 1
    new_edges = graph(nodes, is_present, query).edges
    assert torch.equal(new_edges[1], edges[1]) and not torch.allclose(new_edges[2], edges[2])
    nn.init.constant_(graph.edge_gates[1].bias, -torch.inf)
    assert_close(graph(nodes, is_present, query).edges[2], edges[0])


@pytest.mark.parametrize("generator", ["full", "factored"])
def test_generated_matrices_differ_between_pairs_and_directions(generator):
    arcs = make_module(generator=generator).generated[0]
    output = arcs.transform_entities(torch.randn(SIZE).expand(2, 2, SIZE), torch.randn(2, SIZE))
    assert not torch.allclose(output[0, 0], output[0, 1])
    assert not torch.allclose(output[0], output[1])
