"""`evaluate` and `explain`: a model's metrics on a file, and its attributions for one pair."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pyarrow as pa

from factloom.api.arguments import StrPath, StrPaths, to_path_list
from factloom.api.inference import load
from factloom.data.bags import Bags
from factloom.errors import FactloomError, InputError
from factloom.evaluation.evaluator import Evaluator, RankingColumn, read_evaluated_relations
from factloom.evaluation.manual import evaluate_manual
from factloom.evaluation.protocols import EvaluationSet, get_protocol, run_protocol
from factloom.execution.output_file import OutputFile
from factloom.inference.explanation import explain_pair
from factloom.inference.predictor import Predictor
from factloom.io.datasets.splits import read_bags
from factloom.io.files import get_extension
from factloom.io.paper_tables import PLOT_EXTENSIONS, write_plot
from factloom.io.results import TABLE_EXTENSIONS, write_results
from factloom.metrics.ranking import Metrics
from factloom.model.model import Model
from factloom.utils.arrays import Array
from factloom.utils.hashing import hash_entity_ids


def evaluate(
    model: StrPath | Model,
    file: StrPath,
    *,
    protocol: str = "held-out",
    rank_by: RankingColumn = "score",
    relations: StrPath | None = None,
    valid: StrPath | None = None,
    sheet: StrPaths = (),
    curve: StrPath | None = None,
    overwrite: bool = False,
) -> Metrics:
    """Return the metrics of `protocol` on the pairs of `file` that the model was not trained on.

    If `file` has training pairs, the metrics that include them are under `all_pairs`. Raises
    LeakError if the model has learned from the edges of any pair.
    """
    if rank_by not in get_args(RankingColumn):
        raise FactloomError(
            f"rank_by is {rank_by!r}. Choose from: {', '.join(get_args(RankingColumn))}."
        )
    is_manual, sheets = protocol.lower() == "manual", to_path_list(sheet)
    compute_metrics = (
        partial(evaluate_manual, sheets=sheets) if is_manual else get_protocol(protocol)
    )
    inputs = [file, relations, valid, *sheets]
    output = OutputFile(curve, "evaluate", inputs, overwrite, (*TABLE_EXTENSIONS, *PLOT_EXTENSIONS))
    for path in sheets:
        if not path.exists():
            OutputFile(path, "evaluate", [], overwrite)  # validates the path of a new sheet
    model, full_set = load(model), EvaluationSet.from_file(Path(file))
    relation_subset = None
    if relations:
        relation_subset = read_evaluated_relations(Path(relations), model.relations, full_set.bags)
    evaluator = Evaluator(Predictor(model), rank_by, relation_subset)
    if valid:
        valid_set = EvaluationSet.from_file(Path(valid)).exclude_training_pairs(model)
        full_set = replace(full_set, valid=valid_set.bags)
    unseen_set = full_set.exclude_training_pairs(model)
    if is_manual:  # training pairs are never put on a sheet
        full_set = unseen_set
    metrics = run_protocol(compute_metrics, evaluator, full_set, unseen_set)
    if curve:
        ranking = evaluator.compute_labeled_scores(unseen_set.bags).ranking
        output.write(partial(_write_curve, model.config.model, *ranking.compute_curve()))
    return metrics


def explain(
    model: StrPath | Model, file: StrPath, *, head: str, tail: str, relation: str | None = None
) -> dict[str, Any]:
    """Return the weights of one pair's sentences, paths and nodes, and its score as each kind of
    graph feature is added. `head`, `tail` and `relation` are ids or names."""
    model, bags = load(model), read_bags(Path(file), labeled=False)
    is_match = _match_entities(bags, head)[bags.pairs[:, 0]]
    is_match &= _match_entities(bags, tail)[bags.pairs[:, 1]]
    if (match_count := is_match.sum()) != 1:
        problem = f"{match_count} pairs have the head {head!r} and the tail {tail!r}."
        raise InputError(Path(file), f"{problem} Give their ids.")
    relation_id = relation and _resolve_relation(model, relation)
    return explain_pair(model, bags.select_bags(is_match), relation_id)


def _write_curve(label: str, recall: Array, precision: Array, path: Path) -> None:
    if get_extension(path) in PLOT_EXTENSIONS:
        write_plot({label: (recall, precision)}, path)
    else:
        write_results(pa.table({"recall": recall, "precision": precision}), path)


def _match_entities(bags: Bags, id_or_name: str) -> Array:
    """Return a mask of the entities with this id, or else with this name in any case."""
    if (has_id := bags.entity_hashes == hash_entity_ids([id_or_name])).any():
        return has_id
    names = bags.entities["name"].to_pylist()
    return np.array([name.casefold() == id_or_name.casefold() for name in names], bool)


def _resolve_relation(model: Model, id_or_name: str) -> str:
    if id_or_name in model.relations:
        return id_or_name
    names = model.graph.get_relation_names(model.relations).to_pylist()
    ids_by_name = dict(zip(names, model.relations, strict=True))
    if id_or_name not in ids_by_name:
        raise FactloomError(
            f"The model has no relation {id_or_name!r}. Choose from: {', '.join(ids_by_name)}."
        )
    return ids_by_name[id_or_name]
