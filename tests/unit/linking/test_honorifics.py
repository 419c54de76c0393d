"""Personal titles in the dictionary's links, through `link_corpus`."""

import pytest

from tests.support.entities import ENTITIES, TRIPLES, list_ids
from tests.support.factories import make_graph

GRAPH = make_graph(
    [
        *TRIPLES,
        ("Governor of Nordavia", "in", "Nordavia"),
        ("Nordavia Senator", "in", "Nordavia"),
        *((f"fan {index}", "reads", "King of Baraton") for index in range(5)),
    ],
    [
        *ENTITIES,
        {"id": "varga", "name": "Odile Varga", "aliases": ["President Odile Varga", "Senator"]},
        {"id": "Captain Zorin Quell"},
    ],
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("She met President Odile Varga.", [("Odile Varga", "varga")]),
        ("She met Captain Zorin Quell.", [("Captain Zorin Quell", "Captain Zorin Quell")]),
        ("She met the Senator.", []),
        (
            "She met the Governor of Nordavia.",
            [("Governor", "Governor of Nordavia"), ("Nordavia", "Nordavia")],
        ),
        (
            "She met a Nordavia Senator.",
            [("Nordavia", "Nordavia"), ("Senator", "Nordavia Senator")],
        ),
        ("She read King of Baraton.", [("King of Baraton", "King of Baraton")]),
    ],
)
def test_link_corpus_link_with_title_has_expected_spans(text, expected):
    assert list_ids(text, graph=GRAPH) == expected
