import numpy as np
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from factloom.config.schema import AlignmentConfig, DocumentConfig
from factloom.inference.document.scoring import score_windows
from factloom.io.corpus import Document
from factloom.linking.pipeline import link_corpus
from factloom.nn.document.batches import Pairs
from factloom.nn.document.network import DocumentNetwork
from factloom.nn.document.windows import WindowBuilder
from factloom.text.vocabulary import Vocabulary
from tests.support.factories import make_graph

GRAPH = make_graph([("Ada", "knows", "Bram"), ("Cleo", "knows", "Dirk")])
VOCABULARY = Vocabulary(["", "met", "ada", "."])
NAMES = st.sampled_from(["Ada", "Bram", "Cleo", "Dirk"])
sentences = st.builds("{} met{} {}.".format, NAMES, st.sampled_from(["", " a friend of"]), NAMES)
texts = st.lists(sentences, min_size=1, max_size=15).map(" ".join)


def build_windows(*texts, max_tokens=20):
    documents = [Document(str(index), text) for index, text in enumerate(texts)]
    [batch] = link_corpus(documents, GRAPH, AlignmentConfig(), independent=True).batches
    return batch, WindowBuilder(batch, VOCABULARY, GRAPH).split_documents(max_tokens)


def list_name_pairs(text):
    batch, windows = build_windows(text, max_tokens=100)
    sources = windows.entities.values["source"][Pairs.from_windows(windows).entities]
    ids = batch.entities["id"].to_pylist()
    return {(ids[head], ids[tail]) for head, tail in sources}


@given(st.lists(texts, min_size=1, max_size=3))
def test_windows_cover_every_mention_within_the_limit_and_one_document(texts):
    batch, windows = build_windows(*texts)
    sources = windows.mentions.values["source"]
    assert set(sources) == set(range(len(batch.mentions)))
    assert windows.tokens.sizes.max() <= 20
    documents = batch.mentions["document"][sources]
    assert (documents == documents[windows.mentions.offsets[windows.mentions.row_ids]]).all()


def test_pairs_of_list_items_include_only_their_heading():
    assert not list_name_pairs("Ada · Bram · Cleo · Dirk")
    assert not list_name_pairs("See also: Ada, Bram, Cleo.")
    assert {
        pair for pair in list_name_pairs("Ada knows: Bram, Cleo, Dirk.") if "Ada" not in pair
    } == set()
    assert list_name_pairs("Ada knows:\n- Bram\n- Cleo") == {
        ("Ada", "Bram"),
        ("Bram", "Ada"),
        ("Ada", "Cleo"),
        ("Cleo", "Ada"),
    }


@settings(max_examples=10)
@given(texts, texts)
def test_network_logits_ignore_the_other_windows_of_a_batch(text, other_text):
    torch.manual_seed(0)
    network = DocumentNetwork(torch.randn(4, 8), 2, DocumentConfig(width=8)).eval()
    torch.nn.init.normal_(network.grid.output.weight)

    def compute_logits(*texts):
        windows = build_windows(*texts, max_tokens=200)[1]
        parts = score_windows(network, windows, GRAPH, lambda scored: scored.logits.ravel())
        return np.sort(np.concatenate(list(parts)))

    expected = np.sort(np.append(compute_logits(text), compute_logits(other_text)))
    assert np.allclose(compute_logits(text, other_text), expected, atol=1e-4)
