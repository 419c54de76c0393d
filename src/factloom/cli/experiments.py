"""The commands that evaluate, explain and compare models."""

import json as json_module
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

import factloom
from factloom.cli.options import (
    PROTOCOLS,
    AsJson,
    BagFile,
    ConfigPath,
    Epochs,
    GraphPaths,
    ModelDirectory,
    OutputDirectory,
    Overwrite,
    Seed,
)
from factloom.reporting import terminal


def evaluate(
    model: ModelDirectory,
    file: BagFile,
    /,
    *,
    protocol: Annotated[str, Parameter(help=f"One of {PROTOCOLS}, manual.")] = "held-out",
    rank_by: Annotated[
        Literal["score", "probability"], Parameter(help="The column to rank by.")
    ] = "score",
    relations: Annotated[
        Path | None, Parameter(help="Evaluate only these relations, one per line.")
    ] = None,
    valid: Annotated[
        Path | None, Parameter(help="For nyt10m: bags on which to tune the threshold.")
    ] = None,
    sheet: Annotated[
        tuple[Path, ...], Parameter(help="For manual: a sheet to write, or a judged one to read.")
    ] = (),
    curve: Annotated[
        Path | None,
        Parameter(help="Write the precision-recall curve: a table, .png, .pdf or .svg."),
    ] = None,
    json: AsJson = False,
    overwrite: Overwrite = False,
) -> None:
    """Evaluate a model on labeled bags that it was not trained on."""
    metrics = factloom.evaluate(
        model,
        file,
        protocol=protocol,
        rank_by=rank_by,
        relations=relations,
        valid=valid,
        sheet=sheet,
        curve=curve,
        overwrite=overwrite,
    )
    if json:
        print(json_module.dumps(metrics))
    else:
        terminal.show_metric_table(metrics)


def explain(
    model: ModelDirectory,
    file: BagFile,
    /,
    *,
    head: Annotated[str, Parameter(help="The pair's head, by id or name.")],
    tail: Annotated[str, Parameter(help="The pair's tail, by id or name.")],
    relation: Annotated[
        str | None, Parameter(help="By default, the one that scores highest.")
    ] = None,
    json: AsJson = False,
) -> None:
    """Show what a model attends to for one pair, and what each kind of background adds."""
    explanation = factloom.explain(model, file, head=head, tail=tail, relation=relation)
    if json:
        print(json_module.dumps(explanation))
    else:
        terminal.show_explanation(explanation)


def compare(
    *,
    data: Annotated[
        Path, Parameter(help="A directory with train and test splits, and optionally valid.")
    ],
    models: Annotated[
        str,
        Parameter(
            help="Comma-separated models, with optional overrides: keatt:network.score=concat."
        ),
    ],
    out: Annotated[Path, Parameter(help="The output directory. Its finished runs are reused.")],
    kg: GraphPaths = (),
    seeds: Annotated[int, Parameter(help="The number of seeds per model.")] = 1,
    epochs: Epochs = None,
    protocols: Annotated[str, Parameter(help=f"Comma-separated, from {PROTOCOLS}.")] = "held-out",
    human: Annotated[Path | None, Parameter(help="A second test file, with manual labels.")] = None,
    human_relations: Annotated[
        Path | None, Parameter(help="The relations that --human covers, one per line.")
    ] = None,
    grid: Annotated[
        Path | None, Parameter(help="Settings with lists of values, for a grid search.")
    ] = None,
    folds: Annotated[
        int | None, Parameter(help="The number of cross-validation folds of the training pairs.")
    ] = None,
    config: ConfigPath = None,
    overwrite: Overwrite = False,
) -> None:
    """Train several models over several seeds, and write tables and plots."""
    tables = factloom.compare(
        data,
        out,
        models=models,
        kg=kg,
        seeds=seeds,
        epochs=epochs,
        protocols=protocols,
        human=human,
        human_relations=human_relations,
        grid=grid,
        folds=folds,
        config=config,
        overwrite=overwrite,
    )
    terminal.show_comparison(tables["table"])
    terminal.console.print(f"Tables and plots in {out}")


def embed(
    *,
    kg: GraphPaths,
    out: OutputDirectory,
    method: Annotated[
        str | None, Parameter(help="transe (the default), transh, transr or ptranse.")
    ] = None,
    epochs: Annotated[int | None, Parameter(help="The number of passes over the triples.")] = None,
    seed: Seed = None,
    config: ConfigPath = None,
    overwrite: Overwrite = False,
) -> None:
    """Embed a graph, and evaluate link prediction on held-out triples."""
    terminal.show_metric_table(
        factloom.embed(
            kg, out, method=method, epochs=epochs, seed=seed, config=config, overwrite=overwrite
        )
    )
