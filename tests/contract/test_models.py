"""The contract of every preset, and of other combinations of encoders and heads."""

import copy
import json
import random
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import factloom
from factloom.config.presets import MODELS
from factloom.config.schema import merge_settings, resolve_config
from factloom.experiments.variants import parse_variant
from factloom.inference.predictor import Predictor
from factloom.inference.probability import compute_probabilities
from factloom.inference.stages import extract_new_facts, find_known_facts
from factloom.io.datasets.splits import read_bags
from factloom.model.model import Model
from factloom.nn.encoders.base import ENCODERS
from factloom.nn.heads.base import HEADS, Targets
from factloom.training.optimizers import build_optimizers
from tests.support.factories import (
    TEMPLATES,
    TINY_CONFIG,
    make_instance,
    write_jsonl,
    write_triples,
)
from tests.support.networks import build_network_inputs

EPOCHS = 6
FIRST_EDGE_GATE = {"head.graph.edge_gates.0.weight", "head.graph.edge_gates.0.bias"}
# Each variant, with the parameters that get no gradient by its equations.
SUITE = {
    "default": set(),  # and the encoder, which is frozen after fine-tuning
    "fast": set(),
    "er-hg": FIRST_EDGE_GATE,
    "hg": set(),
    "background-att": set(),
    "keatt": set(),
    "apcnn": set(),
    "cnn": set(),
    "pcnn-one": set(),
    "pcnn-att": set(),
    "gcn-pdt": set(),
    "ra-bag-att": {"head.diagonal"},
    "katt": set(),
    "tohre": set(),
    "pare": set(),
    "keatt:network.score=concat:network.projection=separate": {"head.projection.weight"},
    "er-hg:network.generator=full:background.text_paths=true": FIRST_EDGE_GATE,
    "er-hg:encoder.kind=pcnn": FIRST_EDGE_GATE,
    "er-hg:encoder.kind=gcn": FIRST_EDGE_GATE,
    "er-hg:encoder.kind=transformer": FIRST_EDGE_GATE,
    **{
        f"{model}:network.background=true": {"head.diagonal"} if model == "ra-bag-att" else set()
        for model in ("pcnn-one", "ra-bag-att", "keatt", "katt", "tohre", "pare")
    },
}


class TrainedVariant(NamedTuple):
    name: str
    model: Model
    directory: Path


@pytest.fixture(scope="module", params=SUITE)
def variant(request, toy_dataset, transformer, tmp_path_factory):
    if "gcn" in request.param and not find_spec("en_core_web_sm"):
        pytest.skip("needs spaCy's en_core_web_sm")
    directory = tmp_path_factory.mktemp("variant")
    ids = sorted({entity for triple in toy_dataset.triples for entity in triple[::2]})
    entities = [{"id": entity, "types": [entity[:4], entity[-1]]} for entity in ids]
    extra_triples = [(head, "knows", tail) for head, tail in pairwise(ids)]
    kg = [
        toy_dataset.kg,
        write_jsonl(directory / "entities.jsonl", entities),
        write_triples(directory / "more.tsv", extra_triples),
    ]
    (tree := directory / "tree.csv").write_text("born_in,place\nworks_in,place\n")
    settings = {
        "encoder": {"transformer": transformer, "prune": 2, "window": 32},
        "network": {"tree": tree},
        "training": {"transformer_rate": 0.3, "batch_size": 32},
    }
    config = merge_settings(merge_settings(TINY_CONFIG, settings), parse_variant(request.param))
    out = directory / "model"
    model = factloom.train(toy_dataset.data, out, kg=kg, epochs=EPOCHS, config=config)
    return TrainedVariant(request.param, model, out)


@pytest.fixture(scope="module")
def instances(toy_dataset):
    """Bags of one to six conflicting sentences, with and without each kind of graph feature."""
    templates = [template for group in TEMPLATES.values() for template in group]
    pairs = list(dict.fromkeys(map(get_pair, toy_dataset.rows["train"])))[:40]
    pairs += [("Town02", "Town01"), ("Stranger", "Town01")]
    pairs += [(f"Town0{index}", "Town10") for index in range(8)]
    rng, relations = random.Random(0), list(TEMPLATES)
    return [
        make_instance(head, relations[index % 3], tail, template + " It rained." * rng.randrange(3))
        for index, (head, tail) in enumerate(pairs)
        for template in rng.sample(templates, 1 + index % 6)
    ]


@pytest.fixture(scope="module")
def bags_path(instances, tmp_path_factory):
    return write_jsonl(tmp_path_factory.mktemp("bags") / "bags.jsonl", instances)


@pytest.fixture(scope="module")
def bags(bags_path):
    return read_bags(bags_path)


@pytest.fixture(scope="module")
def predictions(variant, bags_path):
    return predict_facts(variant.model, bags_path)


def get_pair(instance):
    return instance["h"]["id"], instance["t"]["id"]


def predict_facts(model, path):
    """Return the score and the probability of each (head, relation, tail)."""
    return {
        (row["head"], row["relation"], row["tail"]): (row["score"], row["probability"])
        for row in factloom.predict(model, path).to_pylist()
    }


def test_suite_includes_every_preset():
    assert set(MODELS) <= set(SUITE)


def test_suite_includes_every_registered_encoder_and_head():
    configs = [resolve_config(parse_variant(name)) for name in SUITE]
    assert {config.encoder.kind for config in configs} == set(ENCODERS.list_names())
    assert {config.network.head for config in configs} == set(HEADS.list_names())


def test_training_on_toy_dataset_reaches_high_ap(variant, toy_dataset):
    assert factloom.evaluate(variant.model, toy_dataset.data / "test.jsonl")["ap"] > 0.9


