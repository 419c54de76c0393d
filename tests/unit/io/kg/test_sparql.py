"""SPARQL query results."""

from tests.support.files import read_named_triples, write_file


def test_read_graph_sparql_results_give_triples_and_entities(tmp_path):
    label = "<http://www.w3.org/2000/01/rdf-schema#label>"
    statements = f'?x\t?y\t?z\r\n<a:1>\t<http://x.org/in>\t<a:2>\r\n<a:1>\t{label}\t"Ada"@en\r\n'
    write_file(tmp_path / "facts.tsv", statements)
    write_file(tmp_path / "entities.tsv", '?id\t?label\n<a:2>\t"Oslo \\"N\\""@nb\n<a:3>\t\n')
    write_file(tmp_path / "labels.tsv", '?s\t?p\t?o\n"Bo"@en\t"knows"\t"Cy"@en\n')
    assert read_named_triples(tmp_path) == [("Ada", "in", 'Oslo "N"'), ("Bo", "knows", "Cy")]
