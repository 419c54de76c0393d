"""Tables of predictions, and of facts with their evidence and graph paths."""

import numpy as np
import pyarrow as pa

from factloom.inference.predictor import ScoredBags
from factloom.io.fact_schema import EVIDENCE, FACT_SCHEMA, PATH_STEP, fill_missing_columns
from factloom.io.results import PREDICTION_SCHEMA
from factloom.kg.graph import Graph
from factloom.kg.paths import PathFinder
from factloom.model.model import Model
from factloom.utils.arrays import Array, RaggedArray, select_top_k_per_group

MAX_EVIDENCE = 5
MAX_PATHS = 3


def build_prediction_table(
    model: Model, scored: ScoredBags, probabilities: Array, is_selected: Array
) -> pa.Table:
    """Return a row for each true cell of `is_selected` [bags, relations]."""
    bag_indices, relation_indices = np.nonzero(is_selected)
    heads, tails = map(scored.bags.entities["id"].take, scored.bags.pairs[bag_indices].T)
    relations = pa.array(model.relations, pa.large_string()).take(relation_indices)
    values = [table[is_selected].astype(np.float64) for table in (scored.scores, probabilities)]
    return pa.table([heads, relations, tails, *values], schema=PREDICTION_SCHEMA)


def build_fact_table(
    model: Model, scored: ScoredBags, probabilities: Array, is_selected: Array
) -> pa.Table:
    """Return the prediction table with names, evidence and paths."""
    bags, graph = scored.bags, model.graph
    bag_indices, relation_indices = np.nonzero(is_selected)
    head_names, tail_names = map(bags.entities["name"].take, bags.pairs[bag_indices].T)
    pairs = graph.find_entities(bags.pair_entity_hashes[bag_indices])
    columns = [
        *build_prediction_table(model, scored, probabilities, is_selected).columns,
        head_names,
        graph.get_relation_names(model.relations).take(relation_indices),
        tail_names,
        _build_evidence(scored, bag_indices, relation_indices),
        build_path_triples(graph, pairs, PathFinder(graph).find_top_paths(pairs, MAX_PATHS)),
    ]
    return fill_missing_columns(pa.table(columns, FACT_SCHEMA.names[: len(columns)]))


def build_path_triples(graph: Graph, pairs: Array, paths: RaggedArray) -> pa.Array:
    """Return each pair's paths as lists of two triples, directed as they are in `graph`."""
    (head, tail), (first, middle, second) = pairs[paths.row_ids].T, paths.values.T
    sources, arc_relations, targets = (
        np.column_stack(steps).ravel()
        for steps in ((head, middle), (first, second), (middle, tail))
    )
    is_inverse, relation_indices = np.divmod(arc_relations, max(1, len(graph.relations)))
    heads = graph.entities.take(np.where(is_inverse, targets, sources))
    tails = graph.entities.take(np.where(is_inverse, sources, targets))
    relations = graph.relations.take(relation_indices)
    ids = heads["id"], relations["id"], tails["id"]
    names = heads["label"], relations["name"], tails["label"]
    columns = [column.combine_chunks() for column in (*ids, *names)]
    steps = pa.StructArray.from_arrays(columns, type=PATH_STEP)
    return pa.ListArray.from_arrays(paths.offsets, _group_in_pairs(steps))


def _build_evidence(scored: ScoredBags, bag_indices: Array, relation_indices: Array) -> pa.Array:
    bags = scored.bags
    rows = RaggedArray.gather_indices(bags.rows.offsets, bag_indices)
    fact_ids = rows.row_ids
    support = scored.support[rows.values, relation_indices[fact_ids]]
    best = select_top_k_per_group(fact_ids, support, MAX_EVIDENCE)
    instances = bags.rows.values[rows.values[best]]
    sentences = bags.sentences.take(instances[:, 0])
    spans = instances[:, 1:3], instances[:, 3:]
    columns = [
        *(sentences[name].combine_chunks() for name in ("document", "text")),
        *(_group_in_pairs(pa.array(span.ravel(), pa.int32())) for span in spans),
        pa.array(support[best], pa.float64()),
        *(pa.nulls(len(best), EVIDENCE[name].type) for name in ("offset", "sentence_offsets")),
    ]
    offsets = RaggedArray.from_row_ids(fact_ids[best], best, len(bag_indices)).offsets
    return pa.ListArray.from_arrays(offsets, pa.StructArray.from_arrays(columns, type=EVIDENCE))


def _group_in_pairs(values: pa.Array) -> pa.Array:
    return pa.ListArray.from_arrays(np.arange(0, len(values) + 1, 2), values)
