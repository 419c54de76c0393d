"""The metadata that a model stores about its pretrained transformer."""

import json
import shutil

import numpy as np

import factloom
from factloom.config.schema import merge_settings
from factloom.io.datasets.splits import read_bags
from factloom.nn.tokenized_bags import TokenizedBags
from tests.support.factories import TINY_CONFIG

REVISION = "0123456789abcdef0123456789abcdef01234567"


def test_saved_model_keeps_hub_revision_and_masks_with_unknown_token(
    toy_dataset, transformer, tmp_path, monkeypatch
):
    repository = tmp_path / "hub/models--acme--tiny"
    shutil.copytree(transformer, repository / "snapshots" / REVISION)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(REVISION)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    settings = {"encoder": {"transformer": "acme/tiny"}, "words": {"mask_names": True}}
    out = tmp_path / "model"
    factloom.train(
        toy_dataset.data,
        out,
        model="default",
        epochs=1,
        config=merge_settings(TINY_CONFIG, settings),
    )
    assert json.loads((out / "model.json").read_text())["transformer"]["revision"] == REVISION

    model, first_row = factloom.load(out), np.array([0])
    tokenizer, bags = model.classifier.tokenizer, read_bags(toy_dataset.data / "test.jsonl")
    texts = TokenizedBags.from_bags(bags, tokenizer, model.config)
    tokens = texts.build_token_batch(first_row, first_row, model.classifier.device)
    mention_ids = set(tokens.ids[(tokens.distances == 0).any(1)].tolist())
    assert mention_ids == {tokenizer.tokenizer.token_to_id("[UNK]")}
