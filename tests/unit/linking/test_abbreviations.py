"""Abbreviations that a document defines."""

import re

import pytest

from factloom.config.schema import AlignmentConfig
from tests.support.factories import make_graph
from tests.support.linking import DISEASES, list_mentions, list_surface_forms

TERMS = [*DISEASES, "inner fibrosis", "beta-carotene", "atenolol", "hip arthritis"]
TERM_GRAPH = make_graph([("lidocaine", "causes", term) for term in TERMS])


@pytest.mark.parametrize(
    "text",
    [
        "{ARF} in children. We saw {acute renal failure} ({ARF}).",
        "Two had {kidney stones} ({KSs}). One {KS} was removed.",
        "Some had {chest pain} ({CP}; n = 4). In {CP}-free stage II {CP}, CPR and NCP fail.",
        "We gave {beta-carotene} ({beta-C}). Then {beta-C} levels rose.",
        "We gave {atenolol} ({At}). At night, {At} was stopped.",
        "It is {inner fibrosis} ({IF}), if mild. We stop if {IF} recurs, if ever. CALL IF ILL.",
        "We gave {atenolol} (A) or {lidocaine} (local). A local team used A.",
    ],
)
def test_abbreviation_of_common_noun_is_found_throughout_its_document(text):
    expected = re.findall(r"\{([^}]*)\}", text)
    assert list_surface_forms(re.sub("[{}]", "", text), graph=TERM_GRAPH) == expected


def test_abbreviation_defined_twice_follows_the_preceding_definition():
    text = "HA hurts. A heart attack (HA) is acute, as HA is. But hip arthritis (HA) is not, or HA."
    mentions = list_mentions(text, graph=TERM_GRAPH)
    expected = ["heart attack"] * 3 + ["hip arthritis"] * 2
    assert [entity for surface_form, entity in mentions if surface_form == "HA"] == expected


def test_abbreviation_equal_to_main_name_takes_the_defined_entity():
    graph = make_graph([("lidocaine", "causes", term) for term in [*TERMS, "aortic stenosis"]])
    mentions = list_mentions("She has aortic stenosis (AS), and AS worsens.", graph=graph)
    assert mentions[-1] == ("AS", "aortic stenosis")


def test_abbreviation_of_proper_name_needs_inner_capital_and_whole_name():
    graph = make_graph([("Harbor Rail Group", "in", "Georgia")])
    text = "Harbor Rail Group (HRG) is in Georgia (Ga). The HRG sued Nordic HRG in Ga."
    config = AlignmentConfig(new_entities=False)
    expected = ["Harbor Rail Group", "HRG", "Georgia", "HRG"]
    assert list_surface_forms(text, graph=graph, config=config) == expected
