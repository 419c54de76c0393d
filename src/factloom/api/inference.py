"""`load`, `predict` and `extract`: apply a trained model to bags or to a corpus."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow as pa

from factloom.api.arguments import StrPath, check_threshold
from factloom.config.schema import FACT_THRESHOLD, Config
from factloom.execution.backends import open_executor
from factloom.execution.checkpoints import NO_CHECKPOINTS
from factloom.execution.device import initialize_device
from factloom.execution.executor import Executor
from factloom.execution.output_directory import recover_directory
from factloom.execution.output_file import OutputFile
from factloom.execution.spill import PartitionStore
from factloom.inference.corpus import extract_corpus_facts
from factloom.inference.document.corpus import extract_document_facts
from factloom.inference.encoding_cache import EncodingCache
from factloom.inference.predictor import Predictor
from factloom.inference.ranking import rank_facts, spill_table
from factloom.inference.stages import link_documents, predict_bags
from factloom.io.corpus import read_corpus
from factloom.io.datasets.splits import read_bags
from factloom.io.results import VERDICTS_FILE, write_results
from factloom.io.verdict_sheets import drop_facts
from factloom.io.verdict_store import VerdictStore
from factloom.linking.pipeline import LinkedCorpus, log_summary
from factloom.model.model import Model
from factloom.model.serialization import load_model
from factloom.supervision.pairs import group_pairs
from factloom.utils.progress import log, time_stage


def load(model: StrPath | Model) -> Model:
    """Load a model once, to pass it to `evaluate`, `predict` or `extract` many times."""
    if isinstance(model, Model):
        return model
    loaded = load_model(recover_directory(Path(model)), initialize_device())
    directory = Path(model).resolve()
    is_subdirectory = directory.name == "model" and not (directory / "model").is_dir()
    run_directory = directory.parent if is_subdirectory else directory
    return replace(loaded, verdict_store=VerdictStore(run_directory / VERDICTS_FILE))


def predict(
    model: StrPath | Model,
    file: StrPath,
    out: StrPath | None = None,
    *,
    threshold: float = 0,
    overwrite: bool = False,
) -> pa.Table:
    """Return `score` and `probability` for every pair in the bags of `file` and every relation,
    except where both are below `threshold`."""
    check_threshold(threshold)
    output = OutputFile(out, "predict", [file], overwrite)
    table = predict_bags(Predictor(load(model)), read_bags(Path(file), labeled=False), threshold)
    output.write(partial(write_results, table))
    return table


def extract(
    model: StrPath | Model,
    corpus: StrPath,
    out: StrPath | None = None,
    *,
    threshold: float = FACT_THRESHOLD,
    ner: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
) -> pa.Table:
    """Return the facts that `corpus` states and the model's graph lacks, most probable first,
    except those that were rejected in the model's run.

    `ner` names a spaCy pipeline, to find entities that the graph does not have. The work runs on
    `workers` local processes, on the Dask cluster of `scheduler`, or else in this process.
    """
    check_threshold(threshold)
    output = OutputFile(out, "extract", [corpus], overwrite)
    documents, model = read_corpus(Path(corpus)), load(model)
    if output_directory := Path(out).parent if out else None:
        output_directory.mkdir(parents=True, exist_ok=True)
    with open_executor(output_directory, workers, scheduler) as executor:
        model = replace(model, config=override_ner(model.config, ner))
        with time_stage("alignment"):
            linked = link_documents(model, documents, executor)
        with time_stage("extraction"):
            facts = _extract_facts(model, linked, threshold, executor)
        with time_stage("writing"):
            ranked, rejected = rank_facts(facts, threshold), model.read_rejected()
            batches = (drop_facts(batch, rejected) for batch in ranked)
            table = spill_table(pa.RecordBatchReader.from_batches(ranked.schema, batches))
            output.write(partial(write_results, table))
            return table


def _extract_facts(
    model: Model, corpus: LinkedCorpus, threshold: float, executor: Executor
) -> PartitionStore[pa.Table]:
    if model.document_model:
        log_summary(corpus.summary)
        log.info("%(documents)d documents, %(sentences)d sentences", corpus.summary)
        return extract_document_facts(model, corpus, threshold, executor, NO_CHECKPOINTS)
    pairs = group_pairs(corpus, model.config.alignment, executor)
    log.info("%(documents)d documents, %(sentences)d sentences, %(pairs)d pairs", pairs.summary)
    if not model.graph.entity_count and not pairs.summary["pairs"]:
        log.warning("The model was trained without --kg, so it has no entity names to match")
    return extract_corpus_facts(Predictor(model, EncodingCache(corpus=pairs)), threshold)


def override_ner(config: Config, ner: str | None) -> Config:
    alignment = config.alignment.model_copy(update={"ner": ner or config.alignment.ner})
    return config.model_copy(update={"alignment": alignment})
