"""Documents, their ids and their linked mentions."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from factloom.errors import InputError
from factloom.io.corpus import Document, Mention, read_corpus
from tests.support.factories import write_jsonl
from tests.support.files import PUBTATOR, decompose_accents, read_labeled_pairs, write_file


def test_read_corpus_directory_of_every_format_gives_all_documents(tmp_path):
    mentions = [{"start": 0, "end": 4, "id": "Q1"}]
    write_file(tmp_path / "a.txt.gz", "One.\r\nTwo.")
    write_file(tmp_path / "b.csv", 'ID,Text\nb,"Three,\nfour."\n')
    write_file(tmp_path / "c.tsv", f"text\tmentions\nFive.\t{json.dumps(mentions)}\n")
    write_jsonl(tmp_path / "d.jsonl", [{"id": 6, "text": " Six.", "mentions": []}])
    pq.write_table(pa.table({"text": ["Rome."], "mentions": [mentions]}), tmp_path / "e.parquet")
    assert list(read_corpus(tmp_path)) == [
        Document("a.txt.gz", "One.\r\nTwo."),
        Document("b", "Three,\nfour."),
        Document("c.tsv:2", "Five.", [Mention(0, 4, "Q1")]),
        Document("6", " Six.", []),
        Document("e.parquet:1", "Rome.", [Mention(0, 4, "Q1")]),
    ]


@pytest.mark.parametrize(
    "mention",
    [
        {"start": 0, "end": 9, "id": "a"},
        {"start": 0, "end": 3, "id": "a", "text": "Rome"},
        {"start": 0, "id": "a"},
    ],
)
def test_read_corpus_invalid_mention_reports_its_line(tmp_path, mention):
    path = write_jsonl(
        tmp_path / "c.jsonl", [{"text": ""}, {"text": "Rome.", "mentions": [mention]}]
    )
    with pytest.raises(InputError, match=r"c.jsonl, line 2: .*mention"):
        list(read_corpus(path))


@pytest.mark.parametrize(
    ("header", "template", "start"),
    [
        ("id,text,mentions", "1,  Ada left.,{}", 2),
        ("text;mentions", " Ada left.;{}", 1),
        ("id, text, mentions", "1, Ada left., {}", 0),
        ("id,text,mentions", '1, "Ada, left.", {}', 0),
    ],
)
def test_read_corpus_offsets_count_leading_spaces_unless_separators_are_padded(
    tmp_path, header, template, start
):
    cell = json.dumps([{"start": start, "end": start + 3, "id": "A"}]).replace('"', '""')
    content = header + "\n" + template.format(f'"{cell}"')
    [document] = read_corpus(write_file(tmp_path / "c.csv", content))
    assert [document.text[start:end] for start, end, _ in document.mentions] == ["Ada"]


def test_read_corpus_mention_without_text_is_not_shifted_silently(tmp_path):
    def read_mentions(text, start, end):
        record = {"text": text, "mentions": [{"start": start, "end": end, "id": "A"}]}
        [document] = read_corpus(write_jsonl(tmp_path / "c.jsonl", [record]))
        return [document.text[start:end] for start, end, _ in document.mentions]

    assert read_mentions("E\u0301mile left.", 0, 5) == ["Émile"]
    assert read_mentions("E\u0301mile left.", 0, 6) == ["E\u0301mile"]
    assert read_mentions("Ada left.", 0, 4) == ["Ada "]
    with pytest.raises(InputError, match=r"line 1: .* covers ' Ad'"):
        read_mentions(" Ada left.", 0, 3)


def test_readers_edited_whitespace_and_accents_keep_offsets_valid(tmp_path):
    clean = PUBTATOR.replace("gave", "gavé")
    edited = write_file(tmp_path / "a.txt", decompose_accents(clean).replace("\n", " \r\n"))
    assert read_labeled_pairs(edited) == read_labeled_pairs(write_file(tmp_path / "b.txt", clean))
    mention = {"start": 6, "end": 10, "id": "Q1", "text": "Zola"}
    path = write_jsonl(
        tmp_path / "c.jsonl", [{"text": decompose_accents("Émile Zola"), "mentions": [mention]}]
    )
    assert list(read_corpus(path)) == [Document("c.jsonl:1", "Émile Zola", [Mention(6, 10, "Q1")])]


def test_read_corpus_duplicates_are_counted_and_ids_get_their_location(tmp_path, caplog):
    rows = [("a", "One."), ("a", "Two."), ("b", "One."), ("c", "")]
    path = write_jsonl(tmp_path / "c.jsonl", [{"id": name, "text": text} for name, text in rows])
    assert list(read_corpus(path)) == [Document("a", "One."), Document("a (c.jsonl:2)", "Two.")]
    assert [message.split(" documents")[0] for message in caplog.messages] == [
        "1",
        "Skipped 1",
        "Skipped 1",
    ]


@given(st.lists(st.tuples(*[st.sampled_from("abcdef")] * 2), max_size=12), st.integers(0, 6))
def test_read_corpus_spilled_hashes_find_the_same_duplicates(tmp_path_factory, rows, max_hashes):
    records = [{"id": name, "text": text} for name, text in rows]
    path = write_jsonl(tmp_path_factory.mktemp("corpus") / "c.jsonl", records)
    expected = list(read_corpus(path))
    assert [document.text for document in expected] == list(dict.fromkeys(text for _, text in rows))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("factloom.io.corpus.MAX_IN_MEMORY_HASHES", max_hashes)
        assert list(read_corpus(path)) == expected


@pytest.mark.parametrize("path_template", [".", "../corpus", "{directory}"])
def test_read_corpus_text_file_id_is_its_relative_path(tmp_path, monkeypatch, path_template):
    directory = tmp_path / "corpus"
    for name in ("a.txt", "a/b.txt", "a b.txt"):
        write_file(directory / name, f"The text of {name}")
    monkeypatch.chdir(directory)
    path = Path(path_template.format(directory=directory))
    assert [document.id for document in read_corpus(path)] == ["a/b.txt", "a b.txt", "a.txt"]
    assert [document.id for document in read_corpus(path / "a/b.txt")] == ["b.txt"]


def test_read_corpus_title_column_yields_titles(tmp_path):
    path = tmp_path / "c.csv"
    path.write_text('id,title,text\na,"Odile\nMarchetti",One.\nb,,Two.\n')
    assert [document.title for document in read_corpus(path)] == ["Odile Marchetti", None]
