"""Precision and recall of mention detection, against human annotation.

bc5cdr: the names of one file are searched in the other. The span and the id must match.
redocred: the linker is fitted on one wiki shard. The entities have no ids, so only the span counts.
Common nouns are not annotated there, so lowercase mentions are ignored.
"""

from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.measurement import Row, print_table
from factloom.api.arguments import load_graph
from factloom.config.schema import AlignmentConfig, Config
from factloom.io.corpus import Document, read_corpus
from factloom.io.datasets.annotated import AnnotatedDocument, read_docred, read_pubtator
from factloom.kg.graph import Graph
from factloom.linking.pipeline import LinkedCorpus, link_corpus

NER_PIPELINE = "en_core_web_sm"

Mention = tuple[int, int, int, str | None]  # document index, start, end, entity id


def measure_mentions(data: Path, /) -> None:
    """Measure the precision and recall of mentions on bc5cdr and Re-DocRED.

    Parameters
    ----------
    data
        The directory with bc5cdr/, redocred/ and wiki/.
    """
    development_path, training_path = sorted(data.glob("bc5cdr/*.gz"))
    abstracts = list(read_pubtator(development_path))
    articles = list(read_docred(data / "redocred/dev_revised.json.gz"))
    medical_graph = load_graph(training_path, Config())
    wiki_graph = load_graph(data / "wiki/kg", Config())
    dictionary, default = (AlignmentConfig(new_entities=flag) for flag in (False, True))
    training_shard = min(data.glob("wiki/corpus/*"))
    prior = link_corpus(read_corpus(training_shard), wiki_graph, default)
    cases = {
        "bc5cdr": (abstracts, medical_graph, True, default),
        "bc5cdr, capitalized names": (abstracts, _capitalize_names(medical_graph), True, default),
        "redocred": (articles, wiki_graph, False, default, prior),
        "redocred, fitted on itself": (articles, wiki_graph, False, default),
        "redocred, dictionary only": (articles, wiki_graph, False, dictionary, prior),
        "redocred, --ner": (articles, wiki_graph, False, AlignmentConfig(ner=NER_PIPELINE), prior),
    }
    print_table([{"data": name, **_evaluate_mentions(*case)} for name, case in cases.items()])


def _evaluate_mentions(
    documents: list[AnnotatedDocument],
    graph: Graph,
    has_ids: bool,
    config: AlignmentConfig,
    prior: LinkedCorpus | None = None,
) -> Row:
    predicted = _predict_mentions(documents, graph, config, prior)
    if not has_ids:
        predicted = {
            (index, start, end, None)
            for index, start, end, _ in predicted
            if not documents[index].text[start:end].islower()
        }
    gold = {
        (index, start, end, entity_id if has_ids else None)
        for index, document in enumerate(documents)
        for (start, end, entity_id), (*_, entity_type) in zip(
            document.mentions, document.names, strict=True
        )
        if entity_type not in ("TIME", "NUM")
    }
    correct_count = len(predicted & gold)
    return {"precision": correct_count / len(predicted), "recall": correct_count / len(gold)}


def _predict_mentions(
    documents: list[AnnotatedDocument],
    graph: Graph,
    config: AlignmentConfig,
    prior: LinkedCorpus | None,
) -> set[Mention]:
    """Return the linker's mentions, with offsets into the document instead of the sentence.

    With a `prior`, each document is linked alone, as a model that was trained on it would do.
    """
    [batch] = link_corpus(
        (Document(str(index), document.text) for index, document in enumerate(documents)),
        graph,
        config,
        prior=prior.alias_statistics if prior else None,
        independent=prior is not None,
        entity_model=prior.entity_model if prior else None,
    ).batches
    offsets, entity_ids = batch.sentences["start"].to_pylist(), batch.entities["id"].to_pylist()
    return {
        (document, offsets[sentence] + start, offsets[sentence] + end, entity_ids[entity])
        for document, sentence, start, end, entity, _ in batch.mentions.tolist()
    }


def _capitalize_names(graph: Graph) -> Graph:
    """Return `graph` with its names and aliases capitalized, as in a thesaurus."""
    alias_column = graph.entities["aliases"]
    aliases = [
        [alias[0].upper() + alias[1:] for alias in entity_aliases or []]
        for entity_aliases in alias_column.to_pylist()
    ]
    entities = graph.entities.drop(["name", "aliases"])
    entities = entities.append_column("name", pc.utf8_capitalize(graph.entities["name"]))
    entities = entities.append_column("aliases", pa.array(aliases, alias_column.type))
    return replace(graph, entities=entities)
