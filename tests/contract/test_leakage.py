"""The leak guard: held-out facts and a pair's edges affect no weight, feature or score."""

import random
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings

import factloom
from factloom.config.schema import resolve_config
from factloom.features.extractor import GraphFeatureExtractor
from factloom.inference.predictor import Predictor
from factloom.io.datasets.splits import read_bags
from factloom.nn.architecture import Architecture
from factloom.training.splitting import NO_PAIRS
from factloom.utils.arrays import sort_unique
from factloom.utils.hashing import hash_unordered_pairs
from tests.support.factories import (
    NODES,
    TINY_CONFIG,
    ToyDataset,
    hash_pairs,
    make_graph,
    make_instance,
    triple_lists,
    write_jsonl,
    write_triples,
)
from tests.support.networks import make_bags

STATEMENT_PATTERNS = {  # of a statement id, and the head, relation and tail of its fact
    "wikidata": lambda s, h, r, t: [(h, f"p:{r}", s), (s, f"ps:{r}", t), (s, "source", "Atlas")],
    "reification": lambda s, h, r, t: [(s, "subject", h), (s, "predicate", r), (s, "object", t)],
    "symmetric": lambda s, h, r, t: [(h, "takes part in", s), (t, "takes part in", s)],
    "reused relation": lambda s, h, r, t: [(h, "has claim", s), (s, r, t)],
    "repeated relation": lambda s, h, r, t: [(h, r, s), (s, r, t)],
    "container": lambda s, h, r, t: [(h, f"{r} list", f"{h} {r}"), (f"{h} {r}", "member", t)],
    "two sources": lambda s, h, r, t: [
        (s + source, role, entity)
        for source in "ab"
        for role, entity in (("agent", h), ("theme", t))
    ],
}


@pytest.fixture(scope="module", params=["er-hg", "fast"])
def config(request):
    """One model with dense graph features, and one with hashed features and pretraining."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("factloom.training.pretraining.MIN_FACTS", 1)
        yield TINY_CONFIG | {"model": request.param}


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """Its graph has facts about entities outside the text, which pretraining can sample."""
    return ToyDataset(tmp_path_factory.mktemp("dataset"), unmentioned_count=20)


@pytest.fixture(scope="module")
def expected_outputs(dataset, config, tmp_path_factory):
    out = tmp_path_factory.mktemp("baseline")
    model = factloom.train(dataset.data, out, kg=dataset.kg, epochs=1, config=config)
    return collect_outputs(model, dataset)


def fit_extractor(graph, train, held_out=NO_PAIRS, settings=TINY_CONFIG):
    config = resolve_config(settings)
    spec = Architecture.from_config(config).features
    return GraphFeatureExtractor.fit(graph, train, held_out, NO_PAIRS, config, spec)


def collect_weights(model):
    return [weight.cpu().numpy() for weight in model.classifier.networks[0].state_dict().values()]


def collect_features(extractor, entity_hashes):
    """Return the features as arrays that do not depend on the graph's entity indices."""
    features, arrays = extractor.extract_features(entity_hashes), []
    if dense := features.dense:
        type_hashes = extractor.graph.entity_hashes[extractor.types[dense.types.values]]
        arrays += [dense.vectors, dense.has_vector, dense.context, dense.has_context]
        arrays += [dense.types.offsets, type_hashes]
        arrays += [dense.paths.offsets, dense.steps[dense.paths.values]]
    if features.hashed is not None:
        arrays += [features.hashed.offsets, features.hashed.values]
    assert arrays
    return arrays


def collect_outputs(model, dataset):
    """Return the weights of `model`, and its features and scores in every split of `dataset`."""
    arrays = collect_weights(model)
    for split in dataset.rows:
        bags = read_bags(dataset.data / f"{split}.jsonl")
        arrays += collect_features(model.classifier.feature_extractor, bags.pair_entity_hashes)
        for scored in Predictor(model).score_bags(bags):
            arrays += [scored.scores, scored.na_scores, scored.support]
    return arrays


def assert_arrays_equal(actual, expected):
    assert all(np.array_equal(*arrays) for arrays in zip(actual, expected, strict=True))


def assert_pair_edges_change_no_feature(other_triples, config, directory):
    """Compare the features of the training pair (e0, e1) with and without its edges and types."""
    pairs = [("e0", "e1"), ("e1", "e0"), ("e0", "e2"), ("e3", "e1"), ("e2", "e3")]
    rows = [make_instance(head, "NA", tail, "{h} and {t}") for head, tail in pairs]
    train = make_bags(rows, directory)
    other_types = [{"id": node, "types": ["e1", "thing"]} for node in NODES[2:]]
    pair_triples = [("e0", "p", "e1"), ("e1", "new", "e0")]
    pair_types = [{"id": "e0", "types": ["e1"]}]

    def compute_features(triples, types):
        extractor = fit_extractor(make_graph(triples, types), train, settings=config)
        return collect_features(extractor, hash_pairs(*pairs[:2]))

    assert_arrays_equal(
        compute_features(other_triples + pair_triples, other_types + pair_types),
        compute_features(other_triples, other_types),
    )


