"""The step after the dictionary: it adds the names that the graph lacks, and verifies the links.

Within this module, a mention's entity is a graph index, or -1 if the mention is unlinked.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import special

from factloom.config.schema import AlignmentConfig
from factloom.data.documents import ENTITY_SCHEMA, DocumentBatch, EntityKind
from factloom.data.spans import MENTION, argsort_spans, find_overlaps
from factloom.kg.graph import Graph
from factloom.linking import english
from factloom.linking.batch_tokens import BatchTokens
from factloom.linking.classifier import combine_features
from factloom.linking.counts import SparseCounter
from factloom.linking.entity_model import (
    EntityModel,
    find_graph_entities,
    is_proper_name,
    merge_spans,
)
from factloom.linking.honorifics import split_offices, trim_titles
from factloom.linking.name_variants import find_antecedents
from factloom.linking.new_entity_ids import LOCAL, UNTYPED, compute_sense_keys
from factloom.linking.subjects import find_defined_names, find_repetitions
from factloom.linking.titles import Titles
from factloom.linking.type_model import TypeModel
from factloom.linking.word_classes import ACRONYM, MIXED, NUMBER, capitalizes_nouns
from factloom.text.spacy_pipelines import load_ner_pipeline, recognize_entities
from factloom.utils.arrays import Array, factorize_values, select_top_k_per_group

MIN_LINK_PROBABILITY = 0.4
MIN_TYPE_PROBABILITY = 0.5
# Few entities of a class like "person" go by one word, so such a name is probably a surname.
MAX_SINGLE_WORD_FRACTION = 0.1
MAX_SURNAME_PROBABILITY = 0.3


def add_new_entities(
    batch: DocumentBatch,
    is_searched: Array,
    model: EntityModel,
    graph: Graph,
    config: AlignmentConfig,
) -> tuple[DocumentBatch, Array, SparseCounter]:
    """Return `batch` with new entities, their sense keys, and the counts of those keys.

    Only the sentences that `is_searched` change. `assign_new_entity_ids` completes the result.
    """
    text, entities = BatchTokens.from_batch(batch), find_graph_entities(batch, graph)
    classes = model.words.classify_tokens(text, config.primary_language)
    is_link = (entities >= 0) & is_searched[batch.mentions["sentence"]]
    links, untouched = batch.mentions[is_link], batch.mentions[~is_link]
    links["entity"] = entities[is_link]
    links = model.frequent_links.split_qualifiers(text, links, graph)
    links = trim_titles(text, classes, links, graph)

    is_blocked = (text.index_spans(untouched) >= 0) | ~is_searched[text.sentences]
    titles = Titles.from_batch(batch, text, is_searched)
    if config.ner:
        names = _recognize_names(config.ner, batch, text, is_blocked)
    else:
        names = model.find_names(text, classes, links, is_blocked)
        if capitalizes_nouns(config.primary_language):
            # A capitalized word beside a link may be a common noun.
            names = names[find_overlaps(names, links) < 0]
    subjects = titles.find_verbatim_names(text, is_blocked)
    if model.has_proper_names:
        subjects = merge_spans(text, subjects, find_defined_names(text, classes, is_blocked))
    names = merge_spans(text, names, find_repetitions(text, subjects, is_blocked))
    names = merge_spans(text, names, titles.find_pronouns(text, is_blocked))
    mentions = split_offices(text, merge_spans(text, links, names), model.frequent_links, graph)

    mentions, groups = _resolve_coreference(text, classes, mentions, titles, model, graph, config)
    longest = select_top_k_per_group(groups, mentions["end"] - mentions["start"], 1)
    logits = model.types.compute_context_logits(text, classes, mentions, groups)
    probabilities = _verify_links(text, classes, mentions[longest], logits, model.types, graph)
    mentions["entity"][probabilities[groups] < MIN_LINK_PROBABILITY] = -1
    confidences = mentions["confidence"] * probabilities[groups]
    mentions["confidence"] = np.where(mentions["entity"] < 0, 1, confidences)

    # Other documents know a subject by its title, so that is its name.
    subjects, title_indices = titles.match_subjects(text, mentions)
    name_indices = longest.copy()
    name_indices[groups[subjects]] = len(mentions) + title_indices
    spellings = pa.concat_arrays([text.get_texts(mentions), titles.names]).take(name_indices)
    entities = mentions["entity"][longest]
    known, new = np.flatnonzero(entities >= 0), np.flatnonzero(entities < 0)
    senses = _predict_senses(text, classes, mentions[longest[new]], logits[new], model.types)
    sense_keys = compute_sense_keys(spellings.take(new), senses)

    order = np.append(known, new)
    rows = _build_entity_rows(entities[order], spellings.take(order), graph)
    mentions["entity"] = len(batch.entities) + np.argsort(order)[groups]
    mentions = np.append(mentions, untouched)
    rows = pa.concat_tables([batch.entities, rows])
    batch = replace(batch, mentions=mentions[argsort_spans(mentions)], entities=rows)
    return batch, sense_keys, SparseCounter.from_counts(sense_keys, np.ones(len(new), np.int64))


def _recognize_names(
    pipeline: str, batch: DocumentBatch, text: BatchTokens, is_blocked: Array
) -> Array:
    offsets = recognize_entities(load_ner_pipeline(pipeline), batch.sentences["text"])
    spans = np.zeros(len(offsets), MENTION)
    spans["sentence"], spans["start"], spans["end"] = offsets.T
    first, stop = text.locate_spans(spans)
    is_free = (text.count_tokens(is_blocked, first, stop) == 0) & (first < stop)
    is_free[1:] &= first[1:] >= stop[:-1]  # spaCy may split one of our tokens between two names
    return text.build_mentions(first[is_free], stop[is_free])


def _resolve_coreference(
    text: BatchTokens,
    classes: Array,
    mentions: Array,
    titles: Titles,
    model: EntityModel,
    graph: Graph,
    config: AlignmentConfig,
) -> tuple[Array, Array]:
    """Return the `mentions` to keep, and a group index for each entity of each document."""
    mentions = mentions.copy()
    first, stop = text.locate_spans(mentions)
    usual_entities = model.frequent_links.find_entities(text, mentions, graph)
    redirects = titles.redirect_to_subjects(text, mentions)
    subjects, title_indices = titles.match_subjects(text, mentions)
    mentions["entity"][subjects] = titles.find_entities(title_indices, graph)
    is_linked, is_single = mentions["entity"] >= 0, stop - first == 1
    is_fixed = (is_linked & (usual_entities >= 0)) | (not config.short_forms)
    roots = redirects[find_antecedents(text, classes, mentions, is_fixed)]

    # A linked variant links its full name, unless it is a surname or acronym that may be a homonym.
    entities = np.where(is_linked, mentions["entity"], usual_entities)
    is_donor = is_linked & (~is_single | is_single[roots] | (usual_entities >= 0))
    donors = np.flatnonzero(is_donor & (entities[roots] < 0))[::-1]
    entities[roots[donors]] = entities[donors]
    mentions["entity"] = entities[roots]
    mentions["confidence"] = np.where(
        is_linked, mentions["confidence"], mentions["confidence"][roots]
    )

    # An ordinary word, or a title before a name, is kept only as a variant: "Baker", "President".
    is_quote, shift = text.tokens.is_in(english.QUOTES), text.tokens.shift_mask
    is_quoted = (shift(is_quote, -1) & shift(is_quote, 1))[first]
    is_weak = ((classes[first] >= MIXED) & ~is_quoted) | (
        capitalizes_nouns(config.primary_language) & (not config.ner)
    )
    is_weak |= (classes[first] == ACRONYM) & (mentions["end"] - mentions["start"] <= 2)  # "TV"
    is_weak[:-1] |= (
        (stop[:-1] == first[1:]) & (classes[first[1:]] > NUMBER) & ~text.is_initial[first[1:]]
    )
    is_weak[subjects] = False
    is_kept = ~(is_weak & is_single & (mentions["entity"] < 0) & is_single[roots])
    identities = np.where(mentions["entity"] >= 0, mentions["entity"], -1 - roots)
    groups = factorize_values(combine_features(mentions["document"], identities)[is_kept])[1]
    return mentions[is_kept], groups


def _verify_links(
    text: BatchTokens, classes: Array, names: Array, logits: Array, types: TypeModel, graph: Graph
) -> Array:
    """Return the probability that the link of each of the full `names` is right.

    It is 1 without a link, and for a common noun, which could not become a new entity.
    """
    is_verified = (names["entity"] >= 0) & is_proper_name(text, classes, names)
    probabilities = np.ones(len(names))
    probabilities[is_verified] = types.verify_links(
        text, logits[is_verified], names[is_verified], graph
    )
    return probabilities


def _predict_senses(
    text: BatchTokens, classes: Array, names: Array, logits: Array, types: TypeModel
) -> Array:
    """Return the sense of each of the full `names`, given the logits of their contexts."""
    probabilities = types.predict_classes(text, classes, logits, names)
    senses = probabilities.argmax(1)
    is_typed = (probabilities.max(1) > MIN_TYPE_PROBABILITY) & (senses < len(types.classes))
    first, stop = text.locate_spans(names)
    is_personal = types.single_word_fractions < MAX_SINGLE_WORD_FRACTION
    is_surname = special.softmax(logits, 1) @ is_personal > MAX_SURNAME_PROBABILITY
    is_surname |= not len(types.classes)
    is_surname &= (stop - first == 1) & (classes[first] != ACRONYM)
    return np.select([is_surname, is_typed], [LOCAL, senses], UNTYPED)


def _build_entity_rows(entities: Array, spellings: pa.Array, graph: Graph) -> pa.Table:
    """Return a row for each of `entities`. A new entity's id is still null."""
    rows = graph.entities.select(["id", "name"]).take(pa.array(entities, mask=entities < 0))
    kinds = np.where(entities < 0, EntityKind.NEW, EntityKind.KNOWN)
    columns = [rows["id"], pc.coalesce(rows["name"], spellings), kinds, pa.nulls(len(kinds))]
    return pa.table(columns, schema=ENTITY_SCHEMA)
