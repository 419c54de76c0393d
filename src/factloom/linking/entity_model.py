"""What a corpus teaches about the names that its graph lacks."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from factloom.config.schema import AlignmentConfig
from factloom.data.documents import DocumentBatch, EntityKind
from factloom.data.spans import argsort_spans, find_overlaps
from factloom.kg.graph import Graph
from factloom.linking.batch_tokens import BatchTokens
from factloom.linking.classifier import SparseClassifier
from factloom.linking.frequent_links import FrequentLinks
from factloom.linking.name_boundaries import Junctions, find_capitalized_names, find_quoted_names
from factloom.linking.type_model import TypeModel
from factloom.linking.word_classes import NUMBER, ORDINARY, WordClassifier
from factloom.text.tokens import SYMBOL
from factloom.utils.arrays import Array
from factloom.utils.hashing import hash_entity_ids

MIN_PROPER_FRACTION = 0.3  # of the links
MIN_LINK_COUNT = 100  # to estimate that fraction


@dataclass(frozen=True)
class EntityModel:
    words: WordClassifier
    boundaries: SparseClassifier  # of `Junctions`
    frequent_links: FrequentLinks
    types: TypeModel
    has_proper_names: bool  # false if the entities are mostly common nouns, such as diseases

    @classmethod
    def fit(cls, batch: DocumentBatch, graph: Graph, config: AlignmentConfig) -> Self:
        """Learn from the text of `batch`, and from its mentions of the entities of `graph`."""
        text, entities = BatchTokens.from_batch(batch), find_graph_entities(batch, graph)
        links = batch.mentions[entities >= 0]
        links["entity"] = entities[entities >= 0]
        is_blocked = text.index_spans(batch.mentions[entities < 0]) >= 0
        words = WordClassifier.fit(text, config.primary_language)
        classes = words.classify_tokens(text, config.primary_language)
        links = FrequentLinks.fit(text, links, graph).split_qualifiers(text, links, graph)
        junctions = Junctions.find(text, classes, is_blocked)
        boundaries = junctions.fit_classifier(text.index_spans(links))
        names = _chain_names(text, classes, junctions, boundaries, links, is_blocked)
        frequent_links = FrequentLinks.fit(text, merge_spans(text, links, names), graph)
        is_proper = is_proper_name(text, classes, links)
        types = TypeModel.fit(text, classes, links[is_proper], graph)
        has_proper_names = len(links) < MIN_LINK_COUNT or is_proper.mean() > MIN_PROPER_FRACTION
        return cls(words, boundaries, frequent_links, types, bool(has_proper_names))

    def find_names(
        self, text: BatchTokens, classes: Array, links: Array, is_blocked: Array
    ) -> Array:
        """Return sorted, disjoint `MENTION` records of names that avoid the `is_blocked` tokens."""
        if not self.has_proper_names:  # capitals then mark other things, such as "ECG" or "Group B"
            return links[:0]
        junctions = Junctions.find(text, classes, is_blocked)
        return _chain_names(text, classes, junctions, self.boundaries, links, is_blocked)


def _chain_names(
    text: BatchTokens,
    classes: Array,
    junctions: Junctions,
    boundaries: SparseClassifier,
    links: Array,
    is_blocked: Array,
) -> Array:
    first, stop = junctions.chain_anchors(boundaries, text.index_spans(links))
    names = find_capitalized_names(text, classes, first, stop, is_blocked)
    names = merge_spans(text, names, find_quoted_names(text, classes, is_blocked))
    return names[~text.is_headline[names["sentence"]]]


def merge_spans(text: BatchTokens, spans: Array, additions: Array) -> Array:
    """Return `spans` and `additions` in reading order. Each must be sorted and disjoint.

    An addition replaces the spans that lie inside it. It is dropped if it adds no word or number
    to a span, or if a span extends beyond it.
    """
    first, stop = text.locate_spans(additions)
    span_first, span_stop = text.locate_spans(spans)
    owners = text.index_spans(spans)
    left, right = owners[first], owners[stop - 1]
    is_crossed = np.append(span_first, len(text))[left] < first
    is_crossed |= np.append(span_stop, 0)[right] > stop
    is_word = text.tokens.kind != SYMBOL
    span_sizes = np.append(text.count_tokens(is_word, span_first, span_stop), 0)
    additions = additions[
        ~is_crossed & (text.count_tokens(is_word, first, stop) > span_sizes[left])
    ]
    spans = np.append(spans[find_overlaps(spans, additions) < 0], additions)
    return spans[argsort_spans(spans)]


def find_graph_entities(batch: DocumentBatch, graph: Graph) -> Array:
    """Return the graph index of each mention's entity, or -1 for a value or an unknown id."""
    entities = graph.find_entities(hash_entity_ids(batch.entities["id"].to_pylist()))
    entities[batch.entities["kind"].to_numpy() != EntityKind.KNOWN] = -1
    return entities[batch.mentions["entity"]]


def is_proper_name(text: BatchTokens, classes: Array, spans: Array) -> Array:
    """Return a mask of the `spans` with a capital that does not merely open a sentence."""
    is_capital = (classes > NUMBER) & ~(text.is_initial & (classes >= ORDINARY))
    return text.count_tokens(is_capital, *text.locate_spans(spans)) > 0
