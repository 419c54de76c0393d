"""Recall of facts that were removed from the graph before `run`.

Only a fact of a target relation whose entities share a sentence can be recovered, so only those
count.
"""

import json
import random
import shutil
import tempfile
from itertools import compress
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import factloom
from benchmarks.measurement import Row, get_peak_gb, print_table
from benchmarks.subsets import link_shards
from factloom.data.bags import Bags
from factloom.inference.facts import MAX_EVIDENCE
from factloom.io.corpus import read_corpus
from factloom.io.kg.tables import read_graph
from factloom.io.verdict_sheets import TRIPLE
from factloom.kg.graph import Graph
from factloom.supervision.pairs import build_pair_dataset
from factloom.supervision.splits import TRAIN, assign_splits
from factloom.utils.hashing import hash_strings, hash_to_uniform, hash_unordered_pairs

HIDDEN_FRACTION = 0.1
SAMPLE_SIZE = 100
TOP_FACT_COUNT = 5000

Triple = tuple[str, str, str]


def measure_hidden_facts(
    data: Path,
    /,
    *,
    out: Path,
    shards: int = 10,
    hide: Literal["pairs", "triples"] = "pairs",
    model: str = "default",
    seed: int = 0,
    config: Path | None = None,
    workers: int | None = None,
) -> None:
    """Hide a tenth of the wiki graph, call `run`, and measure the recall of the hidden facts.

    Parameters
    ----------
    data
        The directory with wiki/.
    out
        Receives run/ and two samples to label, without scores: new.jsonl and hidden.jsonl.
    shards
        The number of corpus shards.
    hide
        Whether to hide all the triples of a pair, or single triples.
    """
    with tempfile.TemporaryDirectory() as directory:
        corpus, kg = link_shards(data, shards, Path(directory, "corpus")), Path(directory, "kg")
        hidden = _write_reduced_graph(data / "wiki/kg", kg, hide, seed)
        options = {"model": model, "seed": seed, "config": config, "workers": workers}
        result = factloom.run(
            corpus, kg, out / "run", relations=data / "wiki/targets.txt", **options
        )
        peak_gb = get_peak_gb()
        graph, relations = result.model.graph, result.model.relations
        alignment_config = result.model.config.alignment
        pair_dataset = build_pair_dataset(read_corpus(corpus), graph, alignment_config, relations)

    hidden = [triple for triple in hidden if triple[1] in relations]
    pair_hashes, extracted = _hash_pairs(hidden), set(_list_triples(result.facts))
    bags = pair_dataset.lookup_bags(np.unique(pair_hashes))
    is_in_text = np.isin(pair_hashes, bags.pair_hashes)
    is_in_train_split = assign_splits(pair_hashes, alignment_config) == TRAIN
    is_trained = np.isin(pair_hashes, result.model.classifier.trained_pair_hashes)
    is_recovered = np.array([triple in extracted for triple in hidden])
    groups = {
        "held out": is_in_text & ~is_in_train_split,
        "in the training split": is_in_text & is_in_train_split,
        "in the training data": is_in_text & is_trained,
    }
    print_table(
        [
            {"pair": name, "hidden": int(mask.sum()), "recall": is_recovered[mask].mean().item()}
            for name, mask in groups.items()
        ]
    )
    seconds = result.metrics["seconds"]
    print(json.dumps({"new_facts": len(extracted), "peak_gb": peak_gb, "seconds": seconds}))

    _write_sample(out / "new.jsonl", _describe_new_facts(result.facts, set(hidden)), seed)
    recoverable = list(compress(hidden, is_in_text))
    _write_sample(out / "hidden.jsonl", _describe_hidden_facts(recoverable, bags, graph), seed)


def _list_triples(table: pa.Table) -> list[Triple]:
    return list(zip(*(table[column].to_pylist() for column in TRIPLE), strict=True))


def _hash_pairs(triples: list[Triple]) -> np.ndarray:
    columns = [hash_strings([triple[index] for triple in triples]) for index in (0, 2)]
    return hash_unordered_pairs(np.column_stack(columns))


def _write_reduced_graph(kg: Path, directory: Path, hide: str, seed: int) -> list[Triple]:
    """Write `kg` without the hidden triples and the types that repeat them. Return the former."""
    tables = read_graph([kg])
    if hide == "pairs":
        draws = hash_to_uniform(_hash_pairs(_list_triples(tables.triples)), f"hidden {seed}")
    else:
        draws = np.random.default_rng(seed).random(len(tables.triples))
    is_hidden = draws < HIDDEN_FRACTION
    hidden = _list_triples(tables.triples.filter(is_hidden))
    pairs = {(head, tail) for head, _, tail in hidden}
    entities = tables.entities.to_pylist()
    for entity in entities:
        entity["types"] = [name for name in entity["types"] if (entity["id"], name) not in pairs]
    directory.mkdir()
    pq.write_table(tables.triples.filter(~is_hidden), directory / "triples.parquet")
    pq.write_table(pa.Table.from_pylist(entities), directory / "entities.parquet")
    shutil.copy(kg / "relations.tsv", directory)
    return hidden


def _describe_new_facts(facts: pa.Table, hidden: set[Triple]) -> list[Row]:
    """Return the names and sentences of the best `facts` that were not in the complete graph."""
    new_facts = facts.filter([triple not in hidden for triple in _list_triples(facts)])
    return [
        {column: fact[f"{column}_name"] for column in TRIPLE}
        | {"sentences": [evidence["sentence"] for evidence in fact["evidence"]]}
        for fact in new_facts[:TOP_FACT_COUNT].to_pylist()
    ]


def _describe_hidden_facts(triples: list[Triple], bags: Bags, graph: Graph) -> list[Row]:
    """Return the names of `triples`, and the first sentences of their pairs in `bags`."""
    entities = graph.entities
    names = dict(zip(entities["id"].to_pylist(), entities["label"].to_pylist(), strict=True))
    names |= dict(zip(*graph.relations.to_pydict().values(), strict=True))
    records = []
    for triple, pair_hash in zip(triples, _hash_pairs(triples), strict=True):
        rows = bags.rows[np.flatnonzero(bags.pair_hashes == pair_hash)[:1]].values[:MAX_EVIDENCE]
        record = dict(zip(TRIPLE, map(names.get, triple), strict=True))
        records.append(record | {"sentences": bags.sentences["text"].take(rows[:, 0]).to_pylist()})
    return records


def _write_sample(path: Path, records: list[Row], seed: int) -> None:
    sample = random.Random(seed).sample(records, min(SAMPLE_SIZE, len(records)))
    path.write_text("".join(json.dumps(record, ensure_ascii=False) + "\n" for record in sample))