def build_statements(pattern, facts):
    return [
        triple
        for index, fact in enumerate(facts)
        for triple in STATEMENT_PATTERNS[pattern](f"statement {index}", *fact)
    ]


def list_connected_ids(graph):
    return graph.entities["id"].take(sort_unique(graph.triples[:, ::2])).to_pylist()


def assert_statements_change_no_feature(dataset, config, statements):
    train, test = (read_bags(dataset.data / f"{split}.jsonl") for split in ("train", "test"))
    entity_hashes = np.concatenate([train.pair_entity_hashes, test.pair_entity_hashes])

    def compute_features(triples):
        extractor = fit_extractor(make_graph(triples), train, sort_unique(test.pair_hashes), config)
        return collect_features(extractor, entity_hashes)

    expected = compute_features(dataset.triples)
    assert_arrays_equal(compute_features(dataset.triples + statements), expected)


def test_permuted_held_out_labels_change_nothing(dataset, expected_outputs, config, tmp_path):
    for split, rows in dataset.rows.items():
        labels = [row["relation"] for row in rows]
        if split != "train":
            random.Random(0).shuffle(labels)
        relabeled = [row | {"relation": label} for row, label in zip(rows, labels, strict=True)]
        write_jsonl(tmp_path / "data" / f"{split}.jsonl", relabeled)
    data, out = tmp_path / "data", tmp_path / "model"
    model = factloom.train(data, out, kg=dataset.kg, epochs=1, config=config)
    assert_arrays_equal(collect_outputs(model, dataset), expected_outputs)


def test_held_out_triples_inverses_and_types_change_nothing(
    dataset, expected_outputs, config, tmp_path
):
    rows, kg = dataset.rows["valid"] + dataset.rows["test"], tmp_path / "kg"
    pairs = [(row["h"]["id"], row["t"]["id"]) for row in rows]
    triples = [(head, "born_in", tail) for head, tail in pairs]
    triples += [(tail, "a new inverse", head) for head, tail in pairs]
    write_triples(kg / "triples.tsv", dataset.triples + triples)
    write_jsonl(kg / "entities.jsonl", [{"id": head, "types": [tail]} for head, tail in pairs])
    model = factloom.train(dataset.data, tmp_path / "model", kg=kg, epochs=1, config=config)
    assert_arrays_equal(collect_outputs(model, dataset), expected_outputs)


def test_entity_with_only_a_held_out_triple_changes_no_weight(dataset, config, tmp_path):
    extra_rows = {
        "train": [make_instance("Person001", "NA", "Town19", "We saw {h} leave {t} for Zembla.")],
        "test": [make_instance("Person002", "born_in", "Zembla", "{h} was born in {t}.")],
    }
    data, out = tmp_path / "data", tmp_path / "model"
    for split, rows in dataset.rows.items():
        write_jsonl(data / f"{split}.jsonl", rows + extra_rows.get(split, []))

    def train_weights(*extra_triples):
        kg = write_triples(tmp_path / "kg.tsv", [*dataset.triples, *extra_triples])
        return collect_weights(factloom.train(data, out, kg=kg, epochs=1, config=config))

    assert_arrays_equal(train_weights(("Person002", "born_in", "Zembla")), train_weights())


@settings(max_examples=10)
@given(triple_lists)
def test_training_pair_features_ignore_its_edges(tmp_path_factory, config, triples):
    other_triples = [triple for triple in triples if set(triple[::2]) != {"e0", "e1"}]
    assert_pair_edges_change_no_feature(other_triples, config, tmp_path_factory.mktemp("bags"))


def test_context_of_entity_with_no_other_triple_ignores_pair_edges(tmp_path):
    assert_pair_edges_change_no_feature([("e1", "p", "e2")], TINY_CONFIG, tmp_path)


def test_random_labels_and_constant_text_give_base_rate_ap(tmp_path, config):
    rng, triples, rows = random.Random(0), [], {"train": [], "valid": [], "test": []}
    names = [f"E{index:03}" for index in range(300)]
    for head, tail in rng.sample(list(combinations(names, 2)), 4000):
        relation = rng.choice(["p", "NA", "NA"])
        split = rng.choices(list(rows), [5, 1, 4])[0]
        rows[split].append(make_instance(head, relation, tail, "{h} and {t}"))
        if relation == "p":
            triples += [(head, "p", tail), (tail, "inverse of p", head)]
    data, kg = tmp_path / "data", write_triples(tmp_path / "kg.tsv", triples)
    for split, records in rows.items():
        write_jsonl(data / f"{split}.jsonl", records)
    model = factloom.train(data, tmp_path / "model", kg=kg, epochs=4, config=config)
    metrics = factloom.evaluate(model, data / "test.jsonl")
    assert metrics["ap"] == pytest.approx(metrics["facts"] / metrics["pairs"], abs=0.04)


