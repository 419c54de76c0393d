"""The `ask` and `refit` functions, which select facts to judge and calibrate from the verdicts."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from factloom.api.arguments import StrPath, StrPaths, check_threshold, to_path_list
from factloom.config.schema import FACT_THRESHOLD
from factloom.errors import FactloomError
from factloom.execution.output_file import OutputFile
from factloom.io.fact_schema import MODEL_PROBABILITY, fill_missing_columns
from factloom.io.files import MARKER
from factloom.io.results import (
    CANDIDATES_FILE,
    FACTS_FILE,
    VERDICTS_FILE,
    read_results,
    write_results,
)
from factloom.io.verdict_sheets import (
    TRIPLE,
    Origins,
    Sheet,
    Verdicts,
    build_sheet,
    read_sheet,
    write_sheet,
)
from factloom.io.verdict_store import VerdictStore
from factloom.review.calibration import Precision
from factloom.review.runs import get_candidates_path, read_candidate_pool
from factloom.review.state import ReviewState
from factloom.utils.arrays import Array
from factloom.utils.progress import log

FactSource: TypeAlias = StrPath | pa.Table  # a run directory, a file of facts, or a table


@dataclass(frozen=True)
class Refit:
    """The result of `refit`."""

    facts: pa.Table  # by descending probability
    verdicts: int  # the number of accepted and rejected facts
    precision: Precision | None  # of `facts`; None if it is empty or there are too few verdicts


def ask(
    facts: FactSource,
    out: StrPath | None = None,
    *,
    count: int = 50,
    verdicts: StrPaths = (),
    seed: int = 0,
    overwrite: bool = False,
) -> pa.Table:
    """Return a sheet of the `count` most informative facts to judge, and write it to `out`.

    `verdicts` are the sheets judged so far. The sheet shows no scores or probabilities.
    """
    if count < 1:
        raise FactloomError(f"count is {count}, but must be at least 1.")
    if seed < 0:
        raise FactloomError(f"seed is {seed}, but must be at least 0.")
    output = OutputFile(out, "ask", list_inputs(verdicts, facts), overwrite)
    state = read_review_state(facts, verdicts)
    pool, rows = state.pool, state.sample_queries(count, seed)
    if len(rows) and "evidence" not in pool.facts.column_names:
        log.warning(
            "The facts have no `evidence` column, so the sheet has no sentences or names. "
            "The output of `run` and `extract` has them"
        )
    records = fill_missing_columns(pool.facts.take(rows)).to_pylist()
    sheet = build_sheet(
        (
            pool.codes[row],
            [record[f"{field}_name"] for field in TRIPLE],
            [evidence["sentence"] for evidence in record["evidence"]],
        )
        for row, record in zip(rows, records, strict=True)
    )
    if run_directory := _find_run_directory(facts):
        VerdictStore(run_directory / VERDICTS_FILE).add_draws(sheet["fact"].to_pylist())
    output.write(partial(write_sheet, sheet))
    return sheet


def refit(
    facts: FactSource,
    verdicts: StrPaths = (),
    out: StrPath | None = None,
    *,
    precision: float | None = None,
    threshold: float = FACT_THRESHOLD,
    asked_from: FactSource | None = None,
    overwrite: bool = False,
) -> Refit:
    """Calibrate the `probability` of `facts` from `verdicts`, and write the result to `out`.

    The result is truncated at the estimated `precision` or, if that is None, at `threshold`.
    `asked_from` contains the judged facts, from the same model, if `facts` does not.
    """
    check_cutoff(threshold, precision)
    output = OutputFile(out, "refit", list_inputs(verdicts, facts, asked_from), overwrite)
    state = read_review_state(facts, verdicts, asked_from)
    rows = state.select_rows(threshold, precision)
    table = state.build_refitted_table(state.pool.facts, rows)
    output.write(partial(write_results, table))
    return Refit(table, state.judged_count, state.estimate_precision(rows))


def check_cutoff(threshold: float, precision: float | None) -> None:
    check_threshold(threshold)
    if precision is not None and not 0 < precision <= 1:
        raise FactloomError(
            f"precision is {precision}, but must be a fraction in (0, 1], such as 0.9."
        )


def list_inputs(sheet_paths: StrPaths, *sources: FactSource | None) -> list[object]:
    """Return the inputs of a command, with each run directory replaced by its candidates file."""
    inputs = [
        get_candidates_path(directory) if (directory := _to_directory(source)) else source
        for source in sources
    ]
    return [*inputs, *to_path_list(sheet_paths)]


def read_review_state(
    facts: FactSource, sheet_paths: StrPaths, asked_from: FactSource | None = None
) -> ReviewState:
    """Return the state of `facts` after the verdicts in `sheet_paths`.

    If `facts` or `asked_from` is a run directory or a file in one, the run's stored verdicts
    apply too, and the verdicts of the sheets are added to its store.
    """
    run_directories = list(
        dict.fromkeys(filter(None, map(_find_run_directory, (asked_from, facts))))
    )
    stores = [VerdictStore(directory / VERDICTS_FILE) for directory in run_directories]
    verdicts: Verdicts = {}
    sheets = [read_sheet(path, verdicts) for path in to_path_list(sheet_paths)]
    pool = read_candidate_pool(run_directories, *_read_pool_tables(facts, asked_from))
    judged_codes = [code for code, label in verdicts.items() if label is not None]
    matched_codes = [code for code in judged_codes if code in pool.row_by_code]
    if pool.is_refitted:
        log.warning("The facts are already refitted, so each verdict affects only the judged fact")
    elif unmatched_count := len(judged_codes) - len(matched_codes):
        if not matched_codes and not any(store.read_judged_facts() for store in stores):
            raise FactloomError(
                f"No judged fact occurs in `facts` (`verdicts` has {unmatched_count}). "
                "Pass the facts that were passed to `ask`."
            )
        log.warning("Ignored %d verdicts whose facts do not occur in `facts`", unmatched_count)

    origins = {} if stores else _infer_origins(sheets)
    rows = np.array([pool.row_by_code[code] for code in matched_codes], int)
    records = pool.table.take(rows).to_pylist() if stores and matched_codes else []
    for store in stores:
        if sheets:
            history = store.add_sheets(sheets, dict(zip(matched_codes, records, strict=True)))
        else:
            history = store.read_history()
        for code, label in history.verdicts.items():
            if label is not None or code not in verdicts:
                verdicts[code], origins[code] = label, history.origins[code]
    return pool.apply_verdicts(verdicts, origins)


def _infer_origins(sheets: list[Sheet]) -> Origins:
    """Return the origins of verdicts that belong to no run. "drawn" on any sheet has priority."""
    origins: Origins = {}
    for sheet in sheets:
        for code, label in sheet.verdicts.items():
            if label is not None and origins.get(code) != "drawn":
                origins[code] = sheet.get_origin(code, None)
    return origins


def _read_pool_tables(
    facts: FactSource, asked_from: FactSource | None
) -> tuple[pa.Table, pa.Table | None, Array | None]:
    """Return the `facts`, `auxiliary_facts` and `subset_mask` of a `CandidatePool`.

    If `facts` may be refitted and all of them occur in the model's uncalibrated output, they are
    represented as a subset of that output.
    """
    table = _read_facts(facts)
    candidates = _read_source_candidates(facts, asked_from)
    if candidates is None:
        return table, None, None
    if MODEL_PROBABILITY in candidates.column_names:
        raise FactloomError(
            f"--asked-from is already refitted: it has the column `{MODEL_PROBABILITY}`. "
            "Pass the facts that were passed to `ask`."
        )
    if MODEL_PROBABILITY in table.column_names or _is_run_file(facts, FACTS_FILE):
        keys, candidate_keys = set(_list_prediction_keys(table)), _list_prediction_keys(candidates)
        if keys.issubset(candidate_keys):
            return candidates, None, np.array([key in keys for key in candidate_keys], bool)
    return table, candidates, None


def _read_source_candidates(facts: FactSource, asked_from: FactSource | None) -> pa.Table | None:
    """Return the table from which the judged facts were drawn, or None if that is `facts`."""
    if asked_from is not None:
        is_facts_file = _is_run_file(asked_from, FACTS_FILE)
        return _read_facts(_find_run_directory(asked_from) if is_facts_file else asked_from)
    run_directory = _find_run_directory(facts)
    if not run_directory or not get_candidates_path(run_directory).exists():
        return None
    if _to_directory(facts) or _is_run_file(facts, CANDIDATES_FILE):
        return None
    return _read_facts(run_directory)


def _read_facts(source: FactSource) -> pa.Table:
    if isinstance(source, pa.Table):
        return source
    directory = _to_directory(source)
    return read_results(get_candidates_path(directory) if directory else Path(source))


def _list_prediction_keys(facts: pa.Table) -> list[tuple[object, ...]]:
    """Return each row's triple and score, which identify it and which a refit does not change."""
    return list(zip(*(facts[name].to_pylist() for name in (*TRIPLE, "score")), strict=True))


def _find_run_directory(source: FactSource | None) -> Path | None:
    """Return the run directory that `source` is, or that directly contains it."""
    if source is None or isinstance(source, pa.Table):
        return None
    if (path := Path(source).resolve()).is_dir():
        return path
    marker = path.with_name(MARKER)
    is_run = marker.is_file() and marker.read_bytes() == b"run"
    return path.parent if is_run or path.with_name(VERDICTS_FILE).exists() else None


def _is_run_file(source: FactSource, file_name: str) -> bool:
    """Return whether `source` is the file `file_name` of a run directory."""
    return _find_run_directory(source) is not None and Path(source).resolve().name == file_name


def _to_directory(source: FactSource | None) -> Path | None:
    """Return `source` as a path if it is a directory, and None otherwise."""
    return Path(source) if isinstance(source, str | Path) and Path(source).is_dir() else None
