"""Non-Latin scripts, unstructured text, scarce data and oversized input. Text is model-written."""

import gzip
import subprocess
import sys
import textwrap
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

import factloom
from factloom.data.segmentation import MAX_SENTENCE_LENGTH
from factloom.errors import FactloomError
from factloom.io.corpus import Document
from factloom.linking import detection
from factloom.supervision.pairs import build_pair_dataset
from tests.support.factories import TINY_CONFIG, collect_all_bags, write_jsonl, write_triples
from tests.support.files import write_workbook
from tests.support.linking import CONFIG, GRAPH, link_texts, list_surface_forms

# Templates of a person, a town, a positive and a negative sentence, and letters for the names.
SCRIPTS = [
    ("王{}明", "{}州", "😀{h}出生于{t}。", "{h}去过{t}。", "天地玄黄宇宙洪荒日月"),
    ("Иван{}ов", "Нов{}ск", "{h} 👩‍🔬 родился\r\nв г. {t}.", "{h} видел {t}.", "абвгдежзик"),
]


def test_run_chinese_and_russian_corpus_finds_held_out_facts(tmp_path):
    texts, facts = [], []
    for person, town, positive, negative, letters in SCRIPTS:
        for i in range(60):
            head = person.format(letters[i // 10] + letters[i % 10])
            birthplace, visited = (town.format(letters[(i + step) % 10]) for step in (0, 3))
            texts.append(
                f"{positive.format(h=head, t=birthplace)} {negative.format(h=head, t=visited)}"
            )
            facts.append((head, "born", birthplace))
    held_out = {facts[7], facts[67]}
    type_facts = [(head, "is", "person") for head, _, _ in facts]
    kg = write_triples(
        tmp_path / "g.tsv", [fact for fact in facts + type_facts if fact not in held_out]
    )
    corpus = write_jsonl(
        tmp_path / "c.jsonl", [{"id": i, "text": text} for i, text in enumerate(texts)]
    )
    run = factloom.run(
        corpus, kg, tmp_path / "out", model="fast", epochs=12, config=TINY_CONFIG, threshold=0
    )
    extracted = run.facts.to_pylist()
    assert {(fact["head"], fact["relation"], fact["tail"]) for fact in extracted[:2]} == held_out
    for fact in extracted:
        evidence = fact["evidence"][0]
        assert evidence["sentence"] in texts[int(evidence["document"])]
        for argument in ("head", "tail"):
            assert evidence["sentence"][slice(*evidence[f"{argument}_span"])] == fact[argument]


@given(
    width=st.integers(62, 90),
    line_end=st.sampled_from(["\n", "\r\n", " \n"]),
    form=st.sampled_from(["NFC", "NFD"]),
)
def test_linking_wrapped_text_finds_same_mentions_and_sentences(width, line_end, form):
    paragraphs = [
        "News from Zürich",
        "Barack Obama flew from New York to Zürich 😀 and saw the Atlanta Hawks there. " * 4,
    ]
    wrapped = "\n\n".join(textwrap.fill(paragraph, width) for paragraph in paragraphs)
    normalized = unicodedata.normalize(form, wrapped.replace("\n", line_end))
    expected, actual = (
        link_texts([text]).mentions for text in ("\n\n".join(paragraphs), normalized)
    )
    assert actual[["sentence", "entity"]].tolist() == expected[["sentence", "entity"]].tolist()


def test_pair_dataset_unpunctuated_text_is_split_between_names(monkeypatch):
    monkeypatch.setattr(detection, "BATCH_CHARACTERS", 20_000)
    text = "from New York they went to Atlanta and on\n" * 1500
    pairs = build_pair_dataset([Document("d", text)], GRAPH, CONFIG)
    assert (pairs.summary["documents"], pairs.summary["mentions"]) == (1, 3000)
    assert pairs.summary["cuts_in_long_sentences"] >= 30
    assert all(
        len(sentence) <= MAX_SENTENCE_LENGTH and sentence in text
        for sentence in collect_all_bags(pairs).sentences["text"].to_pylist()
    )
    assert set(list_surface_forms("北京是中国" * 1001)) == {"北京", "中国"}


def test_extract_huge_bag_evidence_refers_to_source_documents(toy_dataset, tmp_path):
    run = factloom.run(
        toy_dataset.corpus,
        toy_dataset.kg,
        tmp_path / "out",
        model="fast",
        epochs=1,
        config=TINY_CONFIG,
    )
    texts = [f"Land1 works in Town19 on day {i}." for i in range(50_000)]
    corpus = write_jsonl(tmp_path / "c.jsonl", [{"id": "same", "text": text} for text in texts])
    for fact in factloom.extract(run.model, corpus, threshold=0).to_pylist():
        assert len(fact["evidence"]) == 5
        for evidence in fact["evidence"]:
            line = evidence["document"].removeprefix("same").strip("( c.jsonl:)") or 1
            assert evidence["sentence"] == texts[int(line) - 1]


@pytest.mark.parametrize(
    ("text", "triple", "message"),
    [
        (" ", ("Ann", "born", "Rome"), "no text. Give documents"),
        ("Ann saw Rome.", ("Q1", "P1", "Q2"), "such as 'Q1', 'Q2', occur 0 times.*`entities` file"),
        ("Ann saw Rome.", ("Ann", "born", "Rome"), "born: 1 of its facts.*--relations"),
    ],
)
def test_align_insufficient_data_raises_error_with_advice(tmp_path, text, triple, message):
    corpus = write_jsonl(tmp_path / "c.jsonl", [{"text": text}])
    with pytest.raises(FactloomError, match=message):
        factloom.align(corpus, write_triples(tmp_path / "g.tsv", [triple]), tmp_path / "out")


def test_align_target_relation_with_one_example_is_kept_with_warning(toy_dataset, tmp_path, caplog):
    kg = write_triples(
        tmp_path / "g.tsv", [triple for triple in toy_dataset.triples if triple[1] == "born_in"][:1]
    )
    (targets := tmp_path / "r.txt").write_text("born_in")
    assert factloom.align(toy_dataset.corpus, kg, tmp_path / "out", relations=targets)["facts"] == 1
    assert "born_in. Add examples" in caplog.text


RESOURCE_LIMITED_SCRIPT = """
import resource, sys
from pathlib import Path
from factloom.errors import InputError
from factloom.io.corpus import read_corpus
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
for path in sys.argv[1:]:
    try:
        list(read_corpus(Path(path)))
    except InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux resource limits")
def test_read_corpus_oversized_input_is_rejected_within_resource_limits(tmp_path):
    paths = [tmp_path / name for name in ("line.jsonl.gz", "document.txt.gz", "sheet.xlsx")]
    paths[0].write_bytes(gzip.compress(b"a" * 10**6) * 4000)
    paths[1].write_bytes(gzip.compress(b"Ann.\n" * 200_000) * 4000)
    write_workbook(paths[2], Sheet1=[["text"], *[[]] * 50_000, {"XFD": "stray"}])
    argv = [sys.executable, "-c", RESOURCE_LIMITED_SCRIPT, *map(str, paths)]
    line, document, sheet = subprocess.check_output(argv, text=True).splitlines()
    assert "line 1: longer than 100,000,000 characters" in line
    assert "over 100,000,000 bytes. Split it" in document
    assert "reaches to XFD50002" in sheet
