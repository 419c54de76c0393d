"""The alias table: the candidate entities of each name, with features of the name's reliability."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from factloom.kg.graph import Graph
from factloom.linking.alias_variants import list_names
from factloom.linking.matcher import PhraseMatcher, compute_prefix_hashes, extend_prefix_hash
from factloom.linking.surface_forms import SURFACE_FORM, describe_surface_forms
from factloom.text.morphology import get_library_versions
from factloom.text.terms import Terms
from factloom.text.tokens import CASELESS, UNSPACED, UPPER, Tokens
from factloom.utils.arrays import (
    Array,
    RaggedArray,
    compute_offsets,
    factorize_values,
    is_in_sorted,
    lookup_values,
    mark_run_starts,
    select_top_k_per_group,
    sort_unique,
)
from factloom.utils.hashing import hash_segments, mix_hashes

MIN_UNMATCHED_NAMES = 5  # names found only by ignoring case, before case is ignored
MIN_COMPETING_ENTITIES = 5  # entities that a word could be short for, before it is ambiguous
MAX_CANDIDATES = 64  # per name, because linking needs memory for each in every document
ENTITY_CHUNK_SIZE = 20_000
HASH_COLUMNS = ["exact_hash", "caseless_hash"]  # of a spelling's tokens, indexed by `ignore_case`
NO_KEYS = np.empty(0, np.uint64)


@dataclass(frozen=True)
class AliasTable:
    """A name is a sequence of terms, and a candidate is one entity's spelling of a name.

    Candidates are sorted by name id.
    """

    matcher: PhraseMatcher
    term_keys: Array  # the sorted keys of all terms
    candidate_offsets: Array  # each name's first candidate, followed by the candidate count
    # The following arrays have one entry per candidate.
    candidate_hashes: Array  # of the spelling and the entity; independent of the normalization
    entity_indices: Array
    spellings: pa.Array
    packed_surface_forms: Array  # the bytes of `surface_forms`
    variant_flags: Array  # as defined in `alias_variants`
    word_hashes: RaggedArray  # case-folded hashes of the tokens that contain letters
    is_main_name: Array
    is_nickname: Array  # an alias unrelated to the main name, like "The Hub" or a bare "Clark"
    is_ambiguous_word: Array  # one word that could be short for many names, like "Elizabeth", "UM"
    is_lower_case: Array
    ignores_case: bool  # if true, every name counts as lower case
    language: str
    library_versions: str

    @classmethod
    def build(
        cls, graph: Graph, ignore_case: bool | None, sample: Sequence[str], language: str = "en"
    ) -> "AliasTable":
        """Index the names of `graph`. If `ignore_case` is None, the `sample` texts decide it."""
        names = list_names(graph.entities)
        chunk_starts = np.arange(0, max(1, graph.entity_count), ENTITY_CHUNK_SIZE)
        offsets = np.append(np.searchsorted(names["entity"].to_numpy(), chunk_starts), len(names))
        chunks = [_build_candidates(names[i:j], language) for i, j in pairwise(offsets.tolist())]
        table = pa.concat_tables(chunk_table for chunk_table, _, _ in chunks)
        forms = np.concatenate([chunk_forms for _, chunk_forms, _ in chunks], dtype=SURFACE_FORM)
        short_forms = np.concatenate([hashes for _, _, hashes in chunks])
        entities, is_main = table["entity"].to_numpy(), table["is_main_name"].to_numpy()
        keys = _to_ragged(table["keys"])
        matcher, name_hashes = PhraseMatcher.build(keys)
        if ignore_case is None:
            ignore_case = _has_different_case(matcher, forms, sample, language)
        hashes = extend_prefix_hash(
            table[HASH_COLUMNS[ignore_case]].to_numpy(), graph.entity_hashes[entities]
        )

        degree, is_variant = graph.adjacency.degree, table["variant_flags"].to_numpy() > 0
        # In a spelling that two rows share, the first is the main name or is not a variant.
        order = np.sort(factorize_values(hashes + name_hashes)[0])
        priority = np.where(
            is_variant, -1 / (1 + degree[entities]), degree[entities] + 0.5 * is_main
        )
        order = order[select_top_k_per_group(name_hashes[order], priority[order], MAX_CANDIDATES)]
        entities, name_hashes = entities[order], name_hashes[order]
        table = table.drop_columns([*HASH_COLUMNS, "keys"]).take(order)

        competitor_counts = lookup_values(
            *np.unique(short_forms, return_counts=True), table["single_word_hash"].to_numpy(), 0
        )
        is_ambiguous = competitor_counts >= np.maximum(MIN_COMPETING_ENTITIES, degree[entities])
        aliases = cls(
            matcher=matcher,
            term_keys=sort_unique(keys.values),
            candidate_offsets=np.append(np.flatnonzero(mark_run_starts(name_hashes)), len(order)),
            candidate_hashes=hashes[order],
            entity_indices=entities,
            spellings=table["spelling"].combine_chunks(),
            packed_surface_forms=forms.take(order).view(np.uint8),
            variant_flags=table["variant_flags"].to_numpy(),
            word_hashes=_to_ragged(table["word_hashes"]),
            is_main_name=is_main[order],
            is_nickname=table["is_nickname"].to_numpy(),
            is_ambiguous_word=is_ambiguous & (not ignore_case),
            is_lower_case=table["is_lower_case"].to_numpy() | ignore_case,
            ignores_case=ignore_case,
            language=language,
            library_versions=get_library_versions(),
        )
        aliases.cache_in_graph(graph)
        return aliases

    @classmethod
    def load(cls, graph: Graph, ignore_case: bool, language: str) -> "AliasTable":
        """Return the table that `graph` has cached for these settings, or build it."""
        return graph.get_cached_index(cls.build, ignore_case, (), language)

    def cache_in_graph(self, graph: Graph) -> None:
        """Make `load` return this table, unless other library versions computed its keys."""
        if self.library_versions == get_library_versions():
            graph.indexes[AliasTable.build, (self.ignores_case, (), self.language)] = self

    @property
    def surface_forms(self) -> Array:
        return self.packed_surface_forms.view(SURFACE_FORM)

    @cached_property
    def has_common_noun_names(self) -> bool:
        """Whether most names are in lower case, as those of drugs or species are."""
        return self._is_majority(self.is_lower_case)

    @cached_property
    def has_upper_case_names(self) -> bool:
        """Whether most names are in upper case, as in a registry, and not just acronyms."""
        forms = self.surface_forms
        is_word = forms["is_upper_case"] & (forms["capital_count"] > forms["acronym_count"])
        return bool(is_word.any()) and self._is_majority(forms["is_upper_case"])

    @cached_property
    def has_uncapitalized_candidate(self) -> Array:
        """Whether each name has a candidate that does not start with a capital."""
        counts = compute_offsets(~self.surface_forms["starts_with_capital"])
        return np.diff(counts[self.candidate_offsets]) > 0

    def _is_majority(self, mask: Array) -> bool:
        listed = mask[self.variant_flags == 0]
        return bool(listed.sum() * 2 > len(listed))

    def get_candidates(self, name_ids: Array) -> RaggedArray:
        return RaggedArray.gather_indices(self.candidate_offsets, name_ids)


def _build_candidates(names: pa.Table, language: str) -> tuple[pa.Table, Array, Array]:
    """Return the usable `names` with their features and surface forms, and short form hashes.

    `names` holds all rows of `list_names` for some entities.
    """
    spelling_array, spellings = names["spelling"].combine_chunks(), names["spelling"].to_pylist()
    is_main, is_listed = names["is_main_name"].to_numpy(), names["variant_flags"].to_numpy() == 0
    entities = np.cumsum(mark_run_starts(names["entity"].to_numpy())) - 1
    tokens = Tokens.from_texts(spellings)
    terms = Terms.from_tokens(tokens, language, NO_KEYS)
    name_tokens = RaggedArray(tokens.offsets, np.arange(len(tokens)))
    word_tokens = name_tokens.filter_values((tokens.kind >= CASELESS) | (tokens.kind == UNSPACED))
    word_hashes = RaggedArray(word_tokens.offsets, tokens.folded_hashes[word_tokens.values])
    capitalized = name_tokens.filter_values(tokens.kind == UPPER)
    is_lower_case = np.fromiter(map(str.islower, spellings), bool, len(spellings))

    # An alias is not a code, like "en" for English, if the main name is in lower case too.
    is_proper = np.bincount(entities, capitalized.sizes) > 0
    is_proper[entities[is_main & is_listed & is_lower_case]] = False
    is_code = is_lower_case & is_proper[entities] & (np.diff(tokens.text_starts) - 1 <= 3)
    # An alias such as "the United States" would extend the match of the main name.
    has_article = (capitalized.sizes > 0) & _match_regex(spelling_array, r"^\p{Ll}+ ")
    has_article &= is_proper[entities]
    # This excludes "1984", "A", "W.", flag emoji, and aliases such as ".uk".
    is_usable = (word_hashes.sizes > 0) & ~_match_regex(spelling_array, r"^[.-]?.[.-]?$")
    is_usable &= (np.diff(terms.offsets) > 0) & (
        is_main | ~_match_regex(spelling_array, r"^\.\w+$")
    )
    rows = np.flatnonzero(is_usable & ((is_main & is_listed) | ~(is_code | has_article)))

    is_single_word = name_tokens.sizes == 1
    single_word_hashes = np.zeros(len(spellings), np.uint64)
    single_word_hashes[is_single_word] = tokens.exact_hashes[tokens.offsets[:-1][is_single_word]]
    columns = {
        **{name: names[name] for name in names.column_names},
        "keys": pa.LargeListArray.from_arrays(terms.offsets, terms.keys),
        "word_hashes": pa.LargeListArray.from_arrays(word_hashes.offsets, word_hashes.values),
        "is_nickname": _mark_nicknames(entities, spellings, is_main & is_listed, word_hashes),
        "is_lower_case": is_lower_case,
        "single_word_hash": single_word_hashes,
    }
    table = pa.table(columns).take(rows)
    for ignore_case, column in enumerate(HASH_COLUMNS):
        token_hashes = RaggedArray(tokens.offsets, tokens.get_match_hashes(bool(ignore_case)))
        hashes = compute_prefix_hashes(token_hashes)[tokens.offsets[rows + 1] - 1]
        table = table.append_column(column, pa.array(hashes))
    first, stop = terms.offsets[rows], terms.offsets[rows + 1]
    forms = describe_surface_forms(tokens, terms, first, stop, terms.suffixes[stop - 1])
    capitalized = capitalized.filter_values(is_listed[capitalized.row_ids])
    return table, forms, _hash_short_forms(entities, tokens, capitalized)


def _to_ragged(lists: pa.ChunkedArray) -> RaggedArray:
    sizes = pc.list_value_length(lists).to_numpy()
    return RaggedArray(compute_offsets(sizes), pc.list_flatten(lists).to_numpy())


def _match_regex(spellings: pa.Array, pattern: str) -> Array:
    return pc.match_substring_regex(spellings, pattern).to_numpy(False)


def _has_different_case(
    matcher: PhraseMatcher, forms: Array, sample: Sequence[str], language: str
) -> bool:
    """Return whether most names in the `sample` texts differ in case from all of their `forms`.

    Only multi-word names count, because one lower-case word is often an ordinary word.
    """
    tokens = Tokens.from_texts(list(sample))
    terms = Terms.from_tokens(tokens, language, NO_KEYS)
    is_barrier = np.zeros(len(terms) + 1, bool)
    is_barrier[terms.offsets] = True
    ranges = matcher.find_matches(
        terms.vocabulary["key"], terms.term_ids, np.flatnonzero(terms.can_start), is_barrier
    )
    first, stop, name_ids = ranges[:, ranges[1] > ranges[0] + 1]
    matches = describe_surface_forms(tokens, terms, first, stop, terms.suffixes[stop - 1])

    def count_matched_names(case_weight: int) -> int:
        listed, found = (
            x["token_hash"] + (case_weight * x["capital_count"]).astype(np.uint64)
            for x in (forms, matches)
        )
        return len(sort_unique(name_ids[is_in_sorted(sort_unique(listed), found)]))

    return count_matched_names(0) >= 2 * count_matched_names(1) + MIN_UNMATCHED_NAMES


def _hash_short_forms(entity_indices: Array, tokens: Tokens, capitalized: RaggedArray) -> Array:
    """Return the hashes of each name's initials, and of both words of each two-word name.

    `capitalized` holds each name's capitalized tokens. A hash occurs once for each entity.
    """
    initial_letters = tokens.code_points[tokens.start[capitalized.values]]
    initials = hash_segments(initial_letters, capitalized.sizes)
    has_initials = capitalized.sizes > 1
    has_two_words = (capitalized.sizes == 2) & (np.diff(tokens.offsets) == 2)
    words = tokens.exact_hashes[capitalized[np.flatnonzero(has_two_words)].values]
    hashes = np.append(initials[has_initials], words)
    entities = np.append(entity_indices[has_initials], np.repeat(entity_indices[has_two_words], 2))
    order = np.lexsort((entities, hashes))
    return hashes[order][mark_run_starts(hashes[order], entities[order])]


def _mark_nicknames(
    entity_indices: Array,
    spellings: list[str],
    is_main: Array,
    word_hashes: RaggedArray,
) -> Array:
    """Return a mask of the aliases that neither share a word with the main name nor abbreviate it.

    If an entity has no main name, its one-word aliases are marked.
    """
    entity_words = mix_hashes(entity_indices[word_hashes.row_ids]) + word_hashes.values
    main_words = sort_unique(entity_words[is_main[word_hashes.row_ids]])
    shared_word_counts = word_hashes.filter_values(is_in_sorted(main_words, entity_words)).sizes
    entity_main_rows = np.full(len(spellings), -1)
    entity_main_rows[entity_indices[is_main]] = np.flatnonzero(is_main)
    main_rows = entity_main_rows[entity_indices]
    is_nickname = np.where(main_rows < 0, word_hashes.sizes == 1, shared_word_counts == 0)
    for row in np.flatnonzero(is_nickname & (main_rows >= 0)).tolist():
        if spellings[row].isupper():
            # `in` consumes the iterator, so this tests for a subsequence.
            initials = filter(str.isupper, spellings[main_rows[row]])
            letters = filter(str.isalpha, spellings[row])
            is_nickname[row] = not all(letter in initials for letter in letters)
    return is_nickname
