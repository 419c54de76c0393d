"""Inference on bags, as a sequence of stages: candidates, scoring, calibration and ranking."""

from collections.abc import Iterable
from functools import partial

import numpy as np
import pyarrow as pa

from factloom.data.bags import Bags
from factloom.execution.executor import IN_MEMORY, Executor
from factloom.inference.facts import build_fact_table, build_prediction_table
from factloom.inference.predictor import Predictor, ScoredBags
from factloom.inference.probability import compute_probabilities
from factloom.io.corpus import Document
from factloom.io.fact_schema import FACT_SCHEMA
from factloom.io.results import PREDICTION_SCHEMA
from factloom.kg.graph import Graph
from factloom.linking.pipeline import LinkedCorpus, link_corpus
from factloom.model.model import Model
from factloom.utils.arrays import Array


def link_documents(
    model: Model,
    documents: Iterable[Document],
    executor: Executor = IN_MEMORY,
    independent: bool = False,
) -> LinkedCorpus:
    """Link `documents` with what `model` learned from its corpus. See `link_corpus`."""
    return link_corpus(
        documents,
        model.graph,
        model.config.alignment,
        model.fact_relations,
        model.alias_statistics,
        executor,
        independent,
        model.entity_model,
    )


def extract_new_facts(predictor: Predictor, candidates: Bags, threshold: float) -> pa.Table:
    """Return the facts that the graph lacks, with a probability from `threshold`, best first."""
    model, tables = predictor.model, [FACT_SCHEMA.empty_table()]
    for scored in predictor.score_bags(candidates, partial(_can_reach_threshold, model, threshold)):
        probabilities = compute_probabilities(model, scored, are_new=True)
        is_known = find_known_facts(model.graph, scored.bags, model.relations)
        is_selected = (probabilities >= threshold) & ~is_known
        tables.append(build_fact_table(model, scored, probabilities, is_selected))
    return pa.concat_tables(tables).sort_by([("probability", "descending")])


def predict_bags(predictor: Predictor, bags: Bags, threshold: float) -> pa.Table:
    """Return every (pair, relation) whose score or probability is at least `threshold`."""
    model, tables = predictor.model, [PREDICTION_SCHEMA.empty_table()]
    for scored in predictor.score_bags(bags):
        probabilities = compute_probabilities(model, scored)
        is_selected = np.maximum(scored.scores, probabilities) >= threshold
        tables.append(build_prediction_table(model, scored, probabilities, is_selected))
    return pa.concat_tables(tables)


def find_known_facts(graph: Graph, bags: Bags, relations: tuple[str, ...]) -> Array:
    """Return a mask [bags, relations] of the facts that `graph` has."""
    facts = graph.find_facts(graph.find_entities(bags.pair_entity_hashes))
    labeled = bags.set_labels(*facts, tuple(graph.relation_ids))
    return labeled.reindex_labels(relations).to_multi_hot()


def _can_reach_threshold(model: Model, threshold: float, upper_bounds: ScoredBags) -> Array:
    """A probability never falls as the score rises, so the support alone rules out most pairs."""
    return compute_probabilities(model, upper_bounds).max(1) >= threshold
