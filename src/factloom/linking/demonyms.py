"""Linking of demonyms, as in "a Swedish band", which graphs seldom list as aliases.

A word is a demonym of an entity if it often follows an indefinite article, if the entities in its
sentences have an edge to that entity unusually often, and if it shares a prefix with a word of
that entity's names. Those entities show which relation has regions as its tails, and a region needs
only one kind of evidence: the spelling ("Peruvian") or the edges ("Dutch").
"""

from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby, takewhile
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from factloom.data.spans import SPAN, argsort_spans, build_mentions, find_overlaps
from factloom.kg.graph import Graph
from factloom.linking import english
from factloom.linking.sentences import SentenceLayout
from factloom.text.tokens import LOWER, UPPER, Tokens
from factloom.utils.arrays import (
    Array,
    argmax_per_segment,
    find_all_matches,
    is_in_sorted,
    lookup_values,
    select_top_k_per_group,
    sort_unique_rows,
)

MODIFIER = np.dtype([*SPAN, ("hash", "u8"), ("is_indefinite", "?")])
MIN_INDEFINITE_FRACTION = 0.15  # of a word's occurrences, that follow "a" or "an"
# An entity that co-occurs with a word votes for each entity to which it has an edge.
MIN_VOTES = 4
MIN_VOTE_FRACTION = 0.04
MIN_LIFT = 1.25  # of a word's vote fraction over the vote fraction of all words
MIN_SIMILARITY = 0.25  # "Fr" is a third of "France" and of "French"
FEW_VOTES, MIN_WEAK_SIMILARITY = 12, 0.35  # fewer votes need this similarity
MAX_CANDIDATES = 30  # per word
MIN_REGION_EDGES = 5  # of the relation that marks regions
# The spelling alone suffices from this similarity and this length of the shared prefix.
MIN_STEM_SIMILARITY, MIN_STEM_LENGTH = 0.5, 4
DEMONYM_SUFFIXES = ("an", "ese", "i", "ine", "ish", "ot")
# The votes alone suffice from these values, for a region that has no other demonym.
MIN_SOLE_VOTES, MIN_SOLE_VOTE_FRACTION, MIN_SOLE_LIFT = 8, 0.12, 3


def find_modifiers(tokens: Tokens, layout: SentenceLayout) -> Array:
    """Return `MODIFIER` records of the single capitalized words that precede a noun."""
    shift = tokens.shift_mask
    is_capitalized = (tokens.kind == UPPER) & ~tokens.is_abbreviation
    is_noun = (tokens.kind == LOWER) & ~tokens.is_in(english.UNMODIFIABLE_WORDS)
    starts_compound = (tokens.kind == UPPER) & ~np.isin(tokens.folded_hashes, english.ARTICLES)
    starts_compound |= tokens.exact_hashes == english.HYPHEN
    is_modifier = is_capitalized & shift(is_noun, 1)
    is_modifier |= shift(tokens.exact_hashes == english.HYPHEN, 1) & shift(is_noun, 2)  # "-born"
    is_modifier |= shift(tokens.exact_hashes == english.AND, 1) & shift(is_modifier, 2)
    indices = np.flatnonzero(is_capitalized & is_modifier & ~shift(starts_compound, -1))
    is_indefinite_article = np.isin(tokens.folded_hashes, english.INDEFINITE_ARTICLES)
    modifiers = layout.build_spans(MODIFIER, indices, tokens.start[indices], tokens.end[indices])
    modifiers["hash"] = tokens.exact_hashes[indices]
    modifiers["is_indefinite"] = shift(is_indefinite_article, -1)[indices]
    return modifiers


