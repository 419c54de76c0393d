"""Linking of demonyms, as in "a Swedish band"."""

import pytest

import factloom
from factloom.config.schema import AlignmentConfig
from factloom.linking.linker import compute_alias_statistics
from tests.support.demonyms import BAND_GRAPH, BAND_TEXTS, BAND_TRIPLES, BANDS
from tests.support.factories import TINY_CONFIG, make_graph, write_jsonl, write_triples
from tests.support.linking import CONFIG, list_mentions


@pytest.fixture(scope="module")
def alias_statistics():
    return compute_alias_statistics(BAND_TEXTS, BAND_GRAPH, CONFIG, ())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("We met a Swedish singer.", [("Swedish", "Sweden")]),
        ("The Brazilian singer left.", [("Brazilian", "Brazil")]),
        ("She speaks Swedish at home.", [("Swedish", "Swedish")]),
        ("It is a Swedish word.", [("Swedish", "Swedish")]),
        ("We ate Swedish meatballs.", [("Swedish meatballs", "Swedish meatballs")]),
        ("We met a Franco-Polish singer.", []),
        ("We met a Dutch singer.", [("Dutch", "Netherlands")]),  # by its votes alone
        ("We met a Polish-born singer.", [("Polish", "Poland")]),
        ("It is a Swedish-language film.", [("Swedish", "Swedish")]),
        ("We met Swedish and Polish singers.", [("Swedish", "Sweden"), ("Polish", "Poland")]),
    ],
)
def test_demonyms_from_prior_are_linked_in_one_sentence(alias_statistics, text, expected):
    assert list_mentions(text, graph=BAND_GRAPH, prior=alias_statistics) == expected


@pytest.mark.parametrize("settings", [{"adjectives": False}, {"language": "fr"}])
def test_demonyms_disabled_by_config_are_not_linked(alias_statistics, settings):
    options = {
        "graph": BAND_GRAPH,
        "prior": alias_statistics,
        "config": AlignmentConfig(**settings),
    }
    assert list_mentions("We met a Polish singer.", **options) == []


def test_demonyms_similar_spelling_without_edges_are_not_learned():
    texts = [f"{band} is a Polish group." for band, _ in BANDS]
    assert not len(compute_alias_statistics(texts, BAND_GRAPH, CONFIG, ()).demonyms.word_hashes)


@pytest.mark.parametrize(
    ("word", "expected"), [("Peruvian", [("Peruvian", "Peru")]), ("Roman", []), ("Liberal", [])]
)
def test_demonyms_derived_from_region_name_need_no_votes(word, expected):
    regions = ["Peru", "Romania", "Liberia"] * 5
    graph = make_graph([*BAND_TRIPLES, *((f"x{i}", "origin", x) for i, x in enumerate(regions))])
    text = f"We met a {word} singer."
    prior = compute_alias_statistics([*BAND_TEXTS, text], graph, CONFIG, ())
    assert list_mentions(text, graph=graph, prior=prior) == expected


def test_extract_fact_stated_by_demonym_is_found(tmp_path):
    corpus = write_jsonl(tmp_path / "corpus.jsonl", [{"text": text} for text in BAND_TEXTS])
    kg, config = write_triples(tmp_path / "kg.tsv", BAND_TRIPLES), TINY_CONFIG | {"model": "fast"}
    factloom.run(corpus, kg, tmp_path / "out", config=config, epochs=12)
    text = write_jsonl(tmp_path / "new.jsonl", [{"text": BAND_TEXTS[1]}])
    facts = factloom.extract(tmp_path / "out", text, threshold=0.2).to_pylist()
    assert [(fact["head"], fact["relation"], fact["tail"]) for fact in facts[:1]] == [
        ("Band001", "origin", "Poland")
    ]
