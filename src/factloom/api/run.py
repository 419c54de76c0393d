"""`run`: the whole pipeline, from a corpus and a graph to a model and new facts."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from factloom.api.alignment import align_corpus
from factloom.api.arguments import StrPath, StrPaths, check_threshold, to_path_list
from factloom.api.inference import override_ner
from factloom.api.run_training import TrainingResult, train_model
from factloom.config.schema import (
    CANDIDATE_THRESHOLD,
    FACT_THRESHOLD,
    LARGE_CORPUS_CANDIDATE_THRESHOLD,
    LARGE_CORPUS_SENTENCES,
    Config,
    ConfigSource,
    read_settings,
    resolve_config,
    resolve_defaults,
)
from factloom.errors import FactloomError
from factloom.evaluation.evaluator import Evaluator
from factloom.execution.backends import open_executor
from factloom.execution.checkpoints import CheckpointStore
from factloom.execution.device import initialize_device
from factloom.execution.distributed import join_process_group
from factloom.execution.output_directory import CHECKPOINTS, open_output_directory, write_json
from factloom.execution.runtime import Runtime
from factloom.execution.spill import PartitionStore
from factloom.inference.corpus import extract_corpus_facts
from factloom.inference.document.corpus import extract_document_facts
from factloom.inference.predictor import Predictor
from factloom.inference.ranking import rank_facts, spill_table
from factloom.io.fact_schema import FACT_SCHEMA
from factloom.io.results import (
    CANDIDATES_FILE,
    FACTS_FILE,
    METRICS_FILE,
    REPORT_FILE,
    VERDICTS_FILE,
    write_results,
)
from factloom.io.verdict_store import VerdictStore
from factloom.metrics.ranking import compute_ranking_metrics
from factloom.model.model import Model
from factloom.model.serialization import save_model
from factloom.nn.architecture import Architecture
from factloom.reporting.run_report import write_run_report
from factloom.review.calibration import Precision
from factloom.review.runs import LEARNED_VERDICTS_KEY
from factloom.review.state import CandidatePool
from factloom.supervision.alignment import Alignment
from factloom.training.trainer import serialize_histories
from factloom.utils.progress import capture_warnings, record_stage_times, time_stage

EXAMPLE_DIRECTORY = Path(__file__).parent.parent / "example"


@dataclass(frozen=True)
class Run:
    facts: pa.Table
    metrics: dict[str, Any]  # as in metrics.json
    model: Model


def run(
    corpus: StrPath | None = None,
    kg: StrPaths = (),
    out: StrPath = "out",
    *,
    relations: StrPath | None = None,
    model: str | None = None,
    epochs: int | None = None,
    seed: int | None = None,
    threshold: float = FACT_THRESHOLD,
    config: ConfigSource = None,
    ner: str | None = None,
    example: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
) -> Run:
    """Align, train, evaluate and extract.

    Writes `model/`, `facts.jsonl`, `candidates.parquet`, `metrics.json` and `report.html`.
    The verdicts in `out` serve as labels, and recalibrate the facts. Alignment and extraction run
    on `workers` or `scheduler`, as in `extract`; training runs in this process. Under torchrun
    the processes shard each training batch, and only rank 0 has facts and metrics.
    With `overwrite`, earlier output in `out` is replaced even if it was edited.
    """
    if example and not (corpus or kg):
        corpus, kg = EXAMPLE_DIRECTORY / "corpus.jsonl", EXAMPLE_DIRECTORY / "kg"
        relations = relations or EXAMPLE_DIRECTORY / "relations.txt"
        model = model or read_settings(config).get("model", "fast")  # it downloads nothing
    elif example or not (corpus and kg):
        raise FactloomError("Give either --corpus and --kg, or --example.")
    check_threshold(threshold)
    settings = resolve_config(config, model, seed, epochs, for_documents=True)
    settings = override_ner(resolve_defaults(settings, for_extraction=True), ner)
    Architecture.from_config(settings)  # rejects unknown components before any input is read
    verdicts = VerdictStore(Path(out, VERDICTS_FILE).resolve())
    output = open_output_directory(Path(out), "run", [corpus, *to_path_list(kg)], overwrite)
    with (
        join_process_group(device := initialize_device()) as distributed,
        nullcontext() if distributed.rank else output as staging,
        record_stage_times() as seconds,
        capture_warnings() as warnings,
        open_executor(staging, workers, scheduler) if staging else open_executor() as executor,
    ):
        checkpoints = CheckpointStore(Path(out, CHECKPOINTS).absolute() if staging else None)
        is_bag_model = not settings.documents.enabled  # a document model selects its own
        alignment = align_corpus(corpus, kg, relations, settings, executor, is_bag_model)
        training = train_model(
            alignment, verdicts, settings, Runtime(device, checkpoints, distributed)
        )
        if not staging:
            return Run(FACT_SCHEMA.empty_table(), {}, training.predictor.model)
        evaluator = Evaluator(training.predictor)
        with time_stage("evaluation"):
            held_out = {
                "score": evaluator.compute_labeled_scores(training.test),
                "probability": training.document_test
                or evaluator.compute_labeled_scores(training.test, "probability"),
            }
            metrics = compute_ranking_metrics(held_out["score"])
        with time_stage("extraction"):
            candidate_threshold = min(threshold, _get_candidate_threshold(alignment, settings))
            candidates = _extract_candidates(training.predictor, alignment, candidate_threshold)
        with time_stage("writing"):
            save_model(training.predictor.model, staging / "model")
            write_results(rank_facts(candidates, candidate_threshold), staging / CANDIDATES_FILE)
            facts, precision = _write_facts(
                candidates, threshold, verdicts, training.learned_codes, staging / FACTS_FILE
            )
        metrics |= _summarize_run(training, len(facts), precision, seconds)
        write_json(staging / METRICS_FILE, metrics)
        source = "the model-written example" if example else Path(corpus).resolve().name
        contents = metrics, evaluator.model, held_out, alignment.pairs, facts, warnings
        write_run_report(staging / REPORT_FILE, f"Facts from {source}", *contents)
    return Run(facts, metrics, replace(training.predictor.model, verdict_store=verdicts))


def _get_candidate_threshold(alignment: Alignment, config: Config) -> float:
    if config.documents.enabled and alignment.summary["sentences"] > LARGE_CORPUS_SENTENCES:
        return LARGE_CORPUS_CANDIDATE_THRESHOLD
    return CANDIDATE_THRESHOLD


def _extract_candidates(
    predictor: Predictor, alignment: Alignment, threshold: float
) -> PartitionStore[pa.Table]:
    if not predictor.model.document_model:
        return extract_corpus_facts(predictor, threshold)
    corpus, executor = alignment.pairs.corpus, alignment.pairs.executor
    checkpoints = predictor.cache.checkpoints
    return extract_document_facts(predictor.model, corpus, threshold, executor, checkpoints)


def _write_facts(
    candidates: PartitionStore[pa.Table],
    threshold: float,
    verdicts: VerdictStore,
    learned_codes: list[str],
    path: Path,
) -> tuple[pa.Table, Precision | None]:
    """Write the facts from `threshold`, and return them with the precision that verdicts give."""
    if not verdicts.read_verdicts():  # without calibration, the probabilities keep every digit
        write_results(rank_facts(candidates, threshold), path)
        return spill_table(rank_facts(candidates, threshold)), None
    table = spill_table(rank_facts(candidates, min(threshold, CANDIDATE_THRESHOLD)))
    history = verdicts.read_history()
    pool = CandidatePool(table, None, set(learned_codes), verdicts.read_judged_facts())
    state = pool.apply_verdicts(history.verdicts, history.origins)
    rows = state.select_rows(threshold)
    facts = state.build_refitted_table(table, rows)
    write_results(facts, path)
    return facts, state.estimate_precision(rows)


def _summarize_run(
    training: TrainingResult,
    fact_count: int,
    precision: Precision | None,
    seconds: dict[str, float],
) -> dict[str, Any]:
    """Return the fields of metrics.json that follow the held-out metrics."""
    return {
        "documents": training.document_test and compute_ranking_metrics(training.document_test),
        "new_facts": fact_count,
        "precision_of_new_facts": precision and precision._asdict(),
        LEARNED_VERDICTS_KEY: training.learned_codes,
        "seconds": seconds,
        "alignment": training.summary,
        **serialize_histories(training.histories),
    }
