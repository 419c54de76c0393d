"""Language tags in the settings that select how input is read."""

import json
import shutil
from pathlib import Path

import pytest

import factloom
from factloom.config.schema import resolve_config
from factloom.errors import FactloomError
from factloom.io.corpus import Document
from factloom.supervision.pairs import build_pair_dataset
from tests.support.factories import make_graph
from tests.support.files import write_file


@pytest.mark.parametrize("tag", ["de", "de-DE", "DE-ch", "de-Latn-AT"])
def test_build_pair_dataset_language_tag_acts_as_its_primary_language(tag):
    config = resolve_config({"alignment": {"language": tag}}).alignment
    documents = [Document("d", "Die Dichterin Ada besuchte am 3. Mai die Stadt Oslo.")]
    summary = build_pair_dataset(documents, make_graph([("Ada", "p", "Oslo")]), config).summary
    assert (summary["sentences"], summary["mentions"]) == (1, 2)


def test_resolve_config_english_variant_links_demonyms():
    configs = (
        resolve_config({"alignment": {"language": tag}}).alignment for tag in ("EN-us", "pt-BR")
    )
    assert [config.links_demonyms for config in configs] == [True, False]


@pytest.mark.parametrize("tag", ["English", "de_DE", "", "xx", "und", "x-own", "en "])
def test_resolve_config_invalid_language_tag_is_refused(tag):
    with pytest.raises(FactloomError, match=r"alignment\.language: .* not a BCP 47"):
        resolve_config({"alignment": {"language": tag}})


def test_load_model_invalid_language_tag_is_kept(tmp_path):
    directory = shutil.copytree(Path(__file__).parents[2] / "fixtures/format-2", tmp_path / "model")
    manifest = json.loads((directory / "model.json").read_text())
    manifest["config"]["alignment"]["language"] = "English"
    write_file(directory / "model.json", json.dumps(manifest))
    config = factloom.load(directory).config.alignment
    assert (config.primary_language, config.links_demonyms) == ("English", False)
