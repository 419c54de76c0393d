"""Tables of facts from the observations of a document model."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import expit, logit

from factloom.data.documents import DocumentBatch
from factloom.inference.document.evidence import describe_observations
from factloom.inference.document.pooling import pool_observations
from factloom.inference.document.rescoring import MAX_LOGIT_INCREASE, rescore_facts
from factloom.inference.facts import MAX_PATHS, build_path_triples
from factloom.inference.predictor import Predictor
from factloom.io.fact_schema import TEXT, fill_missing_columns
from factloom.kg.paths import PathFinder
from factloom.linking.display_names import DisplayNames
from factloom.utils.arrays import Array
from factloom.utils.hashing import hash_entity_ids


def build_document_facts(
    predictor: Predictor,
    parts: Iterable[tuple[Array, DocumentBatch]],
    display_names: DisplayNames | None,
    threshold: float,
) -> pa.Table:
    """Return the facts from `threshold`, best first. `parts` are observations and their batches.

    The documents are pooled and renamed by a corpus's `display_names`, or else are independent.
    """
    model, graph = predictor.model, predictor.model.graph
    observations = pa.concat_tables(describe_observations(*part) for part in parts)
    min_probability = expit(logit(threshold) - MAX_LOGIT_INCREASE)
    facts = pool_observations(observations, min_probability, independent=display_names is None)
    columns = dict(zip(facts.column_names, facts.columns, strict=True))
    if display_names:
        for role in ("head", "tail"):
            entities = pa.table({"id": columns[role], "name": columns[f"{role}_name"]})
            columns[f"{role}_name"] = display_names.apply_names(entities)["name"]
    columns |= {
        "relation": pa.array(model.fact_relations, TEXT).take(facts["relation"]),
        "relation_name": graph.get_relation_names(model.fact_relations).take(facts["relation"]),
    }
    columns["score"], columns["probability"] = rescore_facts(predictor, pa.table(columns))
    facts = pa.table(columns).filter(columns["probability"] >= threshold)

    hashes = np.column_stack([hash_entity_ids(facts[x].to_pylist()) for x in ("head", "tail")])
    pairs = graph.find_entities(hashes)
    pairs[pc.equal(facts["tail_kind"], "value").to_numpy(), 1] = -1
    paths = build_path_triples(graph, pairs, PathFinder(graph).find_top_paths(pairs, MAX_PATHS))
    facts = fill_missing_columns(facts.append_column("paths", paths))
    return facts.sort_by([("probability", "descending")])
