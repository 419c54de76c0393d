"""Independent linking of the documents in one batch."""

import pytest

from factloom.config.schema import AlignmentConfig
from factloom.io.corpus import Document
from factloom.linking.pipeline import link_corpus
from tests.support.factories import make_graph
from tests.support.linking import FILM_GRAPH, PEOPLE_GRAPH

UNNAMED_GRAPH = make_graph(
    [("Q1", "by", "Q2")],
    [{"id": "Q1", "aliases": ["Bo Li", "Bo Wen Li"]}, {"id": "Q2", "name": "Oslo"}],
)
# Both Dovers are two hops from Ann. The first has more paths, and the second more edges.
HOMONYM_GRAPH = make_graph(
    [("d1", "in", f"M{i}") for i in range(2)]
    + [("Ann", "in", f"M{i}") for i in range(3)]
    + [("d2", "in", "M2"), *(("d2", "in", f"N{i}") for i in range(20))],
    [{"id": "d1", "name": "Dover"}, {"id": "d2", "name": "Dover"}],
)


def link_documents(texts, graph, independent):
    """Return each text's mentions as (start, end, id, name)."""
    documents = [Document(str(index), text) for index, text in enumerate(texts)]
    [linked] = link_corpus(documents, graph, AlignmentConfig(), independent=independent).batches
    entities, results = linked.entities.to_pylist(), [[] for _ in texts]
    for document, _, start, end, entity, _ in linked.mentions.tolist():
        results[document].append((start, end, *entities[entity].values()))
    return results


@pytest.mark.parametrize(
    ("graph", "text", "other_text"),
    [
        (FILM_GRAPH, "We saw UM.", "Kapur is back. We saw UM."),
        (FILM_GRAPH, "We saw Hotel.", "a hotel is a hotel"),
        (FILM_GRAPH, "Havre won.", "Jean de"),
        (PEOPLE_GRAPH, "Tom Baker came, and Baker won.", "a baker is a baker"),
        (PEOPLE_GRAPH, "Marie Curie came, and Curie won.", "It is in"),
        (UNNAMED_GRAPH, "We met Bo Li.", "We met Bo Wen Li."),
        (HOMONYM_GRAPH, "Dover met Ann.", "Ann left."),
    ],
)
def test_link_corpus_independent_documents_equal_separate_calls(graph, text, other_text):
    texts = [other_text] * 6 + [text, other_text]
    expected = [link_documents([document], graph, independent=False)[0] for document in texts]
    assert link_documents(texts, graph, independent=True) == expected
