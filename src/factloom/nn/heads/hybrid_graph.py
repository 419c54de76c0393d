"""ER-HG's edge-reasoning graph convolution and readout (Shen et al., section 3.4)."""

from enum import IntEnum
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from factloom.config.schema import NetworkConfig
from factloom.nn.heads.base import HEADS, Dropout, Head, HeadInput, HeadOutput, Targets
from factloom.nn.node_encoder import BagEncoder


class Node(IntEnum):
    BAG = 0
    HEAD = 1
    TAIL = 2
    HEAD_TYPE = 3
    TAIL_TYPE = 4
    PATHS = 5
    HEAD_CONTEXT = 6
    TAIL_CONTEXT = 7


ENTITY_NODES = slice(Node.HEAD, Node.TAIL + 1)
EDGE_TYPES = [
    [(Node.HEAD, Node.HEAD_TYPE), (Node.TAIL, Node.TAIL_TYPE)],
    [(Node.HEAD, Node.HEAD_CONTEXT), (Node.TAIL, Node.TAIL_CONTEXT)],
    [(Node.HEAD, Node.BAG)],
    [(Node.TAIL, Node.BAG)],
    [(Node.HEAD, Node.PATHS)],
    [(Node.TAIL, Node.PATHS)],
]
# Arcs of one type share their parameters: each edge type in each direction, and the self loops.
ARC_TYPES = [
    *EDGE_TYPES,
    *([(target, source) for source, target in edges] for edges in EDGE_TYPES),
    [(node, node) for node in Node],
]


def _create_uniform_parameter(*shape: int, fan_in: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape).uniform_(-1, 1) * (3 / fan_in) ** 0.5)


class TypedArcs(nn.Module):
    """Each node's input over the fixed arcs: Σ gate · (W x + b), by arc type (eqs. 15–16)."""

    sources: Tensor
    targets: Tensor
    type_ids: Tensor

    def __init__(self, size: int):
        super().__init__()
        arcs = [(*arc, type_id) for type_id, group in enumerate(ARC_TYPES) for arc in group]
        columns = zip(("sources", "targets", "type_ids"), torch.tensor(arcs).T, strict=True)
        for name, column in columns:
            self.register_buffer(name, column.clone(), persistent=False)
        # The last column computes the gate.
        self.weight = _create_uniform_parameter(len(ARC_TYPES), size, size + 1, fan_in=size)
        self.bias = nn.Parameter(torch.zeros(len(ARC_TYPES), 1, size + 1))

    def forward(self, states: Tensor, is_present: Tensor) -> Tensor:
        """Map `states` [8, B, d] and `is_present` [8, B, 1] to summed messages [8, B, d]."""
        weight = self.weight.index_select(0, self.type_ids)
        bias = self.bias.index_select(0, self.type_ids)
        outputs = torch.baddbmm(bias, states.index_select(0, self.sources), weight)
        messages, gate_logits = outputs.split(states.shape[2], dim=2)
        gated_messages = messages * (gate_logits.sigmoid() * is_present[self.sources])
        return torch.zeros_like(states).index_add_(0, self.targets, gated_messages)


class GeneratedArcs(nn.Module):
    """The arcs head → tail and tail → head, whose matrices each pair generates from its edge z.

    With `is_full`, a matrix is reshape(tanh(A z + a)) / √d as in GP-GNN, with d³ weights per arc.
    Otherwise it is U diag(tanh(A z + a)) Vᵀ, with 3d².
    """

    def __init__(self, size: int, is_full: bool):
        super().__init__()
        self.generator = nn.Linear(size, 2 * (size * size if is_full else size))
        self.factors = None if is_full else _create_uniform_parameter(2, 2, size, size, fan_in=size)
        self.gate = _create_uniform_parameter(2, size, 1, fan_in=size)
        self.gate_bias = nn.Parameter(torch.zeros(2, 1, 1))
        self.bias = nn.Parameter(torch.zeros(2, 1, size))

    def transform_entities(self, entities: Tensor, edge: Tensor) -> Tensor:
        """Multiply the heads and tails `entities` [2, B, d] by the matrices of `edge` [B, d]."""
        bag_count, size = edge.shape
        generated = self.generator(edge).tanh().view(bag_count, 2, -1).transpose(0, 1)
        if self.factors is not None:
            return (entities @ self.factors[0] * generated) @ self.factors[1]
        return (generated.unflatten(2, (size, size)) * entities[:, :, None]).sum(3) / size**0.5

    def forward(self, entities: Tensor, edge: Tensor) -> Tensor:
        """Return the messages [2, B, d] that the head and the tail receive from each other."""
        gate = torch.baddbmm(self.gate_bias, entities, self.gate).sigmoid()
        return (gate * (self.transform_entities(entities, edge) + self.bias)).flip(0)


