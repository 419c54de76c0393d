"""The explanation of one pair (ER-HG's Table 6): the attention weights, and the score after adding
each kind of feature."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from factloom.config.schema import FEATURE_KINDS, FeatureKind
from factloom.data.bags import Bags
from factloom.execution.device import use_deterministic_algorithms
from factloom.inference.facts import build_path_triples
from factloom.inference.predictor import Predictor
from factloom.inference.probability import compute_probabilities
from factloom.io.datasets.instances import Instance, build_bags
from factloom.kg.paths import PathFinder
from factloom.model.model import Model, assign_folds
from factloom.nn.batches import NetworkInputs
from factloom.nn.heads.base import HeadInput, HeadOutput
from factloom.nn.heads.hybrid_graph import Node


@torch.inference_mode()
def explain_pair(model: Model, bags: Bags, relation: str | None) -> dict[str, Any]:
    """Explain `relation`, by default the best-scoring one, for the only pair of `bags`."""
    [scored] = Predictor(model).score_bags(bags)
    index = model.relations.index(relation) if relation else int(scored.scores.argmax())
    enabled_kinds = model.classifier.architecture.features.kinds
    kinds = [kind for kind in FEATURE_KINDS if kind in enabled_kinds]
    cumulative_scores = {
        kind: _run_network(model, bags, kinds[:count])[2].scores[0, 1 + index].item()
        for count, kind in enumerate(kinds, 1)
    }
    inputs, batch, output = _run_network(model, bags, kinds)
    weights = output.sentence_weights.expand(-1, 1 + len(model.relations))[:, 1 + index].tolist()
    sentences = [
        _describe_row(bags, row) | {"weight": weight, "support": float(scored.support[row, index])}
        for row, weight in zip(inputs.texts.rows.values, weights, strict=True)
    ]
    paths = _describe_paths(model, inputs, batch.nodes.path_weights.tolist()) if batch.nodes else []
    node_names = [*(node.name.lower() for node in Node), "edge"]
    node_weights = [] if output.node_weights is None else output.node_weights[0].tolist()
    head, tail = bags.entities.take(bags.pairs[0]).to_pylist()
    return {
        "head": head["id"],
        "relation": model.relations[index],
        "tail": tail["id"],
        "head_name": head["name"],
        "relation_name": model.graph.get_relation_names(model.relations)[index].as_py(),
        "tail_name": tail["name"],
        "score": float(scored.scores[0, index]),
        "probability": float(compute_probabilities(model, scored)[0, index]),
        "sentences": sorted(sentences, key=lambda sentence: -sentence["weight"]),
        "paths": sorted(paths, key=lambda path: -path["weight"]),
        "nodes": dict(zip(node_names, node_weights, strict=False)),
        "score_after_adding": cumulative_scores,
    }


def compute_contributions(model: Model, fact: Mapping[str, Any]) -> dict[str, float]:
    """Return the score of `fact` from its evidence, after adding each kind of feature."""
    is_value = fact.get("tail_kind") == "value"
    if is_value or not fact["evidence"] or fact["relation"] not in model.relations:
        return {}
    instances = (
        Instance(
            evidence["sentence"],
            (fact["head"], fact["head_name"], *evidence["head_span"]),
            (fact["tail"], fact["tail_name"], *evidence["tail_span"]),
            (),
        )
        for evidence in fact["evidence"]
    )
    return explain_pair(model, build_bags(instances), fact["relation"])["score_after_adding"]


def _run_network(
    model: Model, bags: Bags, kinds: list[FeatureKind]
) -> tuple[NetworkInputs, HeadInput, HeadOutput]:
    """Apply the network that scores the only pair of `bags`, with just the features of `kinds`."""
    classifier, bag_indices = model.classifier, np.array([0])
    network = classifier.networks[assign_folds(bags.pair_hashes, len(classifier.networks))[0]]
    features = classifier.feature_extractor.extract_features(bags.pair_entity_hashes, kinds)
    inputs = NetworkInputs.from_bags(bags, classifier.tokenizer, features, model.config)
    with use_deterministic_algorithms(network.device):
        row_vectors = network.encode_rows(inputs.texts, bag_indices).vectors
        batch = network.build_head_input(row_vectors, inputs, bag_indices)
        return inputs, batch, network.head(batch)


def _describe_row(bags: Bags, row: int) -> dict[str, Any]:
    sentence_index, *spans = bags.rows.values[row].tolist()
    return {
        "sentence": bags.sentences["text"][sentence_index].as_py(),
        "head_span": spans[:2],
        "tail_span": spans[2:],
    }


def _describe_paths(
    model: Model, inputs: NetworkInputs, weights: list[float]
) -> list[dict[str, Any]]:
    """Return the graph paths, each with two `triples`, then the text paths, with two `hops`."""
    graph, features = model.classifier.feature_extractor.graph, inputs.features.dense
    assert features
    pairs, hops = inputs.features.entities, features.hops
    graph_paths = PathFinder(graph).find_top_paths(pairs, len(features.paths.values))
    [path_triples] = build_path_triples(graph, pairs, graph_paths).to_pylist()
    paths = [{"triples": triples} for triples in path_triples]
    for hop_indices in features.text_paths.values[:, ::2]:
        paths.append({"hops": [_describe_row(hops, row) for row in hops.rows.offsets[hop_indices]]})
    return [path | {"weight": weight} for path, weight in zip(paths, weights, strict=True)]
