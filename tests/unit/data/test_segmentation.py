"""Sentence segmentation and forced splits."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from factloom.data.documents import SentenceKind
from factloom.data.segmentation import (
    CHUNK_LENGTH,
    find_sentence_starts,
    find_sentences,
    find_split_offsets,
)

PROSE, HEADING, LIST_ITEM, TABLE_ROW = SentenceKind


def test_find_sentence_starts_text_longer_than_chunk_finds_every_sentence():
    sentence = "Dr. Ann Lee met Bo in 1990. "
    count = 3 * CHUNK_LENGTH // len(sentence)
    assert list(find_sentence_starts(sentence * count, "en")) == [
        i * len(sentence) for i in range(count)
    ]


@given(st.text(st.sampled_from("ab .,\n"), max_size=60), st.integers(2, 20))
def test_find_split_offsets_any_text_keeps_chunks_within_size(text, size):
    lengths = np.diff([0, *find_split_offsets(text, 0, len(text), size), len(text)])
    assert lengths.max() <= size and (lengths.min() > 0 or not text)


def list_sentences(text):
    sentences = [*find_sentences(text, "en"), (len(text), None)]
    return [(text[start:end].strip(), kind) for (start, kind), (end, _) in pairwise(sentences)]


@pytest.mark.parametrize(
    "expected",
    [
        [("Early Life", HEADING), ("She was born in Oslo.", PROSE)],
        [("Results and discussion", HEADING), ("The rate fell sharply " * 9 + "in May.", PROSE)],
        [("## 2. Methods", HEADING), ("Mice were used.", PROSE)],
        [("History\n=======", HEADING), ("It began in 1900.", PROSE)],
        [("Ann\tOslo\tDr. No. Two", TABLE_ROW), ("Bo\tRome\t1990", TABLE_ROW)],
        [("| Ann | Oslo |", TABLE_ROW), ("| Bo | Rome |", TABLE_ROW)],
        [("Ann Lee     Oslo", TABLE_ROW), ("Bo Li       Rome", TABLE_ROW)],
        [("Members:", HEADING), ("- Norway", LIST_ITEM), ("- Chile", LIST_ITEM)],
        [("1. Ann won.", LIST_ITEM), ("2. Bo came second in\n   Oslo.", LIST_ITEM)],
        [("• Norway", LIST_ITEM), ("• Chile", LIST_ITEM), ("Both joined later.", PROSE)],
        [("Norway", LIST_ITEM), ("Chile", LIST_ITEM), ("New Zealand", LIST_ITEM)],
        [("aspirin", LIST_ITEM), ("heparin", LIST_ITEM), ("warfarin", LIST_ITEM)],
        [("The first prize was awarded to Marie\nCurie, who then worked in\nParis.", PROSE)],
        [("The committee met in the spring near Oslo\r\nUniversity and adjourned.", PROSE)],
        [("The committee that Ann had led for years met\nin Oslo", PROSE)],
        [("The team that Ann coached scored a total of\n- as it turned out - nine goals.", PROSE)],
    ],
)
def test_find_sentences_structured_text_separates_blocks_with_their_kinds(expected):
    assert list_sentences("\n".join(text for text, _ in expected)) == expected


@pytest.mark.parametrize(
    "sentences",
    [
        ["The dose used by Okafor et al. [12] caused nausea."],
        ["As Berg et al. (2019) showed, it binds."],
        ["She joined Corvane Pty. Ltd. in Perth."],
        ["It appeared in vol. 3, pp. 12-14 of the series."],
        ["She joined Corvane Ltd.", "Later, it rained."],
        ["It binds weakly.", "p53 does not."],
    ],
)
def test_find_sentences_abbreviation_or_citation_ends_only_true_sentences(sentences):
    assert [text for text, _ in list_sentences(" ".join(sentences))] == sentences


@given(st.text(st.sampled_from("aB1 .:-|#=\t\r\n\x0c\xa0"), max_size=40))
def test_find_sentences_any_text_yields_ascending_offsets_from_zero(text):
    starts = find_sentence_starts(text, "en")
    assert starts[0] == 0 and starts == sorted(set(starts)) and starts[-1] <= len(text)
