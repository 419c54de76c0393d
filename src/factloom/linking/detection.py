"""Mention detection: partitions a corpus, segments its sentences and runs each detector.

A scope is the unit over which the linker counts words and names. It is the whole corpus, or one
document if documents are linked independently. A count's key is its scope plus a hash or an index.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise

import numpy as np
import pyarrow as pa

from factloom.config.schema import AlignmentConfig
from factloom.data.documents import DOCUMENT_SCHEMA, SENTENCE_SCHEMA
from factloom.data.segmentation import find_split_offsets
from factloom.data.spans import MENTION
from factloom.io.corpus import Document
from factloom.linking.alias_table import AliasTable
from factloom.linking.capitalization import count_case_balance
from factloom.linking.coreference import find_short_forms
from factloom.linking.counts import SparseCounter
from factloom.linking.demonyms import find_modifiers
from factloom.linking.name_detection import MATCH, MATCH_BYTES, find_names
from factloom.linking.sentences import SentenceLayout, clear_inner_starts, mark_sentence_starts
from factloom.text.tokens import Tokens
from factloom.utils.arrays import Array

BATCH_CHARACTERS = 1_000_000
PARTITION_BATCHES = 8
SCOPE_STRIDE = np.uint64(1 << 32)  # greater than any candidate or entity index
CAPITALIZED_NOUN_LANGUAGES = ("de", "lb")  # in these languages a capital does not indicate a name

Partition = list[list[Document]]  # batches of documents


@dataclass(frozen=True)
class DetectedMentions:
    """Spans are in reading order, longest first, with character offsets within their sentence."""

    documents: pa.Table  # DOCUMENT_SCHEMA
    forced_split_count: int  # in sentences longer than MAX_SENTENCE_LENGTH
    sentences: pa.Table  # SENTENCE_SCHEMA
    is_searched: Array  # per sentence: its document has no annotated mentions
    scopes: Array  # per sentence: 0, or a multiple of SCOPE_STRIDE for each independent document
    short_forms: Array  # SHORT_FORM records
    modifiers: Array  # MODIFIER records
    matches: Array  # MATCH records
    annotated_mentions: Array  # MENTION records, whose entities index `annotated_entity_ids`
    annotated_entity_ids: list[str]


def partition_documents(documents: Iterable[Document]) -> Iterator[Partition]:
    """Yield at least one partition. The boundaries depend only on `documents`."""
    batches = _batch_documents(documents)
    while partition := list(islice(batches, PARTITION_BATCHES)):
        yield partition


def _batch_documents(documents: Iterable[Document]) -> Iterator[list[Document]]:
    """Yield at least one batch, which may be empty. A document longer than a batch is split."""
    batch: list[Document] = []
    character_count = 0
    for document in documents:
        needs_split = len(document.text) > BATCH_CHARACTERS and not document.mentions
        for chunk in _split_document(document) if needs_split else (document,):
            batch.append(chunk)
            character_count += len(chunk.text)
            if character_count >= BATCH_CHARACTERS:
                yield batch
                batch, character_count = [], 0
    yield batch


def _split_document(document: Document) -> Iterator[Document]:
    text = document.text
    offsets = [0, *find_split_offsets(text, 0, len(text), BATCH_CHARACTERS), len(text)]
    for start, end in pairwise(offsets):
        yield document._replace(text=text[start:end], offset=start)


def detect_mentions(
    partition: Partition, aliases: AliasTable, config: AlignmentConfig, independent: bool
) -> tuple[DetectedMentions, SparseCounter]:
    """Return the mention candidates in `partition`, and the case balance of its words.

    If `independent` is true, each document id has its own scope.
    """
    entity_indices: dict[str, int] = {}
    scope_indices: dict[str, int] = {}
    results: list[DetectedMentions] = []
    case_balances: list[SparseCounter] = []
    document_count = sentence_count = 0
    for batch in partition:
        indices = [
            scope_indices.setdefault(document.id, len(scope_indices)) if independent else 0
            for document in batch
        ]
        scopes = np.array(indices, np.uint64) * SCOPE_STRIDE
        result, case_balance = _detect_in_batch(
            batch, aliases, config, entity_indices, scopes, document_count
        )
        for spans in (
            result.matches,
            result.annotated_mentions,
            result.short_forms,
            result.modifiers,
        ):
            spans["document"] += document_count
            spans["sentence"] += sentence_count
        results.append(result)
        case_balances.append(case_balance)
        document_count += len(batch)
        sentence_count += len(result.sentences)
    detected = DetectedMentions(
        documents=pa.concat_tables(result.documents for result in results).combine_chunks(),
        forced_split_count=sum(result.forced_split_count for result in results),
        sentences=pa.concat_tables(result.sentences for result in results).combine_chunks(),
        is_searched=np.concatenate([result.is_searched for result in results]),
        scopes=np.concatenate([result.scopes for result in results]),
        short_forms=np.concatenate([result.short_forms for result in results]),
        modifiers=np.concatenate([result.modifiers for result in results]),
        matches=np.concatenate([x.matches.view(MATCH_BYTES) for x in results]).view(MATCH),
        annotated_mentions=np.concatenate([result.annotated_mentions for result in results]),
        annotated_entity_ids=list(entity_indices),
    )
    return detected, SparseCounter.sum_counters(case_balances)


def _detect_in_batch(
    batch: list[Document],
    aliases: AliasTable,
    config: AlignmentConfig,
    entity_indices: dict[str, int],
    scopes: Array,
    first_document_index: int,
) -> tuple[DetectedMentions, SparseCounter]:
    """Segment `batch` and run each detector. Annotated entity ids are added to `entity_indices`."""
    tokens = Tokens.from_texts([document.text for document in batch])
    language = config.primary_language
    capitals_mark_names = language not in CAPITALIZED_NOUN_LANGUAGES and not aliases.ignores_case
    whole_names = config.whole_names and capitals_mark_names
    is_unannotated = np.array([document.mentions is None for document in batch], bool)

    # Names are located before the sentences are final, because no sentence may end inside a name.
    is_start, kinds, forced_split_count = mark_sentence_starts(batch, tokens, language)
    is_searched_token = np.repeat(is_unannotated, np.diff(tokens.offsets))
    names = find_names(tokens, is_start, kinds, is_searched_token, aliases, whole_names)
    annotated_ranges = _find_annotated_ranges(batch, tokens, entity_indices)
    clear_inner_starts(is_start, names.first_tokens, names.stop_tokens)
    clear_inner_starts(is_start, annotated_ranges[0], annotated_ranges[1])
    layout = SentenceLayout.from_start_mask(tokens, is_start)

    is_searched = is_unannotated[layout.document_indices]
    short_forms = find_short_forms(tokens, is_start, layout)
    modifiers = find_modifiers(tokens, layout)
    detected = DetectedMentions(
        documents=pa.table(
            {
                name: [getattr(document, name) for document in batch]
                for name in DOCUMENT_SCHEMA.names
            },
            DOCUMENT_SCHEMA,
        ),
        forced_split_count=forced_split_count,
        sentences=_build_sentence_table(
            batch, tokens, layout, kinds[is_start[:-1]], first_document_index
        ),
        is_searched=is_searched,
        scopes=scopes[layout.document_indices],
        short_forms=short_forms.compress(
            is_searched[short_forms["sentence"]] & capitals_mark_names
        ),
        modifiers=modifiers.compress(is_searched[modifiers["sentence"]] & config.links_demonyms),
        matches=names.build_records(layout),
        annotated_mentions=_build_annotated_mentions(tokens, layout, annotated_ranges),
        annotated_entity_ids=[],
    )
    return detected, count_case_balance(tokens, names.is_capital_explained, scopes)


def _build_sentence_table(
    batch: list[Document],
    tokens: Tokens,
    layout: SentenceLayout,
    kinds: Array,
    first_document_index: int,
) -> pa.Table:
    document_ids = pa.array([document.id for document in batch], pa.large_string())
    columns = {
        "text": tokens.slice_text(layout.starts, layout.ends),
        "document": document_ids.take(layout.document_indices),
        "document_index": first_document_index + layout.document_indices,
        "start": layout.starts - tokens.text_starts[layout.document_indices],
        "kind": kinds,
    }
    return pa.table(columns, SENTENCE_SCHEMA)


def _find_annotated_ranges(
    batch: list[Document], tokens: Tokens, entity_indices: dict[str, int]
) -> Array:
    """Return the documents' annotated mentions that cover at least one token.

    The result is [5, n]: first token, last token + 1, start, end and index in `entity_indices`.
    """
    rows = [
        (
            offset + mention.start,
            offset + mention.end,
            entity_indices.setdefault(mention.entity, len(entity_indices)),
        )
        for document, offset in zip(batch, tokens.text_starts.tolist(), strict=False)
        for mention in document.mentions or ()
    ]
    starts, ends, entities = np.array(rows, int).reshape(-1, 3).T
    first, stop = np.searchsorted(tokens.end, starts, "right"), np.searchsorted(tokens.start, ends)
    return np.stack([first, stop, starts, ends, entities])[:, first < stop]


def _build_annotated_mentions(tokens: Tokens, layout: SentenceLayout, ranges: Array) -> Array:
    """Convert the `ranges` of `_find_annotated_ranges` to whitespace-trimmed `MENTION` records."""
    first, stop, starts, ends, entities = ranges
    starts, ends = starts.clip(tokens.start[first]), ends.clip(0, tokens.end[stop - 1])
    mentions = layout.build_spans(MENTION, first, starts, ends)
    mentions["entity"], mentions["confidence"] = entities, 1
    return mentions
