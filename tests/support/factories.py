"""Small graphs, corpora and datasets for the tests."""

import io
import json
import logging
import random
import re
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from unittest.mock import patch

import numpy as np
import pyarrow as pa
from hypothesis import strategies as st

from factloom import cli
from factloom.io.kg.tables import ENTITIES, TRIPLES, GraphTables
from factloom.kg.build import build_graph
from factloom.supervision.buckets import collect_bags
from factloom.utils import progress
from factloom.utils.hashing import hash_strings

TINY_CONFIG = {
    "model": "er-hg",
    "network": {"width": 16, "dropout": 0.1, "clues": 1024},
    "words": {"width": 16},
    "encoder": {"width": 16},
    "training": {"learning_rate": 0.01},
    "documents": {"width": 16, "layers": 1},
}
TEMPLATES = {
    "born_in": ["{h} was born in {t}.", "{t} is the birthplace of {h}."],
    "works_in": ["{h} works in {t}.", "In {t}, {h} has a job."],
    "NA": ["{h} once visited {t}.", "{t} was too cold for {h}."],
}

NODES = [f"e{i}" for i in range(7)]
triple_lists = st.lists(
    st.tuples(st.sampled_from(NODES), st.sampled_from("pqr"), st.sampled_from(NODES)),
    min_size=1,
    max_size=30,
)


def make_graph(triples, entities=()):
    rows = [dict(zip(TRIPLES.names, triple, strict=True)) for triple in triples]
    return build_graph(
        GraphTables(pa.Table.from_pylist(rows, TRIPLES), pa.Table.from_pylist(entities, ENTITIES))
    )


def collect_all_bags(pair_dataset):
    return collect_bags(pair_dataset.buckets)


def run_command(*arguments):
    """Run the command line in this process, which has already imported the slow modules."""
    argv, exit_code = ["factloom", *map(str, arguments)], 0
    with (
        patch.object(sys, "argv", argv),
        patch.object(progress, "console", progress.console),
        patch.object(progress.log, "handlers", []),
        redirect_stdout(io.StringIO()) as stdout,
        redirect_stderr(io.StringIO()) as stderr,
    ):
        try:
            cli.main()
        except SystemExit as error:
            exit_code = error.code
        finally:
            progress.log.setLevel(logging.NOTSET)
    return subprocess.CompletedProcess(argv, exit_code, stdout.getvalue(), stderr.getvalue())


def hash_pairs(*pairs):
    return np.array([hash_strings(pair) for pair in pairs])


def write_jsonl(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def read_jsonl(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def write_triples(path, triples):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join("\t".join(triple) + "\n" for triple in triples))
    return path


def make_instance(head, relation, tail, template):
    """Return a record in OpenNRE's layout. `template` has the fields `{h}` and `{t}`."""
    text = template.format(h=head, t=tail)
    mentions = {
        key: {"id": name, "name": name, "pos": [text.index(name), text.index(name) + len(name)]}
        for key, name in (("h", head), ("t", tail))
    }
    return {"text": text, "relation": relation, **mentions}


class ToyDataset:
    """Bags, a graph and a corpus of people and towns. A sentence's template gives its relation.

    `unmentioned_count` is the number of people with a birthplace in the graph, but no mention.
    """

    def __init__(self, directory, people=150, seed=0, unmentioned_count=0):
        rng = random.Random(seed)
        towns = [f"Town{i:02}" for i in range(20)]
        self.directory, self.data = directory, directory / "data"
        self.triples = [(town, "in", f"Land{i % 4}") for i, town in enumerate(towns)]
        self.rows = {"train": [], "valid": [], "test": []}
        for person in (f"Person{i:03}" for i in range(people)):
            self.triples.append((person, "citizen_of", f"Land{rng.randrange(4)}"))
            for relation, town in zip([*TEMPLATES, "NA"], rng.sample(towns, 4), strict=True):
                split = rng.choices(list(self.rows), [6, 2, 2])[0]
                for template in rng.sample(TEMPLATES[relation], rng.choice([1, 2])):
                    self.rows[split].append(make_instance(person, relation, town, template))
                if relation != "NA":
                    self.triples.append((person, relation, town))
        self.triples += [(f"Stranger{i}", "born_in", towns[i]) for i in range(unmentioned_count)]
        self.kg = write_triples(directory / "triples.tsv", self.triples)
        for split, rows in self.rows.items():
            write_jsonl(self.data / f"{split}.jsonl", rows)
        documents = [{"text": row["text"]} for rows in self.rows.values() for row in rows]
        self.corpus = write_jsonl(directory / "corpus.jsonl", documents)


def save_tiny_transformer(directory):
    """Save an untrained BERT whose vocabulary covers `TEMPLATES`."""
    import torch
    import transformers

    text = " ".join(template for templates in TEMPLATES.values() for template in templates)
    words = sorted({*re.findall(r"\w+|\S", text.lower()), "person", "town", "not", "never", ","})
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words, *(f"##{i}" for i in range(10))]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    transformers.BertTokenizer(vocabulary).save_pretrained(directory)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    config = transformers.BertConfig(vocab_size=len(tokens), num_hidden_layers=1, **sizes)
    torch.manual_seed(0)
    transformers.BertModel(config).save_pretrained(directory)
    return directory
