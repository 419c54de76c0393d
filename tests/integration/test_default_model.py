"""The guarantees of `default` and `fast`, beyond the contract of every model."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from scipy.special import logit

import factloom
from factloom.config.schema import merge_settings, resolve_config, resolve_defaults
from factloom.inference.predictor import Predictor
from factloom.nn.encoders.pretrained import PretrainedEncoder
from factloom.training.finetuning import BATCH_TOKENS
from tests.support.factories import TINY_CONFIG, make_instance, write_jsonl
from tests.support.networks import make_bags

MODEL_NAMES = "default", "fast"


@pytest.fixture(scope="module")
def models(toy_dataset, transformer, tmp_path_factory):
    settings = {
        "encoder": {"transformer": transformer, "width": 32},
        "training": {"transformer_rate": 1, "decoys": 2},
    }
    options = {"kg": toy_dataset.kg, "epochs": 10, "config": merge_settings(TINY_CONFIG, settings)}
    return {
        name: factloom.train(toy_dataset.data, tmp_path_factory.mktemp(name), model=name, **options)
        for name in MODEL_NAMES
    }


@pytest.fixture(params=MODEL_NAMES)
def predict_birthplace(request, models, tmp_path):
    """A function from the templates of one bag's sentences to the probability of `born_in`."""

    def predict_probability(*templates, head="Person007", is_in_graph=True):
        rows = [make_instance(head, "NA", "Town05", template) for template in templates]
        if not is_in_graph:
            for entity in (row[key] for row in rows for key in "ht"):
                entity["id"] += " of no graph"
        path = write_jsonl(tmp_path / "bags.jsonl", rows)
        predictions = factloom.predict(models[request.param], path).to_pylist()
        return next(row["probability"] for row in predictions if row["relation"] == "born_in")

    return predict_probability


@pytest.fixture
def transformer_calls(monkeypatch):
    """The training flag and the window sizes of each call of `encode_windows`."""
    calls, encode_windows = [], PretrainedEncoder.encode_windows

    def record_call(self, embeddings, sizes):
        calls.append((self.training, sizes))
        return encode_windows(self, embeddings, sizes)

    monkeypatch.setattr(PretrainedEncoder, "encode_windows", record_call)
    return calls


def test_probability_is_high_only_for_sentence_that_states_the_fact(predict_birthplace):
    assert predict_birthplace("{h} was born in {t}.") > 0.8
    for template in ("{h} was not born in {t}.", "{h}, {t}, Town11.", "{h} qzx wvu {t} kjh"):
        assert predict_birthplace(template) < 0.2


def test_probability_of_stated_fact_is_high_without_graph_features(predict_birthplace):
    assert predict_birthplace("{h} was born in {t}.", is_in_graph=False) > 0.8


def test_probability_follows_one_sentence_among_a_thousand(predict_birthplace):
    templates = ["{h} once visited {t}." + " " * count + "." for count in range(1200)]
    assert predict_birthplace(*templates) < 0.2
    assert predict_birthplace(*templates, "{h} was born in {t}.") > 0.7


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_support_of_distant_mentions_depends_on_context_of_each(name, models, tmp_path):
    contexts = [("was born", "born in"), ("works", "born in"), ("was born", "works in")]
    templates = [
        f"{{h}} {head_context} " + "once visited " * 400 + f"{tail_context} {{t}}."
        for head_context, tail_context in contexts
    ]
    rows = [make_instance("Person007", "NA", "Town05", template) for template in templates]
    [scored] = Predictor(models[name]).score_bags(make_bags(rows, tmp_path))
    assert len(np.unique(scored.support, axis=0)) == 3


def test_probability_in_long_sentence_ignores_position_of_mentions(predict_birthplace):
    filler = "once visited " * 400
    template = filler + "{h} was born in {t}. " + filler
    assert predict_birthplace(template) == predict_birthplace(f"cold {template} cold")
    assert 0 <= predict_birthplace("{h} was born in {t}.", head="Person" + " 1" * 900) <= 1


def test_predict_encodes_sentence_once_for_all_its_pairs(models, tmp_path):
    names, model = [f"Town{index:02}" for index in range(6)], models["default"]
    text = " is the birthplace of ".join(names)
    rows = [make_instance(head, "NA", tail, text) for head, tail in permutations(names, 2)]
    transformer, batch_sizes = model.classifier.networks[0].encoder.transformer, []
    with transformer.register_forward_hook(
        lambda _, __, output: batch_sizes.append(len(output[0]))
    ):
        assert len(factloom.predict(model, write_jsonl(tmp_path / "bags.jsonl", rows))) == 30 * 2
    assert batch_sizes == [1]


