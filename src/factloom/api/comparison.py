"""`compare`: train several models with several seeds, and write tables and plots."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from factloom.api.arguments import StrPath, StrPaths, load_graph, to_path_list
from factloom.config.schema import (
    Config,
    ConfigSource,
    merge_settings,
    read_settings,
    resolve_config,
    resolve_defaults,
)
from factloom.errors import FactloomError, InputError
from factloom.evaluation.evaluator import read_evaluated_relations, sort_by_hash
from factloom.evaluation.protocols import EvaluationSet, check_protocol_input, get_protocol
from factloom.execution.device import initialize_device
from factloom.execution.output_directory import claim_directory, open_output_directory, write_json
from factloom.execution.runtime import Runtime
from factloom.experiments.runner import ExperimentRunner, RunResult, compute_file_digests
from factloom.experiments.summaries import Rows, SystemSummary, build_tables
from factloom.experiments.variants import (
    expand_grid,
    flatten_settings,
    nest_settings,
    parse_variant,
)
from factloom.io import paper_tables
from factloom.io.datasets.splits import find_split_files, read_dataset
from factloom.io.files import list_files
from factloom.io.kg.tables import EXTENSIONS
from factloom.io.results import REPORT_FILE, write_results
from factloom.nn.architecture import Architecture
from factloom.reporting.html import write_page

Settings = Mapping[str, Any]


def compare(
    data: StrPath,
    out: StrPath,
    *,
    models: str | Sequence[str],
    kg: StrPaths = (),
    seeds: int = 1,
    epochs: int | None = None,
    protocols: str | Sequence[str] = (),
    human: StrPath | None = None,
    human_relations: StrPath | None = None,
    grid: ConfigSource = None,
    folds: int | None = None,
    config: ConfigSource = None,
    overwrite: bool = False,
) -> dict[str, Rows]:
    """Train each model with each seed, evaluate it on `test`, and return the written tables.

    A finished run is never repeated. A model may carry overrides: `keatt:network.score=concat`.
    With a `grid`, each model takes its best point, by validation AP or over `folds` folds.
    With `overwrite`, earlier tables in `out` are replaced even if they were edited.
    """
    base, points = read_settings(config), expand_grid(read_settings(grid))
    variants = {name: parse_variant(name) for name in _parse_names(models)}
    protocols = tuple(_parse_names(["held-out", *map(str.lower, _parse_names(protocols))]))
    _check_counts(len(variants), seeds, folds, len(points))
    if human_relations and not human:
        raise FactloomError("--human-relations needs --human, the file that they are labeled in.")
    for name, variant in variants.items():
        _check_disjoint_keys(name, variant, points[0], epochs)
    configs = {
        name: [_resolve_variant(base, point, variant, epochs) for point in points]
        for name, variant in variants.items()
    }
    for name in protocols:
        get_protocol(name)  # rejects unknown protocols before any training
    base_config = resolve_config(base, for_comparison=True)
    runner = _build_runner(
        Path(data), Path(out), kg, protocols, human, human_relations, base_config
    )
    claim_directory(Path(out), "compare", overwrite)

    best_configs, grid_rows = _search_grid(runner, configs, points, folds)
    systems = _evaluate_systems(runner, best_configs, seeds)
    tables = build_tables(systems, protocols) | {"grid": grid_rows}
    tables = {name: rows for name, rows in tables.items() if rows}
    with open_output_directory(Path(out), "compare", (), overwrite) as staging:
        _write_comparison(
            tables, systems, staging, f"Models compared on {Path(data).resolve().name}"
        )
    return tables


def _parse_names(names: str | Sequence[str]) -> list[str]:
    """Return the distinct names of a sequence or a comma-separated string, in order."""
    names = names.split(",") if isinstance(names, str) else names
    return list(dict.fromkeys(filter(None, map(str.strip, names))))


def _check_counts(model_count: int, seeds: int, folds: int | None, point_count: int) -> None:
    if not model_count:
        raise FactloomError("--models is empty. Give at least one model.")
    if seeds < 1:
        raise FactloomError(f"--seeds is {seeds}. Give a number from 1.")
    if folds is not None and (folds < 2 or point_count < 2):
        raise FactloomError(
            f"--folds is {folds}. Give a number from 2, and only with a --grid of several points."
        )


def _check_disjoint_keys(name: str, variant: Settings, point: Settings, epochs: int | None) -> None:
    keys = [*dict(flatten_settings(variant)), *point, *(["training.epochs"] if epochs else [])]
    if duplicates := [key for key in keys if keys.count(key) > 1]:
        raise FactloomError(f"{duplicates[0]} is set twice, among {name}, the grid and --epochs.")


def _resolve_variant(
    base: Settings, point: Settings, variant: Settings, epochs: int | None
) -> Config:
    settings = merge_settings(merge_settings(base, nest_settings(point)), variant)
    config = resolve_config(settings, epochs=epochs, for_comparison=True)
    Architecture.from_config(config)  # rejects unknown components before any training
    return resolve_defaults(config, for_extraction=False)


def _build_runner(
    data: Path,
    out: Path,
    kg: StrPaths,
    protocols: tuple[str, ...],
    human: StrPath | None,
    human_relations: StrPath | None,
    config: Config,
) -> ExperimentRunner:
    split_files, dataset = find_split_files(data), read_dataset(data)
    if dataset.test is None or not len(dataset.test):
        raise InputError(data, "no test rows. Add test.jsonl, to compare the models on.")
    test_set = EvaluationSet(split_files["test"][0], sort_by_hash(dataset.test), dataset.valid)
    human_set = EvaluationSet.from_file(Path(human)) if human else None
    relation_subset = None
    if human_set and human_relations:
        relation_subset = read_evaluated_relations(
            Path(human_relations), dataset.train.relations, human_set.bags
        )
    for protocol in protocols:
        check_protocol_input(protocol, test_set)
    input_files = [file for files in split_files.values() for file in files]
    input_files += [file for path in to_path_list(kg) for file in list_files(path, EXTENSIONS)]
    input_files += [Path(path) for path in (human, human_relations) if path]
    return ExperimentRunner(
        out / "runs",
        compute_file_digests(input_files),
        dataset,
        partial(load_graph, kg, config),
        test_set,
        protocols,
        human_set,
        relation_subset,
        Runtime(initialize_device()),
    )


def _search_grid(
    runner: ExperimentRunner,
    configs: dict[str, list[Config]],
    points: Sequence[Settings],
    fold_count: int | None,
) -> tuple[dict[str, Config], Rows]:
    """Return each model's best config, and the grid's table. `configs` has one for each point."""
    if len(points) == 1:
        return {name: candidates[0] for name, candidates in configs.items()}, []
    best_configs, rows = {}, []
    for name, candidates in configs.items():
        aps = [runner.validate_config(config, fold_count) for config in candidates]
        best_index = aps.index(max(aps))
        best_configs[name] = candidates[best_index]
        for index, (point, ap) in enumerate(zip(points, aps, strict=True)):
            cells = {key: str(value) for key, value in point.items()}
            rows.append({"model": name, **cells, "ap": ap, "chosen": index == best_index})
    return best_configs, rows


def _evaluate_systems(
    runner: ExperimentRunner, configs: dict[str, Config], seed_count: int
) -> dict[str, SystemSummary]:
    def evaluate_seed(config: Config, offset: int) -> RunResult:
        return runner.evaluate_config(config.model_copy(update={"seed": config.seed + offset}))

    for offset in range(seed_count):  # by seed, because its models share the graph's embedding
        for config in configs.values():
            evaluate_seed(config, offset)
    # The results are read back from the cache, so that only one model's scores are in memory.
    return {
        name: SystemSummary.from_results([evaluate_seed(config, i) for i in range(seed_count)])
        for name, config in configs.items()
    }


def _write_comparison(
    tables: dict[str, Rows], systems: dict[str, SystemSummary], directory: Path, title: str
) -> None:
    (directory / "tables").mkdir()
    for name, rows in tables.items():
        stem = directory / name if name == "table" else directory / "tables" / name
        write_results(pa.Table.from_pylist(rows), stem.with_suffix(".csv"))
        stem.with_suffix(".md").write_text(paper_tables.format_markdown(rows), "utf-8")
        stem.with_suffix(".tex").write_text(paper_tables.format_latex(rows), "utf-8")
    curves = {
        key: {name: system.curves[key] for name, system in systems.items()}
        for key in next(iter(systems.values())).curves
    }
    for key, system_curves in curves.items():
        for extension in ("png", "pdf"):
            paper_tables.write_plot(system_curves, directory / "plots" / f"{key}.{extension}")
    write_page(
        "comparison.html", directory / REPORT_FILE, title=title, tables=tables, curves=curves
    )
    write_json(directory / "runs.json", {name: system.records for name, system in systems.items()})
