"""Coreference between the spellings of a new name, and with its document's title."""

import pytest

from factloom.io.corpus import Document
from tests.support.entities import list_ids


@pytest.mark.parametrize(
    ("full_name", "variant"),
    [
        ("Odile Marchetti", "ODILE MARCHETTI"),
        ("Odile Marchetti", "Marchetti"),
        ("Odile Marchetti", "Odile"),
        ("Odile Baker", "Baker"),
        ("Odile Jeanne Marchetti", "Odile Marchetti"),
        ("Vesper Optics Trust", "VOT"),
        ("Odile Placid", "Placid"),
    ],
)
def test_find_antecedents_variant_gets_id_of_full_name(full_name, variant):
    ids = list_ids(f"She wrote to {full_name} twice. She then thanked {variant} again.")
    assert ids == [(full_name, f"new:{full_name}"), (variant, f"new:{full_name}")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("In Kyoto she met Ada Moss and Tom Moss. She liked Moss.", "new:Moss"),
        ("Ada Moss was born to Tom Moss. She liked Moss.", "new:Ada Moss"),
        ("She works at the University of Kyoto. She likes Kyoto.", "new:Kyoto"),
        ("She met Odile Nordavia. Her town lies in Nordavia.", "Nordavia"),
        ("She joined Vesper Optics (VSPO). She left VSPO.", "new:Vesper Optics"),
    ],
)
def test_find_antecedents_last_mention_has_expected_id(text, expected):
    assert list_ids(text)[-1][1] == expected


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("Bill Clanton", "clanton"),
        ("Will Clanton (actor)", "new:Will Clanton"),
        ("Police Arrest Local Actor Clanton", "new:William Jeffers Clanton"),
        (None, "new:William Jeffers Clanton"),
    ],
)
def test_titles_subject_is_linked_or_named_by_matching_title(title, expected):
    text = "William Jeffers Clanton was born there. The actor Clanton said so."
    assert [id_ for _, id_ in list_ids(Document("d", text, None, title))] == [expected] * 2


def test_titles_verbatim_title_is_one_name():
    title = "The Man who Sold a Town"
    document = Document("d", f"{title} was screened twice.", None, f"{title} (film)")
    assert list_ids(document) == [(title, f"new:{title}")]
