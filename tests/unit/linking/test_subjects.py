"""The name in a document's opening definition, through `link_corpus`."""

import pytest

from tests.support.entities import list_ids


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Orla y los Vientos is an album.", ["Orla y los Vientos"]),
        ("The Kyoto – Osaka Accord (1999) was a treaty.", ["Kyoto – Osaka Accord"]),
        ("Orla at Baraton is a film. Critics praised Orla at Baraton.", ["Orla at Baraton"] * 2),
        ("Baraton or Vientos is an album.", ["Baraton", "Vientos"]),
        ("Baraton founder Orla Varga was a baker.", ["Baraton", "Orla Varga"]),
        ("She left. Orla Varga at Baraton was a surprise.", ["Orla Varga", "Baraton"]),
    ],
)
def test_link_corpus_opening_definition_yields_expected_names(text, expected):
    assert [name for name, _ in list_ids(text)] == expected
