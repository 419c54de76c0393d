"""The commands that collect verdicts on facts, apply them and export the facts."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import factloom
from factloom.cli.options import (
    FactsPath,
    ModelDirectory,
    OutputTable,
    Overwrite,
    Precision,
    SheetPaths,
    Threshold,
)
from factloom.config.schema import FACT_THRESHOLD
from factloom.reporting import terminal


def ask(
    facts: FactsPath,
    /,
    *,
    out: OutputTable,
    count: Annotated[int, Parameter(help="The number of facts on the sheet.")] = 50,
    verdicts: SheetPaths = (),
    seed: Annotated[int, Parameter(help="The random seed for sampling.")] = 0,
    overwrite: Overwrite = False,
) -> None:
    """Write a sheet of the most informative facts to judge."""
    sheet = factloom.ask(facts, out, count=count, verdicts=verdicts, seed=seed, overwrite=overwrite)
    terminal.console.print(f"{len(sheet):,} facts in {out}. Write yes or no under `verdict`.")


def refit(
    facts: FactsPath,
    /,
    *,
    verdicts: SheetPaths = (),
    out: OutputTable,
    precision: Precision = None,
    threshold: Threshold = FACT_THRESHOLD,
    asked_from: Annotated[
        Path | None, Parameter(help="The facts that were passed to ask, if they differ from FACTS.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Refit the facts' probabilities from verdicts, and estimate their precision."""
    result = factloom.refit(
        facts,
        verdicts,
        out,
        precision=precision,
        threshold=threshold,
        asked_from=asked_from,
        overwrite=overwrite,
    )
    terminal.show_facts(result.facts, out, result.precision and result.precision._asdict())


def serve(
    directory: ModelDirectory,
    /,
    *,
    port: Annotated[int, Parameter(help="The port; 0 selects a free one.")] = 8000,
    host: Annotated[
        str, Parameter(help="The address to listen on. A non-loopback one requires a token.")
    ] = "127.0.0.1",
    token: Annotated[
        str | None,
        Parameter(help="A secret that every client must send.", env_var="FACTLOOM_TOKEN"),
    ] = None,
) -> None:
    """Review the facts in a browser, and extract over HTTP."""
    factloom.serve(directory, port=port, host=host, token=token)


def export(
    facts: FactsPath,
    /,
    *,
    out: Annotated[
        Path,
        Parameter(
            help="The output: .parquet, .jsonl, .csv, .tsv, .ttl, .nt, or .neo4j (a directory)."
        ),
    ],
    accepted: Annotated[bool, Parameter(help="Write only the accepted facts.")] = False,
    threshold: Annotated[
        float | None, Parameter(help=f"The minimum probability; {FACT_THRESHOLD} by default.")
    ] = None,
    precision: Precision = None,
    verdicts: SheetPaths = (),
    base: Annotated[
        str | None, Parameter(help="For RDF: the prefix of ids that are not IRIs.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Export facts for import into a graph. Rejected facts are never exported."""
    table = factloom.export(
        facts,
        out,
        accepted=accepted,
        threshold=threshold,
        precision=precision,
        verdicts=verdicts,
        base=base,
        overwrite=overwrite,
    )
    terminal.console.print(f"{len(table):,} facts in {out}")
