"""The commands that build a model from a corpus or from bags, and that apply it."""

import json as json_module
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import factloom
from factloom.cli.options import (
    CORPUS_PARAMETER,
    AsJson,
    BagFile,
    ConfigPath,
    Epochs,
    GraphPaths,
    ModelDirectory,
    ModelName,
    Ner,
    OutputDirectory,
    OutputTable,
    Overwrite,
    RelationsPath,
    Scheduler,
    Seed,
    Threshold,
    Workers,
)
from factloom.config.schema import FACT_THRESHOLD
from factloom.execution import launch
from factloom.reporting import terminal


def run(
    *,
    corpus: Annotated[Path | None, CORPUS_PARAMETER] = None,
    kg: GraphPaths = (),
    out: OutputDirectory,
    relations: RelationsPath = None,
    model: ModelName = None,
    epochs: Epochs = None,
    seed: Seed = None,
    threshold: Threshold = FACT_THRESHOLD,
    config: ConfigPath = None,
    ner: Ner = None,
    example: Annotated[bool, Parameter(help="Use the bundled corpus and graph.")] = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
) -> None:
    """Run the whole pipeline, from a corpus and a graph to new facts with evidence."""
    result = factloom.run(
        corpus,
        kg,
        out,
        relations=relations,
        model=model,
        epochs=epochs,
        seed=seed,
        threshold=threshold,
        config=config,
        ner=ner,
        example=example,
        workers=workers,
        scheduler=scheduler,
        overwrite=overwrite,
    )
    if launch.get_process_rank().rank:
        return
    terminal.show_metrics(result.metrics)
    if example:
        terminal.console.print(
            "The example is small and model-written: these metrics do not measure accuracy."
        )
    precision = result.metrics["precision_of_new_facts"]
    terminal.show_facts(result.facts, out / "facts.jsonl", precision)
    terminal.console.print(f"\nOpen {out / 'report.html'}, or review them: factloom serve {out}")


def check(
    *,
    corpus: Annotated[Path | None, CORPUS_PARAMETER] = None,
    kg: GraphPaths = (),
    data: Annotated[
        Path | None, Parameter(help="A directory of bags, instead of a corpus.")
    ] = None,
    relations: RelationsPath = None,
    model: ModelName = None,
    seed: Seed = None,
    config: ConfigPath = None,
    json: AsJson = False,
) -> None:
    """Report input statistics and data problems, without training."""
    result = factloom.check(
        corpus, kg, data=data, relations=relations, model=model, seed=seed, config=config
    )
    print(json_module.dumps(result.as_dict()) if json else result)


def align(
    *,
    corpus: Annotated[Path, CORPUS_PARAMETER],
    kg: GraphPaths,
    out: OutputDirectory,
    relations: RelationsPath = None,
    seed: Seed = None,
    config: ConfigPath = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
) -> None:
    """Align a corpus with a graph, and write a dataset of bags."""
    result = factloom.align(
        corpus,
        kg,
        out,
        relations=relations,
        seed=seed,
        config=config,
        workers=workers,
        scheduler=scheduler,
        overwrite=overwrite,
    )
    for name, counts in result["splits"].items():
        terminal.console.print(f"{name}: {counts['pairs']:,} pairs, {counts['facts']:,} facts")


def train(
    *,
    data: Annotated[
        Path, Parameter(help="A directory with a train split, and optionally valid and test.")
    ],
    out: OutputDirectory,
    kg: GraphPaths = (),
    model: ModelName = None,
    epochs: Epochs = None,
    seed: Seed = None,
    hold_out: Annotated[
        tuple[Path, ...], Parameter(help="Bags whose pairs the model must not learn from.")
    ] = (),
    config: ConfigPath = None,
    overwrite: Overwrite = False,
) -> None:
    """Train a model on a dataset of bags. Without --kg, it learns from the text alone."""
    factloom.train(
        data,
        out,
        kg=kg,
        model=model,
        epochs=epochs,
        seed=seed,
        hold_out=hold_out,
        config=config,
        overwrite=overwrite,
    )
    if launch.get_process_rank().rank == 0:
        terminal.console.print(f"Model in {out}")


def predict(
    model: ModelDirectory,
    file: BagFile,
    /,
    *,
    out: OutputTable,
    threshold: Annotated[
        float, Parameter(help="Omit rows whose score and probability are both below this.")
    ] = 0,
    overwrite: Overwrite = False,
) -> None:
    """Score every relation for pairs whose spans are given."""
    table = factloom.predict(model, file, out, threshold=threshold, overwrite=overwrite)
    terminal.console.print(f"{len(table):,} rows in {out}")


def extract(
    model: ModelDirectory,
    /,
    *,
    corpus: Annotated[Path, CORPUS_PARAMETER],
    out: OutputTable,
    threshold: Threshold = FACT_THRESHOLD,
    ner: Ner = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
) -> None:
    """Find new facts in raw text with a trained model."""
    facts = factloom.extract(
        model,
        corpus,
        out,
        threshold=threshold,
        ner=ner,
        workers=workers,
        scheduler=scheduler,
        overwrite=overwrite,
    )
    terminal.show_facts(facts, out)