def test_reloaded_model_gives_identical_predictions(variant, bags_path, predictions):
    assert predict_facts(variant.directory, bags_path) == predictions


def test_every_parameter_gets_a_gradient_and_an_optimizer(variant, bags):
    model, network = variant.model, copy.deepcopy(variant.model.classifier.networks[0]).train()
    multi_hot = torch.from_numpy(bags.to_multi_hot()).float()
    labels = (multi_hot @ torch.tensor([1.0, 2.0])).long()
    targets = Targets(multi_hot.to(network.device), labels.to(network.device))
    inputs = build_network_inputs(model, bags)
    network.compute_loss(inputs, np.arange(len(bags)), targets).backward()
    parameters = {
        name: parameter
        for name, parameter in network.named_parameters()
        if not (network.encoder.is_shared and name.startswith("encoder."))
    }
    gradients = {
        name: parameter.grad.to_dense()
        for name, parameter in parameters.items()
        if parameter.grad is not None
    }
    trained_names = {name for name, gradient in gradients.items() if gradient.any()}
    assert parameters.keys() - trained_names == SUITE[variant.name]
    assert all(gradient.isfinite().all() for gradient in gradients.values())
    optimized = [
        parameter
        for optimizer in build_optimizers(network, 0.1, model.config.training)
        for group in optimizer.param_groups
        for parameter in group["params"]
    ]
    trainable = [parameter for parameter in parameters.values() if parameter.requires_grad]
    assert sorted(map(id, optimized)) == sorted(map(id, trainable))


def test_predictions_ignore_padding_other_bags_and_sentence_order(
    variant, instances, predictions, tmp_path
):
    for pair in (get_pair(instances[index]) for index in (0, 18, -1)):
        bag = [instance for instance in instances if get_pair(instance) == pair]
        actual = predict_facts(variant.model, write_jsonl(tmp_path / "bag.jsonl", bag[::-1]))
        assert_allclose(list(actual.values()), [predictions[fact] for fact in actual], atol=2e-5)


def test_scores_ignore_labels_and_training_mode(variant, instances, bags, tmp_path):
    records = [{key: instance[key] for key in ("text", "h", "t")} for instance in instances]
    unlabeled_bags = read_bags(write_jsonl(tmp_path / "bags.jsonl", records), labeled=False)
    variant.model.classifier.networks[0].train()
    [labeled] = Predictor(variant.model).score_bags(bags)
    [unlabeled] = Predictor(variant.model).score_bags(unlabeled_bags)
    for name in ("scores", "na_scores", "support"):
        assert np.array_equal(getattr(labeled, name), getattr(unlabeled, name))


def test_extraction_keeps_every_fact_that_reaches_the_threshold(variant, bags):
    model, predictor = variant.model, Predictor(variant.model)
    [scored] = predictor.score_bags(bags)
    is_new = ~find_known_facts(model.graph, bags, model.relations)
    descending = np.sort(compute_probabilities(model, scored, are_new=True)[is_new])[::-1]
    gap_indices = np.flatnonzero(-np.diff(descending) > 1e-4)
    for index in gap_indices[[0, len(gap_indices) // 2, -1]]:
        facts = extract_new_facts(predictor, bags, descending[index : index + 2].mean())
        assert_allclose(facts["probability"], descending[: index + 1], atol=2e-5)
    assert not extract_new_facts(predictor, bags, 1.1)


def test_explanation_matches_prediction_and_has_normalized_weights(
    variant, instances, bags_path, predictions
):
    head, tail = get_pair(instances[18])
    explanation = factloom.explain(variant.model, bags_path, head=head, tail=tail)
    score, _ = predictions[explanation["head"], explanation["relation"], explanation["tail"]]
    assert list(explanation["score_after_adding"].values())[-1] == pytest.approx(score, abs=2e-5)
    assert len(explanation["sentences"]) == 6
    for key in ("sentences", "paths"):
        weights = [item["weight"] for item in explanation[key]]
        assert not weights or sum(weights) == pytest.approx(1, abs=1e-5)


def test_training_step_never_synchronizes_with_its_device(variant, bags):
    """The meta device has no values, so every read that would stall a GPU fails on it."""
    network = copy.deepcopy(variant.model.classifier.networks[0]).train().to("meta")
    multi_hot = torch.empty(len(bags), 2, device="meta")
    targets = Targets(multi_hot, multi_hot[:, 0].long(), multi_hot[:, 0].long())
    inputs = build_network_inputs(variant.model, bags)
    network.compute_loss(inputs, np.arange(len(bags)), targets).backward()
    assert all(parameter.grad.is_meta for parameter in network.support_classifier.parameters())


def test_training_runs_the_requested_epochs(variant):
    [epochs] = json.loads((variant.directory / "training.json").read_text())["epochs"]
    grouped_count = 2 if variant.name.startswith("ra-bag-att") else 0
    expected = [False] * (EPOCHS - grouped_count) + [True] * grouped_count
    assert [epoch["grouped"] for epoch in epochs] == expected


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_scores_on_cuda_match_the_cpu(variant, toy_dataset):
    model, bags = factloom.load(variant.directory), read_bags(toy_dataset.data / "test.jsonl")
    assert model.classifier.device.type == "cuda"
    [on_gpu] = Predictor(model).score_bags(bags)
    model.classifier.networks[0].cpu()
    [on_cpu] = Predictor(model).score_bags(bags)
    assert_allclose(on_gpu.scores, on_cpu.scores, atol=0.03)  # both may round to bfloat16
