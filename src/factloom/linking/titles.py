"""The use of a document's title, which often names the subject of its first sentence."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from factloom.data.documents import DocumentBatch
from factloom.kg.graph import Graph
from factloom.linking import english
from factloom.linking.batch_tokens import BatchTokens, hash_token_ranges
from factloom.linking.classifier import combine_features
from factloom.linking.name_boundaries import MAX_NAME_LENGTH
from factloom.text.tokens import LOWER, UPPER, Tokens
from factloom.utils.arrays import (
    Array,
    compute_segment_ids,
    concatenate_ranges,
    find_indices,
    lookup_values,
    mark_run_starts,
    sort_unique_rows,
)

QUALIFIER_PATTERN = r"\s+\([^()]*\)$"  # as in "Mercury (planet)"


@dataclass(frozen=True)
class Titles:
    """One entry for each titled document."""

    full_titles: pa.Array
    names: pa.Array  # the titles without qualifiers
    tokens: Tokens  # of `names`
    first_tokens: Array  # of the documents, in the batch's tokens

    @classmethod
    def from_batch(cls, batch: DocumentBatch, text: BatchTokens, is_searched: Array) -> Self:
        sentences = np.flatnonzero(mark_run_starts(text.sentence_documents) & is_searched)
        documents = batch.documents.take(text.sentence_documents[sentences])
        titles = documents["title"].fill_null("").combine_chunks()
        names = pc.replace_substring_regex(titles, QUALIFIER_PATTERN, "")
        is_titled = pc.match_substring_regex(names, r"\pL").to_numpy(False)
        is_titled &= documents["offset"].to_numpy() == 0
        names, first_tokens = names.filter(is_titled), text.tokens.offsets[sentences[is_titled]]
        tokens = Tokens.from_texts(names.to_pylist())
        return cls(titles.filter(is_titled), names, tokens, first_tokens)

    def find_verbatim_names(self, text: BatchTokens, is_blocked: Array) -> Array:
        """Return `MENTION` records of the titles that open their document's first sentence."""
        first, sizes = self.first_tokens, np.diff(self.tokens.offsets)
        words, stop = text.tokens.exact_hashes, (first + sizes).clip(max=len(text) - 1)
        differs = words.take(concatenate_ranges(first, sizes), mode="clip")
        differs = differs != self.tokens.exact_hashes
        is_name = np.bincount(compute_segment_ids(sizes), differs) == 0
        is_name &= (text.sentences[stop] == text.sentences[first]) & (stop == first + sizes)
        is_name &= (text.tokens.kind[stop] == LOWER) | (words[stop] == english.OPENING_BRACKET)
        is_name &= (text.tokens.kind[stop - 1] == UPPER) & (sizes <= MAX_NAME_LENGTH)
        is_name &= text.count_tokens(is_blocked, first, stop) == 0
        return text.build_mentions(first[is_name], stop[is_name])

    def find_pronouns(self, text: BatchTokens, is_blocked: Array) -> Array:
        """Return `MENTION` records of the pronouns that open a titled document."""
        first = self.first_tokens
        first = first[
            np.isin(text.tokens.exact_hashes[first], english.SUBJECT_PRONOUNS) & ~is_blocked[first]
        ]
        return text.build_mentions(first, first + 1)

    def match_subjects(self, text: BatchTokens, mentions: Array) -> tuple[Array, Array]:
        """Return (mention index, title index) of the unlinked names that spell out their title.

        Such a name opens its document, ends as the title does, and has at least as many words:
        "William Jefferson Clinton" under the title "Bill Clinton". An opening pronoun matches too.
        """
        first, stop = text.locate_spans(mentions)
        subjects = find_indices(first, self.first_tokens)
        titles, subjects = np.flatnonzero(subjects >= 0), subjects[subjects >= 0]
        sizes, last_tokens = (
            np.diff(self.tokens.offsets)[titles],
            self.tokens.offsets[titles + 1] - 1,
        )
        mention_sizes = (stop - first)[subjects]
        is_match = (sizes > 1) & (sizes <= mention_sizes)
        is_match &= (
            self.tokens.exact_hashes[last_tokens] == text.tokens.exact_hashes[stop - 1][subjects]
        )
        is_pronoun = np.isin(text.tokens.exact_hashes[first[subjects]], english.SUBJECT_PRONOUNS)
        is_match |= is_pronoun & (mention_sizes == 1)
        is_match &= mentions["entity"][subjects] < 0
        return subjects[is_match], titles[is_match]

    def redirect_to_subjects(self, text: BatchTokens, mentions: Array) -> Array:
        """Return each mention's own index, or its subject's if it spells that subject's title."""
        subjects, titles = self.match_subjects(text, mentions)
        hashes = hash_token_ranges(
            self.tokens.exact_hashes, self.tokens.offsets[titles], self.tokens.offsets[titles + 1]
        )
        keys = combine_features(mentions["document"][subjects], hashes)
        queries, order = (
            combine_features(mentions["document"], text.hash_spans(mentions)),
            np.argsort(keys),
        )
        targets = lookup_values(keys[order], subjects[order], queries, -1)
        return np.where(targets < 0, np.arange(len(mentions)), targets)

    def find_entities(self, indices: Array, graph: Graph) -> Array:
        """Return the only entity that has each of the titles at `indices` as a name, or -1."""
        if not len(indices):
            return indices
        titles = self.full_titles.take(indices).dictionary_encode()
        aliases = graph.entities["aliases"].combine_chunks()
        names = pa.chunked_array([*graph.entities["name"].chunks, aliases.flatten()])
        owners = np.append(np.arange(graph.entity_count), aliases.value_parent_indices())
        codes = pc.index_in(names, titles.dictionary).fill_null(-1).to_numpy()
        codes, owners = sort_unique_rows(np.column_stack([codes, owners])[codes >= 0]).T
        entities, is_unique = np.full(len(titles.dictionary), -1), np.bincount(codes)[codes] == 1
        entities[codes[is_unique]] = owners[is_unique]
        return entities[titles.indices.to_numpy()]
