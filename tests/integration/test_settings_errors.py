"""Invalid arguments and unsupported encoders raise a FactloomError that names the value."""

import shutil

import pytest
import transformers

import factloom
from factloom.config.schema import merge_settings
from tests.support.factories import TINY_CONFIG


def test_evaluate_rejects_an_unknown_rank_by(toy_dataset, trained_model):
    with pytest.raises(factloom.FactloomError, match="rank_by is 'prob'"):
        factloom.evaluate(trained_model, toy_dataset.data / "test.jsonl", rank_by="prob")


def test_embed_rejects_a_section_that_is_not_a_table(toy_dataset, tmp_path):
    with pytest.raises(factloom.FactloomError, match="embedding is 'transe'"):
        factloom.embed(toy_dataset.kg, tmp_path / "out", config={"embedding": "transe"})


def test_train_rejects_an_unknown_setting_or_model(toy_dataset, tmp_path):
    with pytest.raises(factloom.FactloomError, match=r"network.widht"):
        factloom.train(toy_dataset.data, tmp_path, config={"network": {"widht": 3}})
    with pytest.raises(factloom.FactloomError, match="Choose from: default"):
        factloom.train(toy_dataset.data, tmp_path, model="bert")


def train_with_encoder(toy_dataset, directory):
    config = merge_settings(TINY_CONFIG, {"encoder": {"transformer": str(directory)}})
    factloom.train(toy_dataset.data, directory / "out", model="default", epochs=1, config=config)


def test_train_rejects_an_encoder_with_a_slow_tokenizer(toy_dataset, transformer, tmp_path):
    shutil.copy(f"{transformer}/config.json", tmp_path)
    transformers.CanineTokenizer().save_pretrained(tmp_path)
    with pytest.raises(factloom.FactloomError, match="no fast tokenizer"):
        train_with_encoder(toy_dataset, tmp_path)


def test_train_rejects_an_encoder_without_embeddings(toy_dataset, transformer, tmp_path):
    directory = shutil.copytree(transformer, tmp_path / "encoder")
    config = transformers.XLNetConfig(vocab_size=99, d_model=8, n_layer=1, n_head=1, d_inner=8)
    transformers.XLNetModel(config).save_pretrained(directory)
    with pytest.raises(factloom.FactloomError, match="'xlnet', which is no BERT-like"):
        train_with_encoder(toy_dataset, directory)
