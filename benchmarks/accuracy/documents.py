"""Accuracy from raw text: `run` on Wikipedia, then extraction from Re-DocRED's documents.

Training sees none of those articles, no edge between two entities that one of them names, and no
date of such an entity. So every labeled fact is new.
"""

import json
import re
import shutil
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path
from statistics import mean
from typing import Any

import factloom
from benchmarks.accuracy.fact_metrics import Prediction, compute_fact_metrics
from benchmarks.measurement import get_peak_gb, print_table
from factloom.api.alignment import align_corpus
from factloom.api.run_training import train_model
from factloom.config.schema import CANDIDATE_THRESHOLD, Config, resolve_config, resolve_defaults
from factloom.execution.backends import open_executor
from factloom.execution.device import initialize_device
from factloom.execution.runtime import Runtime
from factloom.io.corpus import read_corpus
from factloom.io.datasets.annotated import AnnotatedDocument, read_docred
from factloom.io.files import read_lines
from factloom.io.results import VERDICTS_FILE
from factloom.io.verdict_store import VerdictStore
from factloom.model.model import Model
from factloom.model.serialization import save_model

DATE_RELATIONS = {"P569", "P570", "P571", "P576", "P577"}
MIN_MACRO_FACTS = 20  # of a relation in the macro average


def measure_documents(
    data: Path,
    /,
    *,
    out: Path,
    shards: int = 1,
    model: str = "default",
    seed: int = 0,
    train_only: bool = False,
) -> None:
    """Train with `run`, and score the facts from the raw text of Re-DocRED dev.

    Parameters
    ----------
    data
        The directory with wiki/ and redocred/.
    out
        Receives the run.
    shards
        The number of corpus shards to train on.
    train_only
        Write only the model, which is the same, and skip the extraction from its training corpus.
    """
    documents = list(read_docred(data / "redocred/dev_revised.json.gz"))
    with tempfile.TemporaryDirectory() as directory:
        corpus, kg = Path(directory, "corpus.jsonl"), Path(directory, "kg")
        _write_corpus(sorted(data.glob("wiki/corpus/*"))[:shards], documents, corpus)
        graphs = _write_graphs(data / "wiki", documents, kg)
        start_time = time.process_time()
        if train_only:
            _train_model(corpus, graphs, out, resolve_config(None, model, seed, for_documents=True))
        else:
            factloom.run(corpus, graphs, out, model=model, seed=seed)
    print(json.dumps({"cpu_seconds": time.process_time() - start_time, "peak_gb": get_peak_gb()}))
    print_scores(factloom.load(out), documents, data)


def _train_model(corpus: Path, graphs: list[Path], out: Path, config: Config) -> None:
    """Take the steps of `run` up to the model."""
    config, verdicts = (
        resolve_defaults(config, for_extraction=True),
        VerdictStore(out / VERDICTS_FILE),
    )
    with open_executor() as executor:
        alignment = align_corpus(corpus, graphs, None, config, executor, is_bag_model=False)
        training = train_model(alignment, verdicts, config, Runtime(initialize_device()))
    save_model(training.predictor.model, out)


def print_scores(model: Model, documents: list[AnnotatedDocument], data: Path) -> None:
    texts = [_detokenize_text(document.text) for document in documents]
    tables = factloom.Extractor(model).extract(texts, CANDIDATE_THRESHOLD)
    predictions = defaultdict(list)
    for document, table in zip(documents, tables, strict=True):
        for fact in table.to_pylist():
            predictions[fact["relation"]].append(_match_fact(fact, document))
    gold_counts = Counter(fact[1] for document in documents for fact in set(document.facts))

    def score_relations(relations: set[str]) -> dict[str, float]:
        selected = [item for relation in sorted(relations) for item in predictions[relation]]
        return compute_fact_metrics(selected, sum(gold_counts[name] for name in relations))

    groups = {
        "entities": set((data / "redocred/annotated.txt").read_text().split()),
        "dates": DATE_RELATIONS,
    }
    rows = []
    for name, relations in groups.items():
        frequent = (relation for relation in relations if gold_counts[relation] >= MIN_MACRO_FACTS)
        macro_ap = mean(score_relations({relation})["ap"] for relation in frequent)
        rows.append({"tails": name, **score_relations(relations), "macro_ap": macro_ap})
    print_table(rows)


def _normalize_name(name: str) -> str:
    """Remove letter case, punctuation, a leading "the" and a possessive."""
    name = name.casefold().strip().removeprefix("the ")
    return "".join(re.findall(r"\w", re.sub("['’]s$", "", name)))


def _detokenize_text(text: str) -> str:
    """Remove the spaces that tokenization put around punctuation."""
    text = re.sub(r'" (.*?) "', r'"\1"', text)
    return re.sub(r" (?=[-/,.;:!?%)\]](?!\w)|['’]s\b|n't\b)|(?<=[(\[$]) |(?<= [-/]) ", "", text)


def _list_names(document: AnnotatedDocument) -> set[tuple[str, str]]:
    """Return each entity's id with each of its normalized mentions."""
    return {
        (entity, _normalize_name(document.text[start:end]))
        for start, end, entity in document.mentions
    }


def _match_fact(fact: dict[str, Any], document: AnnotatedDocument) -> Prediction:
    """An end matches an entity if its name or one of its evidence spans is a mention of it."""
    names, matches = _list_names(document), []
    for role in ("head", "tail"):
        spans = (item["sentence"][slice(*item[f"{role}_span"])] for item in fact["evidence"])
        forms = set(map(_normalize_name, [fact[f"{role}_name"], *spans]))
        matches.append({entity for entity, name in names if name in forms})
    triples = {(head, fact["relation"], tail) for head in matches[0] for tail in matches[1]}
    return Prediction(fact["probability"], triples.intersection(document.facts))


def _write_corpus(shards: list[Path], documents: list[AnnotatedDocument], path: Path) -> None:
    excluded_titles = {_normalize_name(document.id) for document in documents}
    with path.open("w") as file:
        for shard in shards:
            for article in read_corpus(shard):
                if _normalize_name(article.title or "") not in excluded_titles:
                    record = {"id": article.id, "title": article.title, "text": article.text}
                    print(json.dumps(record), file=file)


def _write_graphs(wiki: Path, documents: list[AnnotatedDocument], directory: Path) -> list[Path]:
    """Write the graph and the dates without the facts that `documents` could state."""
    documents_by_name = defaultdict(set)
    for document in documents:
        for _, name in _list_names(document):
            documents_by_name[name].add(document.id)
    documents_by_name.pop("", None)
    documents_by_entity: dict[str, set[str]] = defaultdict(set)
    for entity in map(json.loads, read_lines(wiki / "kg/entities.jsonl.gz")):
        for name in map(_normalize_name, [entity["name"] or "", *entity["aliases"]]):
            documents_by_entity[entity["id"]].update(documents_by_name.get(name, ()))

    for name in ("kg", "dates"):
        shutil.copytree(wiki / name, directory / name, ignore=shutil.ignore_patterns("triples.*"))
        (directory / name).chmod(0o700)
        with (directory / name / "triples.tsv").open("w") as file:
            for line in read_lines(wiki / name / "triples.tsv.gz"):
                head, _, tail = line.split()
                shared_documents = documents_by_entity[head]
                if name == "kg":
                    shared_documents = shared_documents & documents_by_entity[tail]
                if not shared_documents:
                    print(line.rstrip("\n"), file=file)
    return [directory / "kg", directory / "dates"]