def test_finetuning_step_with_long_list_of_names_stays_within_token_budget(
    toy_dataset, transformer, transformer_calls, tmp_path
):
    names = [f"Person{index:03}" for index in range(30)]
    text, data = ", ".join(names), tmp_path / "data"
    rows = [make_instance(head, "NA", tail, text) for head, tail in permutations(names, 2)]
    write_jsonl(data / "train.jsonl", toy_dataset.rows["train"] + rows)
    config = merge_settings(TINY_CONFIG, {"encoder": {"transformer": transformer}})
    factloom.train(data, tmp_path / "model", model="default", epochs=1, config=config)
    token_counts = [sizes.sum() for is_training, sizes in transformer_calls if is_training]
    assert 0 < max(token_counts) < 2 * BATCH_TOKENS


def test_run_encodes_each_sentence_once_after_finetuning(
    toy_dataset, transformer, transformer_calls, tmp_path
):
    settings = {
        "encoder": {"transformer": transformer},
        "training": {"decoys": 0, "cross_fit": False},
        "documents": {"enabled": False},
    }
    config = merge_settings(TINY_CONFIG, settings)
    options = {"model": "default", "epochs": 1, "threshold": 0, "config": config}
    run = factloom.run(toy_dataset.corpus, toy_dataset.kg, tmp_path / "run", **options)
    window_count = sum(len(sizes) for is_training, sizes in transformer_calls if not is_training)
    # A sentence is encoded twice if a batch boundary separates its rows.
    assert 0 <= window_count - run.metrics["alignment"]["sentences"] <= 2
    facts = factloom.extract(tmp_path / "run", toy_dataset.corpus, threshold=0)
    assert len(facts) == len(run.facts) > 0
    assert np.allclose(facts["probability"], run.facts["probability"], atol=1e-4)


def test_default_model_cross_fits_only_a_small_corpus(
    toy_dataset, transformer, tmp_path, monkeypatch
):
    """One network that is fine-tuned on every negative of a small corpus would memorize them."""
    config = merge_settings(
        TINY_CONFIG, {"model": "default", "encoder": {"transformer": transformer, "epochs": 1}}
    )
    data, alignment_config = tmp_path / "bags", {"alignment": {"max_rows": 200}}
    factloom.align(toy_dataset.corpus, toy_dataset.kg, data, config=alignment_config)

    def count_trained_networks():
        model = factloom.train(data, tmp_path / "model", epochs=1, config=config)
        return len(model.classifier.networks)

    assert count_trained_networks() == 2
    monkeypatch.setattr("factloom.config.schema.SMALL_DATASET_ROWS", 50)
    assert count_trained_networks() == 1
    assert resolve_defaults(resolve_config(), for_extraction=False).training.count_networks(10) == 1


def test_probability_penalizes_reversed_pair_and_distant_mentions(models, tmp_path):
    model = models["fast"]

    def measure_logit_effect(setting, head, tail, template="{h} and {t}"):
        path = write_jsonl(tmp_path / "bags.jsonl", [make_instance(head, "NA", tail, template)])
        weights = model.config.probability.model_copy(update={setting: 0})
        ablated = replace(model, config=model.config.model_copy(update={"probability": weights}))
        with_setting, without_setting = (
            logit(factloom.predict(variant, path)["probability"][0].as_py())
            for variant in (model, ablated)
        )
        return with_setting - without_setting

    forward_effect = measure_logit_effect("direction", "Person007", "Town05")
    assert 0 < forward_effect <= 0.6
    reverse_effect = measure_logit_effect("direction", "Town05", "Person007")
    assert reverse_effect == pytest.approx(-forward_effect, abs=1e-3)
    assert measure_logit_effect("direction", "Nobody", "Nowhere") == 0
    assert measure_logit_effect("distance", "Person007", "Town05") == 0
    template = "{t}" + " so" * 33 + " {h}"
    distance_effect = measure_logit_effect("distance", "Person007", "Town05", template)
    assert distance_effect == pytest.approx(-0.25 * np.log(10), abs=1e-3)


def test_new_fact_is_penalized_if_graph_has_another_value(toy_dataset, models, tmp_path):
    head, _, known_tail = next(triple for triple in toy_dataset.triples if triple[1] == "born_in")
    tail = next(town for town in ("Town01", "Town02") if town != known_tail)
    instance = make_instance(head, "NA", tail, "{h} was born in {t}.")
    corpus = write_jsonl(tmp_path / "corpus.jsonl", [{"text": instance["text"]}])
    predictions = factloom.predict(models["fast"], write_jsonl(tmp_path / "bags.jsonl", [instance]))
    facts = factloom.extract(models["fast"], corpus, threshold=0.01)
    predicted_logit, extracted_logit = (
        logit(max(table["probability"].to_pylist())) for table in (predictions, facts)
    )
    assert predicted_logit - extracted_logit == pytest.approx(2, abs=0.01)