@dataclass(frozen=True)
class DemonymTable:
    word_hashes: Array  # sorted
    entity_hashes: Array  # of the entity that each word denotes

    @classmethod
    def create_empty(cls) -> "DemonymTable":
        return cls(np.empty(0, np.uint64), np.empty(0, np.uint64))

    @classmethod
    def fit(
        cls, modifiers: Array, mentions: Array, texts: pa.ChunkedArray, graph: Graph
    ) -> "DemonymTable":
        """Learn demonyms from the `modifiers` and the sorted `mentions` of the sentence `texts`."""
        if not len(modifiers):
            return cls.create_empty()
        word_hashes, first_indices, word_ids = np.unique(
            modifiers["hash"], return_index=True, return_inverse=True
        )
        indefinite_counts = np.bincount(word_ids, modifiers["is_indefinite"])
        is_adjective = indefinite_counts >= MIN_INDEFINITE_FRACTION * np.bincount(word_ids)
        mentions = mentions[(mentions["entity"] >= 0) & (mentions["entity"] < graph.entity_count)]
        modifier_rows, mention_rows = find_all_matches(mentions["sentence"], modifiers["sentence"])
        is_distinct = modifiers["start"][modifier_rows] != mentions["start"][mention_rows]
        cooccurrences = np.column_stack([word_ids[modifier_rows], mentions["entity"][mention_rows]])
        votes = _count_votes(sort_unique_rows(cooccurrences[is_distinct]), is_adjective, graph)
        words = {
            word_id: texts[span["sentence"]].as_py()[span["start"] : span["end"]]
            for word_id in np.flatnonzero(is_adjective).tolist()
            for span in [modifiers[first_indices[word_id]]]
        }
        entities = _match_votes_and_spellings(words, votes, graph)
        regions = _find_regions([*entities.values()], graph)
        entities |= _match_region_stems(words, entities, regions, graph)
        entities |= _match_region_votes(votes, entities, regions)
        matched = sorted(entities)
        return cls(word_hashes[matched], graph.entity_hashes[[entities[i] for i in matched]])

    def link_modifiers(self, modifiers: Array, graph: Graph) -> Array:
        """Return `MENTION` records for the `modifiers` that are demonyms."""
        entities = lookup_values(
            self.word_hashes, graph.find_entities(self.entity_hashes), modifiers["hash"], -1
        )
        return build_mentions(modifiers, entities)[entities >= 0]


def merge_demonym_mentions(mentions: Array, demonyms: Array) -> Array:
    """Return `mentions` plus the `demonyms` that are not inside a longer mention.

    A demonym replaces a mention of the same word: "a French poet" is not about the language.
    """
    mentions = mentions.take(argsort_spans(mentions))
    overlaps = find_overlaps(demonyms, mentions)
    overlap_lengths = np.append(mentions["end"] - mentions["start"], 0)[overlaps]
    is_added = overlap_lengths <= demonyms["end"] - demonyms["start"]
    return np.append(np.delete(mentions, overlaps[is_added & (overlaps >= 0)]), demonyms[is_added])


def _match_votes_and_spellings(words: dict[int, str], votes: Array, graph: Graph) -> dict[int, int]:
    """Return the entity of each word id that has both `votes` and a similar name."""
    entities = {}
    for word_id, word_votes in groupby(votes.tolist(), itemgetter(0)):
        _, candidates, counts, _ = np.array([*word_votes]).T
        rows = graph.entities.take(candidates).to_pylist()
        similarity = np.array([_compute_similarity(words[word_id], row) for row in rows])
        minima = np.where(counts < FEW_VOTES, MIN_WEAK_SIMILARITY, MIN_SIMILARITY)
        scores = counts * similarity**2 * (similarity >= minima)
        if scores.any():
            entities[word_id] = candidates[scores.argmax()]
    return entities


def _find_regions(examples: list[int], graph: Graph) -> Array:
    """Return the frequent tails of the relation that most often leads to one of `examples`."""
    _, relations, tails = graph.triples.T
    relation = np.bincount(relations[np.isin(tails, examples)], minlength=1).argmax()
    regions, counts = np.unique(tails[relations == relation], return_counts=True)
    return regions[(counts >= MIN_REGION_EDGES) & bool(examples)]


