"""Headers of triple tables, as other tools export them."""

import pytest

from factloom.errors import InputError
from factloom.io.kg.tables import read_graph
from tests.support.files import read_triples, write_file

TRIPLES = [("Ada", "lives in", "Oslo"), ("Oslo", "lies in", "Norway")]


@pytest.mark.parametrize(
    ("header", "template"),
    [
        ("source,subject_id,predicate,object_id", "Atlas,{0},{1},{2}"),
        ("from,to,type,source", "{0},{2},{1},Atlas"),
        ("s,p,o,type,source", "{0},{1},{2},asserted,Atlas"),
        ("source,target,type,from,to", "{0},{2},{1},1990,1995"),
        ("source,target,type,label", "{0},{2},{1},a note"),
        ("source,target,label", "{0},{2},{1}"),
        ("Source,Target,Type,Id,Label,Weight", "{0},{2},Directed,7,{1},1.0"),
        ("source,target,type,label", "{0},{2},undirected,{1}"),
        ("n.name,type(rel),m.name", "{0},{1},{2}"),
        ("a.name,a.age,type(r),b.name,", "{0},7,{1},{2},"),
        ("p.id,q.id,TYPE(r)", "{0},{2},{1}"),
        ("target,type(r),source", "{2},{1},{0}"),
        ("a.title,r.kind,b.title", "{0},{1},{2}"),
        ("Person,Relationship,Place", "{0},{1},{2}"),
        ("start,type,end", "{0},{1},{2}"),
        ("entity,attribute,value", "{0},{1},{2}"),
        ("item,property,value", "{0},{1},{2}"),
        ("0,1,2", "{0},{1},{2}"),
        ("V1,V2,V3", "{0},{1},{2}"),
        ("head_name,relation,tail_name,from,to", "{0},{1},{2},1990,1995"),
        ("h,r,t,source,target", "{0},{1},{2},Atlas,x"),
        ("source,source_type,relation,target,entity_type", "{0},person,{1},{2},x"),
        ("id,type,weight,source,target", "7,{1},1.0,{0},{2}"),
        ("source,target,weight,relation,year", "{0},{2},1.0,{1},1990"),
    ],
)
def test_read_graph_known_header_selects_the_triple_columns(tmp_path, header, template):
    lines = [header, *(template.format(*triple) for triple in TRIPLES)]
    assert read_triples(write_file(tmp_path / "g.csv", "\n".join(lines))) == TRIPLES


def test_read_graph_header_words_in_a_headerless_file_are_a_triple(tmp_path):
    path = write_file(tmp_path / "g.csv", "Rome,type,City\nTarget,type,Retailer\n")
    assert read_triples(path) == [("Rome", "type", "City"), ("Target", "type", "Retailer")]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("source,type,target\nAda,directed,Dune\n", [("Ada", "directed", "Dune")]),
        ("who,link,what\nQ1,p,Q2\nQ3,p,Q4\n", [("Q1", "p", "Q2"), ("Q3", "p", "Q4")]),
        ("a,relation,b\nc,relation,d\n", [("a", "relation", "b"), ("c", "relation", "d")]),
        ("head,relation,tail\n0,1,2\n", [("0", "1", "2")]),
        ("head,relation,tail\nwater,property,wet\n", [("water", "property", "wet")]),
        ("a,property,b\nc,property,d\n", [("a", "property", "b"), ("c", "property", "d")]),
        ("Motown,is a,label\n", [("Motown", "is a", "label")]),
        ("a,schema:id,b\n", [("a", "schema:id", "b")]),
        ("Lee, A\tlives in\tOslo, NO\n", [("Lee, A", "lives in", "Oslo, NO")]),
        ("head;relation;tail\nLee, A;in;Oslo, NO\n", [("Lee, A", "in", "Oslo, NO")]),
        (
            'a\tsign\t"\nb\tp\tc\nd\tsign\t"\n',
            [("a", "sign", '"'), ("b", "p", "c"), ("d", "sign", '"')],
        ),
        ('h,r,t\na,p,"1 Elm St,\nOslo"\n', [("a", "p", "1 Elm St, Oslo")]),
        ("<http://x.org/a>\t<urn:p>\t<b>\n", [("http://x.org/a", "urn:p", "<b>")]),
    ],
)
def test_read_graph_unusual_first_row_separator_or_quote_gives_expected_triples(
    tmp_path, content, expected
):
    assert read_triples(write_file(tmp_path / "g.csv", content)) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\nLee, A|in|Oslo, NO\n", r"line 2: ambiguous separator: both ',' and '\|'"),
        ('a,sign,"\nb,p,c\nd,sign,"\n', "line 1: ambiguous quoting: the tail"),
        ("Source,Target,Type,Weight\na,b,Directed,1\n", "line 2: the type 'Directed' is the"),
        ("subject,relation,target,source\na,p,b,c\n", "line 1: ambiguous header: 'subject'"),
        ("source,entity,relation,target\nw,a,p,b\n", "line 1: ambiguous header: 'entity'"),
        ("source,person,relation,object\nw,a,p,b\n", "line 1: ambiguous header: 'person'"),
        ("person,relation,place,from,to\na,p,b,1,2\n", "line 1: ambiguous header: 'person'"),
        (
            "head_name,relation,tail_name,source,target\na,p,b,w,x\n",
            "line 1: ambiguous header: 'head_name'",
        ),
        ("0,1,2\n3,4,5\n", "line 1: ambiguous first row: '0, 1, 2'"),
        ("water,property,wet\nfire,causes,smoke\n", "line 1: ambiguous first row: 'water, "),
        ("Al\trelationship\tBo\nCy\tknows\tDi\n", "line 1: ambiguous first row: 'Al, "),
        ("townId,name,size\n1,Oslo,7\n", "line 1: no head"),
        ("a.name,b.name,r.kind\nAda,Oslo,in\n", "line 1: no head"),
        ("h,r,t\n1,p,2\n3,p,1.23457E+22\n", r"line 3: the tail is 1.23457E\+22, a number too long"),
        ("a,p,b,c\n", "line 1: 4 columns where 3 are expected. Separate them with ','"),
        (":START_ID,:END_ID\n1,2\n", "line 1: no relation"),
        ("?s\t?p\t?o\n<a:a>\t<a:p>\t<a:b>\n\n<a:a>\tp q\t<a:b>\n", "line 4: not a SPARQL result"),
        ("?s\t?p\t?o\n<a:a>\t<a:p>\t\n", r"line 2: \?o is unbound"),
        ('?x\t?xLabel\t?y\n<a:a>\t"A"\t<a:b>\n', "line 1: no head"),
    ],
)
def test_read_graph_ambiguous_table_is_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=f"g.csv, {message}"):
        read_graph([write_file(tmp_path / "g.csv", content)])