@pytest.mark.parametrize("pattern", STATEMENT_PATTERNS)
def test_statement_nodes_change_no_feature(dataset, config, pattern):
    assert_statements_change_no_feature(dataset, config, build_statements(pattern, dataset.triples))


def test_guard_removes_every_statement_node_with_repeated_relation(dataset):
    train, test = (read_bags(dataset.data / f"{split}.jsonl") for split in ("train", "test"))
    graph = make_graph(dataset.triples + build_statements("repeated relation", dataset.triples))
    extractor = fit_extractor(graph, train, sort_unique(test.pair_hashes), {"model": "fast"})
    connected_ids = list_connected_ids(extractor.graph)
    assert connected_ids and not any(node.startswith("statement") for node in connected_ids)


def test_reification_with_unasserted_statements_changes_no_feature(dataset, config):
    """For every two statements of a triple, one more relates two entities that have no edge."""
    people = sorted({head for head, relation, _ in dataset.triples if relation == "citizen_of"})
    pairs = random.Random(0).sample(list(combinations(people, 2)), len(dataset.triples) // 2)
    unasserted = [(head, "knows", tail) for head, tail in pairs]
    statements = build_statements("reification", dataset.triples + unasserted)
    assert_statements_change_no_feature(dataset, config, statements)


def test_guard_removes_single_statement_node_and_keeps_real_path(tmp_path):
    facts = [("Ada", "born in", "Bath"), ("Ada", "works for", "Acme"), ("Acme", "in", "Bath")]
    facts += [("Bob", "works for", "Zeta"), ("Cy", "works for", "Zeta"), ("Zeta", "in", "Bath")]
    statement = [("Ada", "p:born", "S1"), ("S1", "ps:born", "Bath")]
    rows = [
        make_instance("Ada", "born in", "Bath", "{h} and {t}"),
        make_instance("Bob", "NA", "Zeta", "{h} and {t}"),
    ]
    graph = fit_extractor(make_graph(facts + statement), make_bags(rows, tmp_path)).graph
    assert list_connected_ids(graph) == ["Acme", "Ada", "Bath", "Bob", "Cy", "Zeta"]


@pytest.mark.parametrize("spelling", ["Film director", "film_director", "cineast", "x://y/Maker"])
def test_type_that_repeats_a_triple_is_removed_in_any_spelling(spelling):
    entities = [
        {"id": "Ann", "types": [spelling, "person"]},
        {"id": "a song", "name": "Film director"},
        {"id": "x://z/Maker", "name": "film director", "aliases": ["cineast"]},
    ]
    graph = make_graph([("Ann", "is", "x://z/Maker")], entities)
    guarded = graph.remove_pairs(hash_unordered_pairs(hash_pairs(("Ann", "x://z/Maker"))))
    assert graph.entities["id"].take(guarded.types[:, 1]).to_pylist() == ["person"]


def test_entity_vectors_of_graph_with_only_dataset_pairs_predict_relations(tmp_path):
    rng, signatures = random.Random(0), [("born", "town"), ("wrote", "book"), ("joined", "firm")]
    facts = sorted(
        {
            (f"person{rng.randrange(80)}", relation, f"{tail_type}{rng.randrange(30)}")
            for relation, tail_type in signatures * 150
        }
    )
    rng.shuffle(facts)
    rows = [make_instance(*fact, "{h} and {t}") for fact in facts]
    train, test = make_bags(rows[100:], tmp_path), make_bags(rows[:100], tmp_path)
    extractor = fit_extractor(make_graph(facts), train, sort_unique(test.pair_hashes))

    def compute_differences(bags):
        vectors = extractor.extract_features(bags.pair_entity_hashes).dense.vectors
        return vectors[:, 1] - vectors[:, 0]

    probe = np.linalg.lstsq(compute_differences(train), train.to_multi_hot().astype(float))[0]
    assert np.mean((compute_differences(test) @ probe).argmax(1) == test.labels.values) > 0.9


def test_evaluate_rejects_trained_pairs_unless_held_out(toy_dataset, trained_model, tmp_path):
    graph_rows = [
        make_instance(tail, "NA", head, "{h} has {t}")
        for head, relation, tail in toy_dataset.triples
        if relation == "in"
    ]
    rows = [*graph_rows[:3], toy_dataset.rows["train"][0], toy_dataset.rows["test"][0]]
    path, out = write_jsonl(tmp_path / "other.jsonl", rows), tmp_path / "model"
    with pytest.raises(factloom.LeakError, match=r"4 of the 5 pairs.*train --hold-out"):
        factloom.evaluate(trained_model, path)
    factloom.train(
        toy_dataset.data, out, kg=toy_dataset.kg, epochs=1, hold_out=path, config=TINY_CONFIG
    )
    assert factloom.evaluate(out, path)["pairs"] == 5