def _match_region_stems(
    words: dict[int, str], entities: dict[int, int], regions: Array, graph: Graph
) -> dict[int, int]:
    """Return the region whose name each word derives from, among those not in `entities`."""
    stems = defaultdict(list)
    for word_id, word in words.items():
        if word.endswith(DEMONYM_SUFFIXES):
            stems[word[:MIN_STEM_LENGTH]].append((word_id, word))
    regions, pairs = np.setdiff1d(regions, [*entities.values()]), []
    for region, row in zip(regions.tolist(), graph.entities.take(regions).to_pylist(), strict=True):
        for word_id, word in stems[row["label"][:MIN_STEM_LENGTH]]:
            similarity = 1 if word in (row["aliases"] or ()) else _compute_similarity(word, row)
            if not row["label"].startswith(word):  # "Roman" does not derive from "Romania"
                pairs.append((similarity, graph.adjacency.degree[region], word_id, region))
    rows = graph.entities.take(np.array([*entities.values()], int)).to_pylist()
    current = {i: _compute_similarity(words[i], row) for i, row in zip(entities, rows, strict=True)}
    return {
        word_id: region
        for similarity, _, word_id, region in sorted(pairs)  # the best pair is assigned last
        if similarity >= MIN_STEM_SIMILARITY and similarity > current.get(word_id, 0)
    }


def _match_region_votes(votes: Array, entities: dict[int, int], regions: Array) -> dict[int, int]:
    """Return the region with the most `votes` of each word, if neither is in `entities`."""
    votes = votes[np.isin(votes[:, 1], regions) & ~np.isin(votes[:, 0], [*entities])]
    word_ids, candidates, counts, _ = votes[votes[:, 3] > 0].T
    best = argmax_per_segment(word_ids, counts)
    best = best[~np.isin(candidates[best], [*entities.values()])]
    return dict(zip(word_ids[best].tolist(), candidates[best].tolist(), strict=True))


def _count_votes(cooccurrences: Array, is_adjective: Array, graph: Graph) -> Array:
    """Return rows of (word id, entity, vote count, whether they suffice) for `is_adjective` words.

    `cooccurrences` holds unique rows of (word id, entity).
    """

    def build_matrix(pairs: Array, row_count: int) -> sparse.csr_array:
        entries = np.ones(len(pairs), np.float32), pairs.T
        return sparse.csr_array(entries, (row_count, graph.entity_count))

    pairs = graph.triples[:, ::2]
    pairs = sort_unique_rows(pairs[is_in_sorted(np.unique(cooccurrences[:, 1]), pairs[:, 0])])
    edges = build_matrix(pairs, graph.entity_count)
    voters, adjectives = (
        build_matrix(cooccurrences, len(is_adjective)),
        np.flatnonzero(is_adjective),
    )
    voter_counts, votes = voters @ (edges.sum(1) > 0), (voters[adjectives] @ edges).tocoo()
    word_ids, entities, counts = adjectives[votes.row], votes.col, votes.data
    fractions = counts / voter_counts[word_ids]
    base_rates = (voters.sum(0) @ edges)[entities] / max(1, voter_counts.sum())
    min_fractions = np.maximum(MIN_VOTE_FRACTION, MIN_LIFT * base_rates)
    rows = np.flatnonzero((counts >= MIN_VOTES) & (fractions >= min_fractions))
    rows = rows[np.argsort(graph.entity_hashes[entities[rows]])]
    rows = rows[select_top_k_per_group(word_ids[rows], counts[rows], MAX_CANDIDATES)]
    is_decisive = fractions >= np.maximum(MIN_SOLE_VOTE_FRACTION, MIN_SOLE_LIFT * base_rates)
    is_decisive &= counts >= MIN_SOLE_VOTES
    return np.column_stack([word_ids, entities, counts.astype(int), is_decisive])[rows]


def _compute_similarity(word: str, entity: dict[str, Any]) -> float:
    """Return the longest prefix that `word` shares with any word of the names of `entity`.

    Its length is divided by that of `word` or of the full name, whichever is longer. The result is
    0 if `word` is itself one of the names. Aliases that only qualify a name, such as
    "Communist China" and "London, England", are skipped.
    """
    name, aliases = entity["name"] or "", entity["aliases"] or []
    if word in (name, *aliases):
        return 0
    names = [name, *(alias for alias in aliases if word not in alias.split() and "," not in alias)]
    similarities = (
        length / max(len(word), len(full_name))
        for full_name in names
        for name_word in full_name.split()
        if (length := _measure_common_prefix(word, name_word)) > 1
    )
    return max(similarities, default=0)


def _measure_common_prefix(first: str, second: str) -> int:
    return len([*takewhile(bool, map(str.__eq__, first, second))])
