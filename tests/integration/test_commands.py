"""Each command from end to end, through Python and through the command line."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

import factloom
from factloom.api.run import EXAMPLE_DIRECTORY
from factloom.config.schema import AlignmentConfig
from factloom.io.datasets.splits import read_bags
from factloom.nn.network import Network
from factloom.supervision.splits import TRAIN, assign_splits
from factloom.training.trainer import MAX_STEP_ROWS
from factloom.utils.hashing import hash_unordered_pairs
from tests.support.docs import ROOT
from tests.support.factories import (
    TEMPLATES,
    TINY_CONFIG,
    hash_pairs,
    make_instance,
    read_jsonl,
    run_command,
    write_jsonl,
    write_triples,
)

MANUAL_SENTENCE = "Niels Bohr was born in Copenhagen."


def list_triples(facts):
    return [(fact["head"], fact["relation"], fact["tail"]) for fact in facts]


def read_example_triples(name):
    return {tuple(line.split("\t")) for line in (EXAMPLE_DIRECTORY / name).read_text().splitlines()}


def test_run_on_the_example_finds_withheld_facts_with_evidence(tmp_path):
    result = run_command("run", "--example", "--epochs", 6, "--out", tmp_path)
    assert result.returncode == 0, result.stderr
    facts, known = read_jsonl(tmp_path / "facts.jsonl"), read_example_triples("kg/triples.tsv")
    assert len(read_example_triples("withheld.tsv") & set(list_triples(facts[:15]))) >= 5
    assert not known & set(list_triples(facts))
    probabilities = [fact["probability"] for fact in facts]
    assert probabilities == sorted(probabilities, reverse=True)
    assert facts[0]["head_name"] in result.stdout

    corpus = EXAMPLE_DIRECTORY / "corpus.jsonl"
    texts = {document["id"]: document["text"] for document in read_jsonl(corpus)}
    names = {
        entity["id"]: [entity["name"], *entity["aliases"]]
        for entity in read_jsonl(EXAMPLE_DIRECTORY / "kg/entities.jsonl")
    }
    for fact in facts:
        for evidence in fact["evidence"]:
            assert evidence["sentence"] in texts[evidence["document"]]
            for role in ("head", "tail"):
                mention = evidence["sentence"][slice(*evidence[f"{role}_span"])]
                assert any(mention in name for name in names.get(fact[role], [fact[role]]))
        for path in fact["paths"]:
            first, second = list_triples(path)
            assert {first, second} <= known
            assert set(first[::2]) ^ set(second[::2]) == {fact["head"], fact["tail"]}
    assert any(fact["paths"] for fact in facts)

    # The manual's example sentence.
    [table] = factloom.Extractor(factloom.load(tmp_path)).extract([MANUAL_SENTENCE])
    assert list_triples(table.to_pylist()) == [("niels_bohr", "born_in", "copenhagen")]
    assert all(MANUAL_SENTENCE in (ROOT / f"docs/{x}.md").read_text() for x in ("python", "review"))
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert {"auc", "ap", "max_f1", "p@100"} < metrics.keys()
    columns = "score", "probability"  # their last digits depend on the threshold
    assert factloom.extract(tmp_path, corpus).to_pylist() == [
        fact | {name: pytest.approx(fact[name], abs=1e-5) for name in columns} for fact in facts
    ]


def test_train_without_graph_or_validation_file_uses_word_vectors(toy_dataset, tmp_path):
    write_jsonl(tmp_path / "data/train.jsonl", toy_dataset.rows["train"])
    (vectors := tmp_path / "glove.txt").write_text("born 1 0 0\nworks 0 1 0\nvisited 0 0 1\n")
    config = TINY_CONFIG | {"words": {"vectors": vectors}}
    model = factloom.train(tmp_path / "data", tmp_path / "model", epochs=8, config=config)
    classifier = model.classifier
    assert classifier.networks[0].encoder.words.embedding_dim == 3
    assert len(classifier.held_out_pair_hashes)
    assert not np.isin(classifier.held_out_pair_hashes, classifier.trained_pair_hashes).any()
    assert factloom.evaluate(tmp_path / "model", toy_dataset.data / "test.jsonl")["ap"] > 0.9


def test_train_without_epochs_stops_early_and_keeps_the_best_epoch(toy_dataset, tmp_path):
    factloom.train(toy_dataset.data, tmp_path, config=TINY_CONFIG)
    [epochs] = json.loads((tmp_path / "training.json").read_text())["epochs"]
    assert 1 < len(epochs) < 60
    ap = factloom.evaluate(tmp_path, toy_dataset.data / "valid.jsonl")["ap"]
    assert ap == pytest.approx(max(epoch["valid_ap"] for epoch in epochs), 1e-3)


@pytest.mark.usefixtures("short_embedding")
def test_train_seed_determines_the_weights(toy_dataset, tmp_path):
    def train_weights(seed):
        factloom.train(toy_dataset.data, tmp_path, epochs=1, seed=seed, config=TINY_CONFIG)
        return (tmp_path / "network-0.safetensors").read_bytes()

    assert train_weights(1) == train_weights(1) != train_weights(2)


def test_run_recovers_facts_that_were_sampled_as_negatives(toy_dataset, tmp_path, monkeypatch):
    """Every NA pair is sampled here, and the model trains for long enough to memorize them."""
    monkeypatch.setattr("factloom.training.trainer.MIN_BATCHES", 4)
    triples = toy_dataset.triples
    hidden = [triple for triple in triples if triple[1] in ("born_in", "works_in")][::7]
    kg = write_triples(tmp_path / "kg.tsv", [triple for triple in triples if triple not in hidden])
    result = factloom.run(toy_dataset.corpus, kg, tmp_path / "out", epochs=20, config=TINY_CONFIG)
    pair_hashes = hash_unordered_pairs(hash_pairs(*(triple[::2] for triple in hidden)))
    is_sampled = assign_splits(pair_hashes, AlignmentConfig()) == TRAIN
    assert np.isin(pair_hashes[is_sampled], result.model.classifier.trained_pair_hashes).all()
    extracted = set(list_triples(result.facts.to_pylist()))
    assert np.array([triple in extracted for triple in hidden])[is_sampled].mean() > 0.85


def test_run_finds_stated_facts_when_graph_coverage_reveals_the_labels(tmp_path, caplog):
    """Each person has one edge, so only the known facts have no other edge."""
    triples, documents, missing = [], [], set()
    for index in range(240):
        person, towns = f"Person{index:03}", [f"Town{(index + k) % 19:02}" for k in range(3)]
        known_relation, other_relation = ("born_in", "works_in")[:: 1 if index % 2 else -1]
        triples.append((person, known_relation, towns[0]))
        statements = [(known_relation, towns[0]), ("NA", towns[1])]
        if index % 7 == 0:
            statements.append((other_relation, towns[2]))
            missing.add((person, other_relation, towns[2]))
        documents += [
            make_instance(person, relation, town, TEMPLATES[relation][index // 2 % 2])
            for relation, town in statements
        ]
    corpus = write_jsonl(tmp_path / "corpus.jsonl", documents)
    kg = write_triples(tmp_path / "kg.tsv", triples)
    result = factloom.run(corpus, kg, tmp_path / "out", epochs=8, config=TINY_CONFIG)
    assert len(missing & set(list_triples(result.facts.to_pylist()))) > 0.9 * len(missing)
    assert "held-out metrics will be too high" in caplog.text


def test_command_line_aligns_trains_evaluates_predicts_and_extracts(toy_dataset, tmp_path):
    data, model, config = tmp_path / "data", tmp_path / "model", tmp_path / "tiny.toml"
    config.write_text('model = "fast"\n[network]\nwidth = 16\n[training]\nlearning_rate = 0.01')
    kg_option = "--kg", toy_dataset.kg
    result = run_command("align", "--corpus", toy_dataset.corpus, *kg_option, "--out", data)
    assert "Left out 2 relations" in result.stderr and "citizen_of (0 of" in result.stderr
    training_options = "--epochs", 5, "--config", config
    run_command("train", "--data", data, *kg_option, "--out", model, *training_options)
    assert len(factloom.load(model).classifier.networks) == 2
    result = run_command("evaluate", model, data / "test.jsonl.gz", "--json")
    assert json.loads(result.stdout)["ap"] > 0.9

    unlabeled = make_instance("Stranger", None, "Town01", "{h} was born in {t}.")
    del unlabeled["relation"]
    bags = write_jsonl(tmp_path / "pairs.jsonl", [unlabeled])
    run_command("predict", model, bags, "--out", tmp_path / "scores.jsonl")
    scores = read_jsonl(tmp_path / "scores.jsonl")
    expected = [("Stranger", relation, "Town01") for relation in ("born_in", "works_in")]
    assert list_triples(scores) == expected
    assert list(scores[0]) == ["head", "relation", "tail", "score", "probability"]

    candidates = (("Person000", "works_in", f"Town0{index}") for index in range(9))
    new_triple = next(triple for triple in candidates if triple not in toy_dataset.triples)
    corpus = tmp_path / "news.txt"
    corpus.write_text(f"It rained [/b]. Person000 works in {new_triple[2]}.")
    run_command("extract", model, "--corpus", corpus, "--out", tmp_path / "facts.jsonl")
    assert list_triples(read_jsonl(tmp_path / "facts.jsonl")) == [new_triple]


def test_check_command_prints_the_result_as_text_or_json(toy_dataset, tmp_path):
    (kg := tmp_path / "kg.tsv").write_text(toy_dataset.kg.read_text(), "utf-16")
    result = run_command(
        "check", "--corpus", toy_dataset.corpus, "--encoding", "utf-16", "--kg", kg
    )
    assert result.stdout == f"{factloom.check(toy_dataset.corpus, toy_dataset.kg)}\n"
    report = json.loads(run_command("check", "--data", toy_dataset.data, "--json").stdout)
    assert report["splits"]["train"]["rows"] == len(toy_dataset.rows["train"])


def test_predict_threshold_keeps_rows_where_either_number_reaches_it(toy_dataset, trained_model):
    path = toy_dataset.data / "test.jsonl"
    all_rows = factloom.predict(trained_model, path).to_pylist()
    assert len(all_rows) == 2 * len(read_bags(path))
    expected = [row for row in all_rows if max(row["score"], row["probability"]) >= 0.1]
    assert factloom.predict(trained_model, path, threshold=0.1).to_pylist() == expected != all_rows


def test_extract_scores_every_row_of_a_bag_larger_than_a_batch(trained_model, tmp_path):
    documents = [{"text": f"Person000 once visited Land0 in {year}."} for year in range(1500)]
    documents.append({"id": "last", "text": "Person000 was born in Land0."})
    corpus = write_jsonl(tmp_path / "corpus.jsonl", documents)
    facts = factloom.extract(trained_model, corpus, threshold=0).to_pylist()
    fact = facts[list_triples(facts).index(("Person000", "born_in", "Land0"))]
    assert fact["evidence"][0]["document"] == "last"


def test_training_step_reads_a_bounded_sample_of_a_huge_bag(tmp_path, monkeypatch):
    rows = [
        make_instance(f"P{index}", relation, "Town", TEMPLATES[relation][0])
        for index, relation in enumerate([*TEMPLATES] * 9)
    ]
    rows += [
        make_instance("Ann", "NA", "Town", f"{{h}} saw {{t}} {index}")
        for index in range(MAX_STEP_ROWS + 2000)
    ]
    write_jsonl(tmp_path / "train.jsonl", rows)
    write_jsonl(tmp_path / "valid.jsonl", [make_instance("Bo", "born_in", "Town", "{h} {t}")])
    step_rows, compute_loss = [], Network.compute_loss

    def record_rows(network, inputs, bag_indices, targets):
        step_rows.append(inputs.texts.rows[bag_indices])
        return compute_loss(network, inputs, bag_indices, targets)

    monkeypatch.setattr(Network, "compute_loss", record_rows)
    factloom.train(tmp_path, tmp_path / "model", model="pcnn-att", epochs=2, config=TINY_CONFIG)
    assert max(len(rows.values) for rows in step_rows) == MAX_STEP_ROWS
    assert min(rows.sizes.min() for rows in step_rows) == 1
    assert len({*np.concatenate([rows.values for rows in step_rows])}) > MAX_STEP_ROWS + 1000


def test_extractor_rejects_a_string_in_place_of_a_list(trained_model):
    with pytest.raises(factloom.FactloomError, match="a list of texts"):
        factloom.Extractor(factloom.load(trained_model)).extract("Person000 works in Town01.")


def test_extract_from_an_empty_corpus_writes_only_the_header(trained_model, tmp_path):
    (corpus := tmp_path / "empty.txt").write_text("")
    assert len(factloom.extract(trained_model, corpus, tmp_path / "facts.csv")) == 0
    assert (tmp_path / "facts.csv").read_text().startswith("head,relation,tail,score")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" ", "no text"),
        ("Nobody is named here.", "none of its 1 sentences names two entities"),
        ("Town01 is near Town02.", "none has a target relation in the graph"),
    ],
)
def test_run_without_training_examples_gives_the_reason_and_leaves_no_output(
    toy_dataset, tmp_path, text, message
):
    (corpus := tmp_path / "corpus.txt").write_text(text)
    with pytest.raises(factloom.FactloomError, match=message):
        factloom.run(corpus, toy_dataset.kg, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_output_never_replaces_an_input_and_survives_a_failed_rerun(
    toy_dataset, trained_model, tmp_path
):
    test_path = toy_dataset.data / "test.jsonl"
    with pytest.raises(factloom.InputError, match="not the output of `factloom train`"):
        factloom.train(toy_dataset.data, toy_dataset.data)
    with pytest.raises(factloom.InputError, match="the input"):
        factloom.predict(trained_model, test_path, test_path)
    model = shutil.copytree(trained_model, tmp_path / "model")
    with pytest.raises(factloom.InputError, match="no training file"):
        factloom.train(tmp_path, model)
    assert factloom.evaluate(model, test_path)["ap"] > 0.9


def test_command_line_error_is_one_line_without_a_traceback(tmp_path):
    argv = [sys.executable, "-m", "factloom", "align", "--corpus", "no", "--kg", ".", "--out", "o"]
    result = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "no such file" in result.stderr


def test_commands_without_a_network_do_not_import_torch():
    names = "align, ask, check, cli, export, refit"
    code = f"import sys; from factloom import {names}; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
