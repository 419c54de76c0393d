"""Ids and relations in PubTator's dialects."""

import pytest

from factloom.io.corpus import read_corpus
from tests.support.files import PUBTATOR, read_labeled_pairs, read_texts, read_triples, write_file


def write_pubtator(path, mentions, *relations):
    title = " ".join(name for name, _, _ in mentions)
    lines = [f"5|t|{title}", "5|a|None."]
    for name, entity_type, ids in mentions:
        lines.append(
            f"5\t{title.index(name)}\t{title.index(name) + len(name)}\t{name}\t{entity_type}\t{ids}"
        )
    return write_file(path, "\n".join([*lines, *(f"5\t{relation}" for relation in relations)]))


@pytest.mark.parametrize(
    "argument",
    ["RS#:99;HGVS:p.A1G;CorrespondingGene:7", "HGVS:p.A1G;CorrespondingGene:7", "RS#:99"],
)
def test_parse_ids_variant_fields_give_one_entity(tmp_path, argument):
    ids = "tmVar:p|SUB|A|1|G;HGVS:p.A1G;VariantGroup:0;CorrespondingGene:7;RS#:99"
    mentions = [("A1G", "ProteinMutation", ids), ("rash", "Disease", "MESH:D1")]
    path = write_pubtator(tmp_path / "x.txt", mentions, f"cause\t{argument}\tMESH:D1")
    assert read_labeled_pairs(path) == [("A1G", "rash", "cause"), ("rash", "A1G", "NA")]
    assert read_triples(path) == [("HGVS:p.A1G;CorrespondingGene:7", "cause", "MESH:D1")]


def test_parse_ids_variant_keeps_its_bars(tmp_path):
    file = write_file(tmp_path / "x.txt", PUBTATOR.replace("D1", "p|SUB|V|600|E"))
    assert read_labeled_pairs(file) == [("Zorbin", "rash", "CID"), ("rash", "Zorbin", "NA")]


@pytest.mark.parametrize("entity_type", ["Species", "OrganismTaxon"])
def test_parse_ids_gene_and_species_with_one_number_are_two_entities(tmp_path, entity_type):
    mentions = [("voles", entity_type, "7"), ("ABC", "Gene", "7"), ("newts", entity_type, "8")]
    path = write_pubtator(tmp_path / "x.txt", mentions, "found_in\t7\t8")
    assert [mention.entity for mention in next(read_corpus(path)).mentions] == [
        "NCBITaxon:7",
        "7",
        "NCBITaxon:8",
    ]
    assert read_triples(path) == [("7", "found_in", "NCBITaxon:8")]


def test_read_pubtator_numeric_id_with_two_types_warns(tmp_path, caplog):
    read_texts(write_pubtator(tmp_path / "x.txt", [("ABC", "Gene", "7"), ("rash", "Disease", "7")]))
    assert "1 numeric ids, such as 7, have several types" in caplog.text


@pytest.mark.parametrize("line", ["Conversion\t1\t2\tNo", "Association\t2\t1", "interact\t1\t2"])
def test_resolve_relation_undirected_type_gives_both_directions(tmp_path, line):
    path = write_pubtator(tmp_path / "x.txt", [("AB", "Gene", "1"), ("CD", "Gene", "2")], line)
    relation = line.split("\t")[0]
    assert read_labeled_pairs(path) == [("AB", "CD", relation), ("CD", "AB", relation)]
    assert sorted(read_triples(path)) == [("1", relation, "2"), ("2", relation, "1")]
