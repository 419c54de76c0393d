"""Documents as windows of whole sentences, with their tokens, mentions and entities."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from factloom.data.documents import DocumentBatch, EntityKind, SentenceKind
from factloom.data.values import DATATYPES
from factloom.kg.graph import Graph
from factloom.linking import english
from factloom.text.tokens import CASELESS, DIGIT, LOWER, SYMBOL, UNSPACED, UPPER, Tokens
from factloom.text.vocabulary import Vocabulary
from factloom.utils.arrays import (
    Array,
    RaggedArray,
    compute_offsets,
    compute_segment_ids,
    concatenate_ranges,
    factorize_values,
    mark_run_starts,
)
from factloom.utils.hashing import hash_entity_ids

OVERLAP_FRACTION = 1 / 3  # of a window that the next one repeats
MAX_LIST_WORDS_PER_MENTION = 0.2  # outside its mentions, in a sentence that only lists names
MIN_LISTED_MENTIONS = 3  # in such a sentence, unless it is a list item or a table row
SHAPE_COUNT = 9

# Token and sentence indices count within the window.
TOKEN = np.dtype([("word", "i4"), ("shape", "i1"), ("sentence", "i2"), ("is_negation", "?")])
MENTION = np.dtype(
    [
        ("first", "i4"),
        ("last", "i4"),
        ("entity", "i4"),
        ("sentence", "i2"),
        ("is_listed", "?"),  # its sentence lists names, and states nothing about them
        ("list_heading", "i2"),  # then the sentence that introduces the list, or -1
        ("is_enumerated", "?"),  # it is among the names that follow a colon to the sentence's end
        ("source", "i4"),  # its index in the `DocumentBatch`
    ]
)
ENTITY = np.dtype(
    [
        ("hash", "u8"),
        ("node", "i4"),  # its index in the graph, or -1
        ("value_type", "i1"),  # 0 for an entity, or else 1 + the index in `DATATYPES`
        ("is_subject", "?"),  # it is the first entity of its document
        ("is_unrelated", "?"),  # its window is synthetic, and states no fact
        ("source", "i4"),  # its row in the `DocumentBatch`
    ]
)


@dataclass(frozen=True)
class Windows:
    """Each field has one row for each window."""

    tokens: RaggedArray  # of TOKEN
    mentions: RaggedArray  # of MENTION, in reading order
    entities: RaggedArray  # of ENTITY

    def __len__(self) -> int:
        return len(self.tokens)

    def __getitem__(self, indices: Array) -> Self:
        return type(self)(self.tokens[indices], self.mentions[indices], self.entities[indices])

    def list_entity_pairs(self, is_head: Array, is_tail: Array) -> Array:
        """Return the ordered pairs [n, 2] of masked entities that share a window."""
        indices = RaggedArray(self.entities.offsets, np.arange(len(is_head)))
        heads = np.flatnonzero(is_head)
        tails = indices.filter_values(is_tail)[indices.row_ids[heads]]
        pairs = np.column_stack([heads[tails.row_ids], tails.values])
        return pairs[pairs[:, 0] != pairs[:, 1]]

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        fields = zip(*((part.tokens, part.mentions, part.entities) for part in parts), strict=True)
        return cls(*map(concatenate_ragged, fields))


def concatenate_ragged(parts: Iterable[RaggedArray]) -> RaggedArray:
    sizes, values = zip(*((part.sizes, part.values) for part in parts), strict=True)
    return RaggedArray(compute_offsets(np.concatenate(sizes)), np.concatenate(values))


class WindowBuilder:
    """Tokenizes a `DocumentBatch` once, and cuts windows from it."""

    def __init__(self, batch: DocumentBatch, vocabulary: Vocabulary, graph: Graph):
        self._batch, mentions = batch, batch.mentions
        tokens = Tokens.from_texts(batch.sentences["text"].to_pylist())
        self._token_offsets = tokens.offsets
        self._words, self._shapes = vocabulary.lookup_ids(tokens), _classify_shapes(tokens)
        origins = tokens.text_starts[mentions["sentence"]]
        self._first_tokens = np.searchsorted(tokens.end, origins + mentions["start"], "right")
        self._last_tokens = np.searchsorted(tokens.start, origins + mentions["end"]) - 1
        self._sentence_documents = batch.sentences["document_index"].to_numpy()
        self._mention_offsets = np.searchsorted(
            mentions["sentence"], np.arange(len(batch.sentences) + 1)
        )
        self._is_negation = _mark_negations(tokens)
        word_offsets = self._count_other_words(tokens)
        self._is_list, self._list_headings = self._find_lists(tokens, word_offsets)
        self._is_enumerated = self._mark_enumerated_mentions(tokens, word_offsets)
        self._entities = _describe_entities(batch, graph)

    def split_documents(self, max_tokens: int) -> Windows:
        """Return windows that cover each document, and overlap where it needs several."""
        starts = np.flatnonzero(mark_run_starts(self._sentence_documents))
        ranges = np.column_stack([starts, np.append(starts, len(self._sentence_documents))[1:]])
        is_long = np.diff(self._token_offsets[ranges])[:, 0] > max_tokens
        long_ranges = [self._split_range(start, end, max_tokens) for start, end in ranges[is_long]]
        return self._build_windows(np.concatenate([ranges[~is_long], *long_ranges]))

    def split_sentences(self) -> Windows:
        """Return a window for each sentence, as if it were a document."""
        starts = np.arange(len(self._sentence_documents))
        return self._build_windows(np.column_stack([starts, starts + 1]), is_standalone=True)

    def _split_range(self, start: int, end: int, max_tokens: int) -> Array:
        offsets, ranges = self._token_offsets, []
        while True:
            stop = int(np.searchsorted(offsets, offsets[start] + max_tokens, "right")) - 1
            ranges.append((start, stop := min(end, max(start + 1, stop))))
            if stop == end:
                return np.array(ranges)
            overlap_start = np.searchsorted(offsets, offsets[stop] - OVERLAP_FRACTION * max_tokens)
            start = max(start + 1, int(overlap_start))

    def _build_windows(self, ranges: Array, is_standalone: bool = False) -> Windows:
        """`ranges` [n, 2] are half-open ranges of sentences. Those without a pair are dropped."""
        ranges = ranges[np.diff(self._mention_offsets[ranges])[:, 0] > 1]
        first_sentences, sentence_counts = ranges[:, 0], ranges[:, 1] - ranges[:, 0]
        token_starts, token_ends = self._token_offsets[ranges].T
        token_indices = concatenate_ranges(token_starts, token_ends - token_starts)
        sentence_sizes = np.diff(self._token_offsets)
        tokens = np.zeros(len(token_indices), TOKEN)
        tokens["word"], tokens["shape"] = self._words[token_indices], self._shapes[token_indices]
        tokens["is_negation"] = self._is_negation[token_indices]
        tokens["sentence"] = np.repeat(
            concatenate_ranges(np.zeros_like(sentence_counts), sentence_counts),
            sentence_sizes[concatenate_ranges(first_sentences, sentence_counts)],
        )

        mention_starts, mention_ends = self._mention_offsets[ranges].T
        sources = concatenate_ranges(mention_starts, mention_ends - mention_starts)
        window_ids = compute_segment_ids(mention_ends - mention_starts)
        source_entities, sentences = (
            self._batch.mentions[x][sources] for x in ("entity", "sentence")
        )
        first_mentions, entity_ids = factorize_values(window_ids << 32 | source_entities)
        entities = self._entities[source_entities[first_mentions]]
        entity_rows = RaggedArray.from_row_ids(window_ids[first_mentions], entities, len(ranges))
        if is_standalone:
            subjects = self._find_first_entities(source_entities, window_ids, len(ranges))
        else:
            mentions, document_count = self._batch.mentions, len(self._batch.documents)
            subjects = self._find_first_entities(
                mentions["entity"], mentions["document"], document_count
            )[self._sentence_documents[first_sentences]]
        entity_rows.values["is_subject"] = entities["source"] == subjects[entity_rows.row_ids]

        mentions = np.zeros(len(sources), MENTION)
        mentions["first"] = self._first_tokens[sources] - token_starts[window_ids]
        mentions["last"] = self._last_tokens[sources] - token_starts[window_ids]
        mentions["entity"] = entity_ids - entity_rows.offsets[window_ids]
        mentions["sentence"] = sentences - first_sentences[window_ids]
        mentions["is_listed"], mentions["source"] = self._is_list[sentences], sources
        mentions["is_enumerated"] = self._is_enumerated[sources]
        list_headings = self._list_headings[sentences] - first_sentences[window_ids]
        mentions["list_heading"] = list_headings.clip(min=-1)
        return Windows(
            RaggedArray(compute_offsets(token_ends - token_starts), tokens),
            RaggedArray.from_row_ids(window_ids, mentions, len(ranges)),
            entity_rows,
        )

    def _find_first_entities(self, entities: Array, group_ids: Array, group_count: int) -> Array:
        """Return for each group of mentions the first of `entities` that is no value, or -1."""
        named = np.flatnonzero(self._entities["value_type"][entities] == 0)
        first = named[mark_run_starts(group_ids[named])]
        first_entities = np.full(group_count, -1)
        first_entities[group_ids[first]] = entities[first]
        return first_entities

    def _count_other_words(self, tokens: Tokens) -> Array:
        """Return the cumulative count [tokens + 1] of the words that are no part of a name."""
        is_word = (tokens.kind >= CASELESS) | (tokens.kind == UNSPACED)
        is_word[1:] &= (tokens.kind[1:] != UPPER) | (tokens.kind[:-1] != SYMBOL)  # unlinked items
        sizes = self._last_tokens + 1 - self._first_tokens
        is_word[concatenate_ranges(self._first_tokens, sizes)] = False
        return compute_offsets(is_word)

    def _mark_enumerated_mentions(self, tokens: Tokens, word_offsets: Array) -> Array:
        """Return a mask of the mentions in a list that follows a colon within its sentence."""
        sentences = self._batch.mentions["sentence"]
        colons = np.append(-1, np.flatnonzero(tokens.exact_hashes == english.COLON))
        ends = tokens.offsets[sentences + 1]
        last_colons = colons[np.searchsorted(colons, ends) - 1]
        is_item = (tokens.offsets[sentences] <= last_colons) & (last_colons < self._first_tokens)
        item_counts = np.bincount(sentences, is_item)[sentences]
        word_counts = word_offsets[ends] - word_offsets[last_colons]
        is_item &= word_counts <= MAX_LIST_WORDS_PER_MENTION * item_counts
        return is_item & (item_counts >= MIN_LISTED_MENTIONS)

    def _find_lists(self, tokens: Tokens, word_offsets: Array) -> tuple[Array, Array]:
        """Return a mask of the sentences that only list names, and the heading of each, or -1."""
        sentences, mention_counts = self._batch.sentences, np.diff(self._mention_offsets)
        word_counts = np.diff(word_offsets[tokens.offsets])
        kinds = sentences["kind"].to_numpy()
        is_item = np.isin(kinds, [SentenceKind.LIST_ITEM, SentenceKind.TABLE_ROW])
        is_list = word_counts <= MAX_LIST_WORDS_PER_MENTION * mention_counts
        is_list &= is_item | (mention_counts >= MIN_LISTED_MENTIONS)
        is_list |= kinds == SentenceKind.TABLE_ROW

        indices = np.arange(len(sentences))
        previous = np.maximum.accumulate(np.where(is_list | is_item, 0, indices))
        ends_in_colon = tokens.code_points[tokens.start[tokens.offsets[1:] - 1]] == ord(":")
        is_heading = ((kinds == SentenceKind.HEADING) | ends_in_colon) & ~is_list
        documents = self._sentence_documents
        has_heading = is_list & is_heading[previous] & (documents[previous] == documents)
        return is_list, np.where(has_heading, previous, -1)


def _mark_negations(tokens: Tokens) -> Array:
    """Return a mask of the English negations of a verb, except in "not only"."""
    words = tokens.exact_hashes
    is_contraction = (words == english.CONTRACTED_NOT) & (np.roll(words, 1) == english.APOSTROPHE)
    return (np.isin(words, english.NEGATIONS) | is_contraction) & (
        np.roll(words, -1) != english.ONLY
    )


def _classify_shapes(tokens: Tokens) -> Array:
    """Return 0 to 3 for lower case, capitalized, abbreviation and other; 4 to 8 by digit count."""
    digit_shapes = 3 + (tokens.end - tokens.start).clip(max=5)
    conditions = tokens.kind == DIGIT, tokens.is_abbreviation, tokens.kind == UPPER
    return np.select([*conditions, tokens.kind == LOWER], [digit_shapes, 2, 1, 0], 3)


def _describe_entities(batch: DocumentBatch, graph: Graph) -> Array:
    entities = np.zeros(len(batch.entities), ENTITY)
    kinds = batch.entities["kind"].to_numpy()
    entities["hash"] = hash_entity_ids(batch.entities["id"].to_pylist())
    entities["node"] = np.where(
        kinds == EntityKind.KNOWN, graph.find_entities(entities["hash"]), -1
    )
    type_indices = pc.index_in(batch.entities["type"], pa.array(DATATYPES, pa.large_string()))
    entities["value_type"] = (kinds == EntityKind.VALUE) * (
        1 + type_indices.fill_null(0).to_numpy()
    )
    entities["source"] = np.arange(len(entities))
    return entities
