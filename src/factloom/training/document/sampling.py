"""The windows of a corpus that name a known fact, and the sample of them that training reads."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from factloom.config.schema import Config
from factloom.data.documents import DocumentBatch
from factloom.execution.executor import Executor
from factloom.execution.spill import PartitionStore
from factloom.kg.graph import Graph
from factloom.kg.values import find_value_facts
from factloom.linking.counts import SparseCounter
from factloom.nn.document.windows import WindowBuilder, Windows
from factloom.text.vocabulary import Vocabulary
from factloom.training.document.labels import FactTable, build_facts
from factloom.utils.arrays import Array, RaggedArray, find_indices
from factloom.utils.hashing import hash_ordered_pairs, mix_hashes

RELATION_BITS = np.uint64(20)  # a fact's key is a hash, with its relation in these low bits
RARITY_EXPONENT = 0.25  # of a relation's fact count, which divides the weight of its facts
WINDOW_COST = 50  # tokens that are added to each window's length
MAX_DRAW_RATIO = 1.5  # limits a window's draws, relative to the mean
MIN_DRAW_LIMIT = 4  # the lower bound of that limit


class LabeledWindows(NamedTuple):
    windows: Windows
    facts: RaggedArray  # of FACT, whose relations index the graph


@dataclass(frozen=True)
class WindowStore:
    """The labeled windows of each partition. Memory holds only the distinct facts."""

    partitions: PartitionStore[LabeledWindows]
    fact_counts: SparseCounter  # of the windows, by key
    executor: Executor

    @classmethod
    def build_stores(
        cls,
        batches: PartitionStore[DocumentBatch],
        vocabulary: Vocabulary,
        graph: Graph,
        judged: FactTable,
        config: Config,
        executor: Executor,
    ) -> tuple[Self, Self]:
        """Return the stores of whole documents and of single sentences."""
        documents, document_counts, sentences, sentence_counts = executor.map_to_stores(
            "Labeling documents",
            _label_partition,
            batches,
            vocabulary=vocabulary,
            graph=graph,
            judged=judged,
            max_tokens=config.documents.window,
        )
        return (
            cls(documents, SparseCounter.sum_counters(document_counts), executor),
            cls(sentences, SparseCounter.sum_counters(sentence_counts), executor),
        )

    def count_relation_facts(self, relation_count: int) -> Array:
        return np.bincount(_get_relations(self.fact_counts.keys), minlength=relation_count)

    def has_facts(self, facts: Array) -> Array:
        return self.fact_counts[_compute_keys(facts)] > 0

    def count_tokens(self) -> int:
        return sum(len(part.windows.tokens.values) for part in self.partitions)

    def draw_sample(
        self, relations: Array, token_budget: float, rng: np.random.Generator
    ) -> tuple[Windows, Array, Array]:
        """Return distinct windows, the draw count of each, and their FACT records.

        The facts of one of `relations` have equal weights, which their windows share. A window is
        drawn by its weight per token.
        """
        keys, fact_relations = self.fact_counts.keys, _get_relations(self.fact_counts.keys)
        weights = np.bincount(fact_relations)[fact_relations] ** -RARITY_EXPONENT
        weights *= np.isin(fact_relations, relations) / self.fact_counts.counts
        parts = list(
            self.executor.map(
                "Weighting documents", _weight_windows, self.partitions, keys=keys, weights=weights
            )
        )
        window_weights, lengths = np.concatenate(parts, axis=1)
        rates = _compute_rates(window_weights / (lengths + WINDOW_COST), lengths, token_budget)
        counts = np.diff(np.floor(np.cumsum(np.append(rng.random(), rates)))).astype(int)
        masks = np.split(counts > 0, np.cumsum([part.shape[1] for part in parts])[:-1])
        windows, facts = zip(
            *self.executor.map("Sampling documents", _select_windows, self.partitions, masks),
            strict=True,
        )
        sampled_facts = np.concatenate([part.values for part in facts])
        return Windows.concatenate(windows), counts[counts > 0], sampled_facts


def _compute_rates(weights: Array, lengths: Array, token_budget: float) -> Array:
    """Return each window's expected draws: proportional to `weights` up to a limit."""
    if not (token_count := lengths[weights > 0].sum()):
        return weights
    scale, limit = 1.0, max(MIN_DRAW_LIMIT, MAX_DRAW_RATIO * token_budget / token_count)
    for _ in range(50):
        scale *= token_budget / ((scale * weights).clip(max=limit) @ lengths)
    return (scale * weights).clip(max=limit)


def _label_partition(
    batch: DocumentBatch, vocabulary: Vocabulary, graph: Graph, judged: FactTable, max_tokens: int
) -> tuple[LabeledWindows | SparseCounter, ...]:
    builder = WindowBuilder(batch, vocabulary, graph)
    results: list[LabeledWindows | SparseCounter] = []
    for windows in (builder.split_documents(max_tokens), builder.split_sentences()):
        facts = _find_facts(windows, batch, graph, judged)
        keys, counts = np.unique(_compute_keys(facts.values), return_counts=True)
        labeled = _select_windows(LabeledWindows(windows, facts), facts.sizes > 0)
        results += [labeled, SparseCounter.from_counts(keys, counts)]
    return tuple(results)


def _find_facts(
    windows: Windows, batch: DocumentBatch, graph: Graph, judged: FactTable
) -> RaggedArray:
    """Return for each window the FACT records of its triples, literals and judged facts."""
    entities = windows.entities.values
    nodes, hashes = entities["node"], entities["hash"]
    entity_pairs = windows.list_entity_pairs(nodes >= 0, nodes >= 0)
    value_pairs = windows.list_entity_pairs(nodes >= 0, entities["value_type"] > 0)
    is_judged = np.isin(hashes, judged.entity_hashes)
    judged_pairs = windows.list_entity_pairs(is_judged, is_judged)
    values = batch.entities.take(entities["source"][value_pairs[:, 1]])
    sources = (
        (entity_pairs, graph.find_facts(nodes[entity_pairs])),
        (
            value_pairs,
            find_value_facts(graph, nodes[value_pairs[:, 0]], values["id"], values["type"]),
        ),
        (judged_pairs, judged.find_facts(hashes[judged_pairs])),
    )
    pairs = np.concatenate([candidates[indices] for candidates, (indices, _) in sources])
    relations = np.concatenate([relations for _, (_, relations) in sources])
    facts = build_facts(hashes[pairs], relations)
    order = np.argsort(pairs[:, 0], kind="stable")
    return RaggedArray.from_row_ids(
        windows.entities.row_ids[pairs[order, 0]], facts[order], len(windows)
    )


def _compute_keys(facts: Array) -> Array:
    hashes = mix_hashes(hash_ordered_pairs(facts["pair"]))
    return hashes << RELATION_BITS | facts["relation"].astype(np.uint64)


def _get_relations(keys: Array) -> Array:
    return (keys % (np.uint64(1) << RELATION_BITS)).astype(int)


def _weight_windows(labeled: LabeledWindows, keys: Array, weights: Array) -> Array:
    """Return [2, windows]: the total weight of each window's facts, and its length."""
    windows, facts = labeled
    fact_weights = weights[find_indices(keys, _compute_keys(facts.values))]
    return np.stack([np.bincount(facts.row_ids, fact_weights, len(windows)), windows.tokens.sizes])


def _select_windows(labeled: LabeledWindows, mask: Array) -> LabeledWindows:
    indices = np.flatnonzero(mask)
    return LabeledWindows(labeled.windows[indices], labeled.facts[indices])
