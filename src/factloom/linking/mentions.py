"""The final linking step, which merges the mentions of all detectors in one partition."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from factloom.config.schema import AlignmentConfig
from factloom.data.documents import ENTITY_SCHEMA, DocumentBatch, EntityKind
from factloom.data.spans import argsort_spans
from factloom.kg.graph import Graph
from factloom.linking.abbreviations import find_abbreviations
from factloom.linking.alias_table import AliasTable
from factloom.linking.capitalization import CapitalizationCounts
from factloom.linking.coherence import CoherenceFeatures
from factloom.linking.coreference import merge_short_forms, resolve_surnames
from factloom.linking.counts import SparseCounter
from factloom.linking.demonyms import DemonymTable, merge_demonym_mentions
from factloom.linking.detection import DetectedMentions
from factloom.linking.disambiguation import CandidateStatistics, disambiguate_mentions
from factloom.linking.display_names import DisplayNames, assign_display_names
from factloom.linking.new_entity_ids import NEW_ENTITY_PREFIX
from factloom.linking.occurrences import PartitionOccurrences
from factloom.linking.values import add_value_mentions
from factloom.utils.arrays import Array, factorize_values
from factloom.utils.hashing import hash_entity_ids


def link_mentions(
    detected: DetectedMentions,
    occurrences: PartitionOccurrences,
    coherence: CoherenceFeatures,
    statistics: CandidateStatistics,
    capitalization: CapitalizationCounts,
    aliases: AliasTable,
    demonyms: DemonymTable,
    graph: Graph,
    config: AlignmentConfig,
) -> tuple[DocumentBatch, Array, dict[str, int], DisplayNames, SparseCounter]:
    """Merge a partition's linked names, short forms, demonyms, annotations and values.

    Also return a mask of the sentences without annotations, the summary counts, the display names
    it assigns, and each candidate's link count.
    """
    spans, uses_main_name, link_counts = disambiguate_mentions(
        occurrences, coherence, statistics, aliases, graph
    )
    new_entities: dict[str, int] = {}
    if config.short_forms and len(spans):
        order = argsort_spans(spans)
        spans = spans.take(order)
        surnames = resolve_surnames(_filter_short_forms(detected, capitalization), spans)
        abbreviations = find_abbreviations(spans, detected.sentences, aliases.has_common_noun_names)
        spans = merge_short_forms(surnames, spans, uses_main_name[order])
        # A document's own definition overrides even a main name.
        spans = merge_short_forms(abbreviations, spans, np.zeros(len(spans), bool))
    spans = merge_demonym_mentions(spans, demonyms.link_modifiers(detected.modifiers, graph))
    annotated = detected.annotated_mentions.copy()
    annotated_entities = _index_entities(detected.annotated_entity_ids, graph, new_entities)
    annotated["entity"] = annotated_entities[annotated["entity"]]
    spans = np.concatenate([spans, annotated])
    spans = spans.take(argsort_spans(spans))

    new_rows = pa.table({"id": pa.array(list(new_entities), pa.large_string())})
    entities = pa.concat_tables(
        [graph.entities.select(["id", "name"]), new_rows], promote_options="default"
    )
    scoped_entities = detected.scopes[spans["sentence"]] + spans["entity"].astype(np.uint64)
    first_indices, inverse = factorize_values(scoped_entities)
    entities, spans["entity"] = entities.take(spans["entity"][first_indices]), inverse
    entities, display_names = assign_display_names(entities, spans, detected.sentences)
    is_new = pc.starts_with(entities["id"], NEW_ENTITY_PREFIX).to_numpy()
    kinds = np.where(is_new, EntityKind.NEW, EntityKind.KNOWN)
    entities = pa.table([*entities.columns, kinds, pa.nulls(len(kinds))], schema=ENTITY_SCHEMA)
    batch = DocumentBatch(detected.documents, detected.sentences, spans, entities)
    batch = add_value_mentions(batch, config, tuple(graph.value_relations))
    counts = {
        "sentences": len(detected.sentences),
        "cuts_in_long_sentences": detected.forced_split_count,
        "mentions": len(batch.mentions),
    }
    return batch, detected.is_searched, counts, display_names, link_counts


def _filter_short_forms(detected: DetectedMentions, capitalization: CapitalizationCounts) -> Array:
    """Return the short forms that are not ordinary words."""
    forms = detected.short_forms.copy()
    scopes = detected.scopes[forms["sentence"]]
    is_ordinary = capitalization.get_balance(forms["folded_hash"], scopes) > 0
    # The first word must be ordinary: "When Curie" is no full name, but "Michelle Obama" is.
    forms["is_second_word"] &= capitalization.get_balance(forms["first_word_hash"], scopes) > 0
    return forms.compress(~is_ordinary)


def _index_entities(ids: list[str], graph: Graph, new_entities: dict[str, int]) -> Array:
    """Return the entity index of each of `ids`.

    An id that `graph` lacks is added to `new_entities`, with an index after the graph's.
    """
    indices = graph.find_entities(hash_entity_ids(ids))
    for i in np.flatnonzero(indices < 0).tolist():
        indices[i] = new_entities.setdefault(ids[i], graph.entity_count + len(new_entities))
    return indices
