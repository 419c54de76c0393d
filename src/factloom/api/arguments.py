"""Validation and loading of the arguments that several commands share."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import pyarrow as pa

from factloom.config.schema import Config
from factloom.errors import FactloomError
from factloom.io.kg.tables import read_graph
from factloom.kg.build import build_graph
from factloom.kg.graph import Graph
from factloom.utils.progress import time_stage

StrPath = str | PathLike[str]
StrPaths = StrPath | Sequence[StrPath]


def to_path_list(paths: StrPaths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | PathLike) else [Path(path) for path in paths]


def load_graph(kg: StrPaths, config: Config) -> Graph:
    with time_stage("reading the graph"):
        graph = build_graph(read_graph(to_path_list(kg), config.alignment.language))
    pa.default_memory_pool().release_unused()  # the triples as strings are several times larger
    return graph


def check_threshold(threshold: float) -> None:
    if not 0 <= threshold <= 1:
        raise FactloomError(f"threshold is {threshold}. Give a number from 0 to 1.")
