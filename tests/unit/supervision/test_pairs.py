"""Construction of bags from documents."""

from hypothesis import given
from hypothesis import strategies as st

from factloom.io.corpus import Document
from factloom.supervision.pairs import build_pair_dataset
from tests.support.factories import collect_all_bags, make_graph
from tests.support.linking import CONFIG, GRAPH, NAMES


@given(
    st.lists(
        st.lists(st.sampled_from([*NAMES, "😀", ". ", "\n\n", "é", "and"]), max_size=12),
        max_size=4,
    )
)
def test_pair_dataset_any_text_has_offsets_of_names_in_verbatim_sentences(documents):
    texts = [" , ".join(parts) for parts in documents]
    bags = collect_all_bags(
        build_pair_dataset([Document(str(i), text) for i, text in enumerate(texts)], GRAPH, CONFIG)
    )
    sentences, ids = bags.sentences.to_pylist(), bags.entities["id"].to_pylist()
    for (head, tail), row in zip(bags.pairs[bags.rows.row_ids], bags.rows.values, strict=True):
        text = sentences[row[0]]["text"]
        assert text in texts[int(sentences[row[0]]["document"])]
        assert (text[row[1] : row[2]], text[row[3] : row[4]]) == (ids[head], ids[tail])
    assert {(t, h) for h, t in bags.pairs.tolist()} == set(map(tuple, bags.pairs.tolist()))


def test_pair_dataset_repetitions_keep_nearest_mention_and_one_sentence_copy():
    text = "York is old, but far from York lies Atlanta."
    bags = collect_all_bags(
        build_pair_dataset([Document("a", text), Document("b", text)], GRAPH, CONFIG)
    )
    assert bags.rows.values.tolist() == [[0, 36, 43, 26, 30], [0, 26, 30, 36, 43]]


def test_pair_dataset_long_list_has_linear_pair_count_and_reports_the_rest():
    names = [f"Name{i}" for i in range(500)]
    graph = make_graph([(name, "in", "List") for name in names])
    summary = build_pair_dataset([Document("d", ", ".join(names))], graph, CONFIG).summary
    assert summary["pairs"] <= 2 * 500 * CONFIG.max_mention_gap
    assert (summary["mentions"], summary["cuts_in_long_sentences"]) == (500, 2)
    summary = build_pair_dataset([Document("d", ", ".join(names[:200]))], graph, CONFIG).summary
    assert summary["pairs"] // 2 + summary["mention_pairs_too_far_apart"] == 200 * 199 // 2
