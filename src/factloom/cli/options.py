"""The annotated types of the options that several commands share."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from factloom.config.presets import MODELS

CORPUS_PARAMETER = Parameter(help="A file or directory of text, JSON lines, CSV, TSV or Parquet.")
GraphPaths = Annotated[
    tuple[Path, ...], Parameter(help="A graph file or directory. Repeat it to merge several.")
]
RelationsPath = Annotated[
    Path | None,
    Parameter(help="The relations to learn, one per line. By default, all with enough examples."),
]
ModelName = Annotated[
    str | None, Parameter(help=f"One of {', '.join(MODELS)}; the first by default.")
]
Epochs = Annotated[
    int | None,
    Parameter(help="The number of epochs. By default, training stops early by validation score."),
]
Seed = Annotated[int | None, Parameter(help="The random seed; 0 by default.")]
ConfigPath = Annotated[Path | None, Parameter(help="Settings, as a TOML or JSON file.")]
OutputDirectory = Annotated[Path, Parameter(help="The output directory.")]
OutputTable = Annotated[Path, Parameter(help="The output file: .jsonl, .parquet, .csv or .tsv.")]
ModelDirectory = Annotated[Path, Parameter(help="The output directory of train or run.")]
BagFile = Annotated[Path, Parameter(help="A file of bags, in any supported format.")]
Threshold = Annotated[float, Parameter(help="The minimum probability of an output fact.")]
Ner = Annotated[
    str | None,
    Parameter(help="A spaCy pipeline, such as en_core_web_sm, to find names that the graph lacks."),
]
FactsPath = Annotated[Path, Parameter(help="A run directory, or facts as .parquet or .jsonl.")]
SheetPaths = Annotated[tuple[Path, ...], Parameter(help="A judged sheet. Repeat it for several.")]
Precision = Annotated[
    float | None, Parameter(help="Truncate the facts at this estimated precision, such as 0.9.")
]
Workers = Annotated[
    int | None, Parameter(help="The number of worker processes, each using one core.")
]
Scheduler = Annotated[
    str | None, Parameter(help="The address of a Dask scheduler, such as tcp://host:8786.")
]
Overwrite = Annotated[
    bool, Parameter(help="Replace the file even if it is not an earlier output of this command.")
]
AsJson = Annotated[bool, Parameter(help="Print the result as one JSON object.")]
PROTOCOLS = "held-out, one-two-all, na-noise, na-share, nyt-h, nyt10m"