class ReasoningOutput(NamedTuple):
    nodes: Tensor  # [B, 8, d] after the last layer
    edges: list[Tensor]  # z before the first layer and after each; empty without edge reasoning
    weights: Tensor  # [B, 8], or [B, 9] with the edge: the readout's attention
    readout: Tensor  # [B, d]


class HybridGraph(nn.Module):
    def __init__(self, config: NetworkConfig):
        super().__init__()
        size, layers = config.width, range(config.layers)
        self.typed = nn.ModuleList(TypedArcs(size) for _ in layers)
        self.edge = nn.Linear(3 * size, size) if config.edge_reasoning else None
        if self.edge:
            is_full = config.generator == "full"
            self.generated = nn.ModuleList(GeneratedArcs(size, is_full) for _ in layers)
            self.edge_gates = nn.ModuleList(nn.Linear(size, size) for _ in layers)
        self.key = nn.Linear(size, size)

    def forward(self, nodes: Tensor, is_present: Tensor, query: Tensor) -> ReasoningOutput:
        """`nodes` is [B, 8, d], `is_present` is [B, 8], and `query` [B, d] is tail − head."""
        mask = is_present.T[..., None]
        states = torch.where(mask, nodes.transpose(0, 1), 0)
        edges = [self._compute_candidate_edge(states)] if self.edge else []
        for layer, typed_arcs in enumerate(self.typed):
            messages = typed_arcs(states, mask)
            if edges:
                messages[ENTITY_NODES] += self.generated[layer](states[ENTITY_NODES], edges[0])
                candidate = self._compute_candidate_edge(states)  # eqs. 37–39
                edges.append(edges[-1].lerp(candidate, self.edge_gates[layer](candidate).sigmoid()))
            states = messages.relu() * mask

        features = states
        if edges:
            features = torch.cat([states, edges[-1][None]])
            mask = torch.cat([mask, mask[Node.HEAD, None]])
        scores = (self.key(features).tanh() * query).sum(2, keepdim=True)  # eqs. 40–43
        weights = scores.masked_fill(~mask, -torch.inf).softmax(0)
        readout = (weights * features).sum(0)
        return ReasoningOutput(states.transpose(0, 1), edges, weights[..., 0].T, readout)

    def _compute_candidate_edge(self, states: Tensor) -> Tensor:
        """Return the edge vector [B, d] of the head and tail in `states` (eq. 36)."""
        assert self.edge
        head, tail = states[ENTITY_NODES]
        return self.edge(torch.cat([head, tail - head, tail], dim=1)).tanh()


@HEADS.register("hybrid-graph")
class HybridGraphHead(Head):
    """Adds the bag as a node to the graph features, and classifies the readout (eqs. 44–47)."""

    is_single_label = False
    requires_nodes = True

    def __init__(self, config: NetworkConfig, input_size: int, class_count: int):
        super().__init__()
        self.bag, self.graph = BagEncoder(input_size, config.width), HybridGraph(config)
        self.dropout = Dropout(config.dropout)
        self.classifier = nn.Linear(config.width, class_count, bias=False)

    def forward(self, batch: HeadInput) -> HeadOutput:
        logits, sentence_weights, node_weights = self._compute_logits(batch)
        return HeadOutput(logits.softmax(1), sentence_weights, node_weights)

    def compute_loss(self, batch: HeadInput, targets: Targets) -> Tensor:
        """Return the cross-entropy, with one term for each of a bag's labels."""
        is_na = 1 - targets.multi_hot.amax(1, keepdim=True)
        class_targets = torch.cat([is_na, targets.multi_hot], dim=1)
        return F.cross_entropy(self._compute_logits(batch)[0], class_targets)

    def _compute_logits(self, batch: HeadInput) -> tuple[Tensor, Tensor, Tensor]:
        """Return the logits [B, K], the sentence weights and the node weights."""
        assert batch.nodes
        pairs = batch.pairs
        bag_vectors, weights = self.bag(batch.sentences, pairs.row_bag_ids, pairs.bag_count)
        nodes = torch.cat([bag_vectors[:, None], batch.nodes.vectors], dim=1)
        is_present = F.pad(batch.nodes.is_present, (1, 0), value=1)
        output = self.graph(nodes, is_present, batch.nodes.query)
        return self.classifier(self.dropout(output.readout)), weights, output.weights
