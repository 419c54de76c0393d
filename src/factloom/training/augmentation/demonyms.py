"""Extra training bags for the demonyms that a dataset's own alignment left unlinked.

Without them, an encoder never learns that "a Swedish band" states the band's country.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from factloom.config.schema import AlignmentConfig
from factloom.data.bags import Bags
from factloom.data.spans import MENTION, argsort_spans, compute_global_offsets
from factloom.kg.graph import Graph
from factloom.linking.demonyms import MODIFIER, DemonymTable, find_modifiers, merge_demonym_mentions
from factloom.linking.detection import BATCH_CHARACTERS
from factloom.linking.sentences import SentenceLayout
from factloom.supervision.labels import label_bags
from factloom.supervision.pairs import pair_mentions
from factloom.text.tokens import Tokens
from factloom.utils.arrays import Array, is_in_sorted, mark_run_starts, split_by_cost
from factloom.utils.hashing import hash_to_uniform, mix_hashes

# A dataset in which this fraction of the demonyms are mentions has linked them already. It is low
# because `align` samples pairs, so its output shows only some of its links.
ALREADY_LINKED_FRACTION = 0.1


def build_demonym_bags(train: Bags, graph: Graph, held_out: Array, config: AlignmentConfig) -> Bags:
    """Return bags that pair a demonym with another mention in the sentences of `train`.

    They exclude the sorted pair hashes `held_out`, and are labeled from `graph`, which must not
    contain those pairs either.
    """
    texts, mentions = train.sentences["text"], _extract_mentions(train, graph)
    modifiers = _find_text_modifiers(texts)
    demonyms = DemonymTable.fit(modifiers, mentions, texts, graph).link_modifiers(modifiers, graph)
    is_linked = np.isin(_hash_mentions(demonyms), _hash_mentions(mentions))
    if is_linked.sum() >= ALREADY_LINKED_FRACTION * len(demonyms):
        demonyms = demonyms[:0]

    spans = merge_demonym_mentions(mentions, demonyms)
    pairs, rows = pair_mentions(spans[argsort_spans(spans)], config)
    global_starts = rows[:, :1].astype(np.int64) << 32 | rows[:, 1::2]
    has_one_demonym = np.isin(global_starts, compute_global_offsets(demonyms, "start")).sum(1) == 1
    entity_indices, pairs = np.unique(pairs[has_one_demonym], return_inverse=True)
    entities = graph.entities.select(["id", "name"]).take(entity_indices)
    entities = entities.cast(train.entities.schema)
    bags, _ = Bags.from_rows(train.sentences, entities, pairs.reshape(-1, 2), rows[has_one_demonym])
    bags = bags.select_bags(~is_in_sorted(held_out, bags.pair_hashes))
    bags = label_bags(bags, graph).reindex_labels(train.relations)

    is_related = np.isin(bags.pair_hashes, bags.pair_hashes[bags.labels.sizes > 0])
    positive_count = np.count_nonzero(bags.labels.sizes)
    negative_rate = config.na_ratio * positive_count / max(1, (~is_related).sum())
    is_sampled = hash_to_uniform(bags.pair_hashes, "adjectives") < negative_rate
    return bags.select_bags(is_related | is_sampled)


def _extract_mentions(bags: Bags, graph: Graph) -> Array:
    """Return the unique `MENTION` records in `bags` of entities in `graph`, in reading order."""
    rows = bags.rows.values
    mentions = np.zeros((len(rows), 2), MENTION)
    mentions["sentence"] = rows[:, :1]
    mentions["start"], mentions["end"] = rows[:, 1::2], rows[:, 2::2]
    mentions["entity"] = graph.find_entities(bags.pair_entity_hashes)[bags.rows.row_ids]
    mentions = mentions[mentions["entity"] >= 0]
    mentions = mentions[argsort_spans(mentions)]
    return mentions[mark_run_starts(compute_global_offsets(mentions, "start"))]


def _hash_mentions(mentions: Array) -> Array:
    starts = compute_global_offsets(mentions, "start")
    return mix_hashes(starts) + mentions["entity"].astype(np.uint64)


def _find_text_modifiers(texts: pa.ChunkedArray) -> Array:
    """Return the `MODIFIER` records of `texts`, each of which is one sentence."""
    results = [np.empty(0, MODIFIER)]
    for chunk in split_by_cost(pc.binary_length(texts).to_numpy(), BATCH_CHARACTERS):
        tokens = Tokens.from_texts(texts[chunk].to_pylist())
        modifiers = find_modifiers(tokens, SentenceLayout.from_sentence_texts(tokens))
        modifiers["document"] += chunk.start
        modifiers["sentence"] += chunk.start
        results.append(modifiers)
    return np.concatenate(results)
