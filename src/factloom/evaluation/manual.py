"""Manual P@N: the top-ranked facts are written to a sheet, and its verdicts are read back."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from factloom.data.bags import Bags
from factloom.errors import FactloomError
from factloom.evaluation.evaluator import Evaluator
from factloom.evaluation.protocols import EvaluationSet
from factloom.inference.stages import find_known_facts
from factloom.io.verdict_sheets import build_sheet, compute_fact_code, read_verdicts, write_sheet
from factloom.metrics.ranking import Metrics, compute_mean
from factloom.utils.arrays import Array
from factloom.utils.progress import log

CUTOFFS = (100, 200, 500)
MAX_SHEET_SENTENCES = 20  # per fact


def evaluate_manual(
    evaluator: Evaluator, evaluation_set: EvaluationSet, sheets: Sequence[Path]
) -> Metrics:
    """Read the `sheets` that exist, and write the facts that they lack to the first new one.

    A candidate is an index into the flattened scores [bags, relations].
    """
    if not sheets:
        raise FactloomError("--protocol manual needs --sheet FILE, to write or to read back.")
    verdicts = read_verdicts([sheet for sheet in sheets if sheet.exists()])
    bags, graph = evaluation_set.bags, evaluator.model.graph
    labeled_scores = evaluator.compute_labeled_scores(bags)
    relations = tuple(labeled_scores.relations)
    is_known = labeled_scores.labels | find_known_facts(graph, bags, relations)
    ranking = np.argsort(-labeled_scores.scores.ravel(), kind="stable")
    top_new_candidates = ranking[~is_known.ravel()[ranking]][: CUTOFFS[-1]]
    codes = _compute_fact_codes(bags, relations, top_new_candidates)
    if missing := {code: candidate for candidate, code in codes.items() if code not in verdicts}:
        _write_new_sheet(sheets, missing, bags, graph.get_relation_names(relations).to_pylist())

    def compute_precisions(candidates: list[int]) -> Metrics:
        """A candidate without a code is a known fact, and counts as correct."""
        answers = [verdicts.get(codes[index]) if index in codes else True for index in candidates]
        return {
            f"p@{cutoff}": compute_mean(answers[:cutoff]) if len(answers) >= cutoff else None
            for cutoff in CUTOFFS
        }

    return {
        "known_facts_dropped": compute_precisions(list(codes)),
        "known_facts_correct": compute_precisions(ranking[: CUTOFFS[-1]].tolist()),
        "unjudged": sum(verdicts.get(code) is None for code in codes.values()),
    }


def _compute_fact_codes(
    bags: Bags, relations: tuple[str, ...], candidates: Array
) -> dict[int, str]:
    entity_ids, codes = bags.entities["id"].to_pylist(), {}
    for candidate in candidates.tolist():
        bag_index, relation_index = divmod(candidate, len(relations))
        head, tail = (entity_ids[entity] for entity in bags.pairs[bag_index])
        codes[candidate] = compute_fact_code(head, relations[relation_index], tail)
    return codes


def _write_new_sheet(
    sheets: Sequence[Path], candidates: dict[str, int], bags: Bags, relation_names: list[str]
) -> None:
    """Sort the `candidates` by code and omit their scores, so that the evaluation is blind."""
    path = next((sheet for sheet in sheets if not sheet.exists()), None)
    if path is None:
        raise FactloomError(
            f"{len(candidates)} top-ranked facts are on no sheet. Add a new --sheet for them."
        )
    rows = []
    for code, candidate in sorted(candidates.items()):
        bag_index, relation_index = divmod(candidate, len(relation_names))
        head, tail = bags.entities["name"].take(bags.pairs[bag_index]).to_pylist()
        bag_rows = bags.rows[np.array([bag_index])].values[:MAX_SHEET_SENTENCES]
        sentences = bags.sentences["text"].take(bag_rows[:, 0]).to_pylist()
        rows.append((code, [head, relation_names[relation_index], tail], sentences))
    write_sheet(build_sheet(rows), path)
    log.info("Wrote %d facts to %s. Fill in yes or no, and run this again", len(rows), path)
