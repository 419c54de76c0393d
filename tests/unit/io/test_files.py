"""Encodings, archives and JSON limits."""

import gzip
import json

import pytest

import factloom
from factloom.config.schema import resolve_config
from factloom.errors import InputError
from factloom.io.corpus import read_corpus
from factloom.io.datasets.splits import read_bags
from factloom.io.kg.tables import read_graph
from tests.support.factories import make_instance
from tests.support.files import DOCRED, read_texts, write_file


@pytest.mark.parametrize(
    ("file_encoding", "option"),
    [("utf-8", "cp1252"), ("utf-8", "utf-16"), ("utf-16-le", "utf-16-le"), ("utf-32-be", "utf-32")],
)
def test_encoding_byte_order_mark_is_never_text(tmp_path, file_encoding, option):
    write_file(tmp_path / "a.csv.gz", "\ufefftext\nZürich\n".encode(file_encoding))
    write_file(tmp_path / "b.txt", "\ufeffGenève".encode(file_encoding))
    with factloom.encoding(option):
        assert read_texts(tmp_path) == ["Zürich", "Genève"]


@pytest.mark.parametrize("option", ["utf-8", "cp1252"])
@pytest.mark.parametrize(
    ("name", "file_encoding", "advice"),
    [
        ("c.txt", "utf-16-be", "--encoding utf-16"),
        ("c.tsv", "utf-32-le", "--encoding utf-32"),
        ("c.jsonl", "utf-16-le", "iconv -f utf-16"),
    ],
)
def test_encoding_utf_16_or_32_file_is_named_in_the_error(
    tmp_path, option, name, file_encoding, advice
):
    path = write_file(tmp_path / name, "\ufefftext\n".encode(file_encoding))
    with factloom.encoding(option), pytest.raises(InputError, match=f"line 1: .*{advice}"):
        read_texts(path)


@pytest.mark.parametrize("name", ["cp1252", "utf-16", "utf-8"])
def test_encoding_named_codec_applies_to_all_but_json(tmp_path, name):
    write_file(tmp_path / "a.csv", "text\nZürich\n".encode(name))
    write_file(tmp_path / "b.jsonl", '{"text": "Köln"}')
    write_file(tmp_path / "c.txt", "Genève".encode(name))
    with factloom.encoding(name):
        assert [document.text for document in read_corpus(tmp_path)] == ["Zürich", "Köln", "Genève"]


@pytest.mark.parametrize(
    ("name", "message"),
    [("ascii", "line 2: this is not ascii"), ("utf-16", "c.csv"), ("hex", "no encoding 'hex'")],
)
def test_encoding_wrong_codec_is_refused(tmp_path, name, message):
    with pytest.raises(factloom.FactloomError, match=message), factloom.encoding(name):
        list(read_corpus(write_file(tmp_path / "c.csv", "text\nZürich!\n")))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text,Text\na,b\n", "line 1: two columns are named 'Text'. Rename one"),
        ("text\na\n".encode("utf-16"), "line 1: this is UTF-16.*CSV UTF-8.*--encoding utf-16"),
        ("text\na\nZürich\n".encode("cp1252"), "line 3: this is not UTF-8.*--encoding"),
    ],
)
def test_read_corpus_ambiguous_file_is_refused_with_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        list(read_corpus(write_file(tmp_path / "c.csv", content)))


def test_read_corpus_truncated_json_archive_reports_its_line(tmp_path):
    path = tmp_path / "c.jsonl.gz"
    path.write_bytes(gzip.compress(b'{"text": "a"}\n' * 1000)[:-20])
    with pytest.raises(InputError, match=r"c.jsonl.gz, line \d+: cannot be read"):
        list(read_corpus(path))


@pytest.mark.parametrize("name", ["c.txt.gz", "c.csv.gz"])
def test_read_corpus_truncated_text_archive_reports_its_line(tmp_path, name):
    (path := tmp_path / name).write_bytes(gzip.compress(b"text\n" * 1000)[:-12])
    with pytest.raises(InputError, match=r"gz, line \d+: cannot be read"):
        list(read_corpus(path))


@pytest.mark.parametrize("prefix", [f"[{json.dumps(DOCRED)},\n", '{"m.01": ["/person"],\n"m.02":'])
@pytest.mark.parametrize(
    "suffix", ["[", "[1,]", "[1e999]", '["\\udc00"]', "[" * 200_000], ids=range(5)
)
def test_read_graph_malformed_json_file_reports_its_line(tmp_path, prefix, suffix):
    path = write_file(tmp_path / "x.json", prefix + suffix + {"[": "]", "{": "}"}[prefix[0]])
    with pytest.raises(InputError, match=r"line 2: not valid JSON"):
        read_graph([path])


@pytest.mark.parametrize("depth", [500, 960, 1010, 100_000])
@pytest.mark.parametrize(
    ("name", "template", "read"),
    [
        ("c.jsonl", '{"text": DEEP}', read_texts),
        ("c.jsonl", '{"text": "a", "mentions": DEEP}', read_texts),
        ("c.tsv", "text\tmentions\na\tDEEP", read_texts),
        ("d.json", json.dumps([DOCRED | {"sents": "?"}]).replace('"?"', "DEEP"), read_texts),
        (
            "b.jsonl",
            json.dumps(make_instance("A", "p", "B", "{h} {t}"))[:-1] + ', "document": DEEP}',
            read_bags,
        ),
        ("entities.jsonl", '{"id": "a", "types": DEEP}', lambda path: read_graph([path])),
        ("types.json", '{"a": DEEP}', lambda path: read_graph([path])),
        ("s.json", '{"model": DEEP}', resolve_config),
        ("s.toml", "model = DEEP", resolve_config),
    ],
    ids=range(9),
)
def test_readers_deep_nesting_is_refused_with_the_file_name(tmp_path, depth, name, template, read):
    with pytest.raises(InputError, match=name):
        read(write_file(tmp_path / name, template.replace("DEEP", "[" * depth + "]" * depth)))


def test_resolve_config_deep_dotted_keys_are_refused(tmp_path):
    with pytest.raises(InputError, match="nested over 200 levels"):
        resolve_config(write_file(tmp_path / "s.toml", "a." * 1500 + "a = 1"))
