"""Verdict sheets: tables in which reviewers accept or reject facts."""

from collections.abc import Iterable, Sequence, Set
from hashlib import blake2b
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

import pyarrow as pa

from factloom.io.headers import TableLayout
from factloom.io.results import write_results
from factloom.io.tables import read_table
from factloom.utils.freebase import canonicalize_id

TRIPLE = ("head", "relation", "tail")
SHEET_COLUMNS = ("fact", "verdict", *TRIPLE, "sentences")
SHEET_LAYOUT = TableLayout({name: (name,) for name in SHEET_COLUMNS}, required=["verdict"])
ANSWERS = dict.fromkeys(["yes", "y", "true", "1", "1.0"], True) | dict.fromkeys(
    ["no", "n", "false", "0", "0.0"], False
)
SHEET_SCHEMA = pa.schema(dict.fromkeys(SHEET_COLUMNS, pa.string()))

Verdicts = dict[str, bool | None]  # by fact code; None for a fact that was skipped
# Who selected a judged fact: `ask` or the queue, or a user. Schema version 0 did not record it.
Origin = Literal["drawn", "picked", "unknown"]
Origins = dict[str, Origin]  # by fact code
Rows = TypeVar("Rows", pa.Table, pa.RecordBatch)


class Sheet(NamedTuple):
    path: Path
    verdicts: Verdicts
    codes: set[str]  # of the rows that identify their fact by code, not by ids
    is_generated: bool  # it still has the column `sentences` that factloom wrote

    def get_origin(self, code: str, draws: Set[str] | None) -> Origin:
        """Return the origin of the verdict on `code`.

        `draws` contains the codes that were drawn from a run. It is None without a run, where only
        a generated sheet can have been the source of a code.
        """
        is_drawn = self.is_generated or draws is None or code in draws
        return "drawn" if is_drawn and code in self.codes else "picked"


def compute_fact_code(head: str, relation: str, tail: str) -> str:
    """Return the code that identifies a fact. Unlike an id such as 007, spreadsheets keep it."""
    fact = f"{canonicalize_id(head)}\t{relation}\t{canonicalize_id(tail)}"
    return "f" + blake2b(fact.encode(), digest_size=8).hexdigest()


def compute_codes(facts: pa.Table | pa.RecordBatch) -> list[str]:
    return list(map(compute_fact_code, *(facts[role].to_pylist() for role in TRIPLE)))


def drop_facts(facts: Rows, codes: Set[str]) -> Rows:
    """Return `facts` without the rows whose code is in `codes`."""
    if not codes:
        return facts
    return facts.filter(pa.array([code not in codes for code in compute_codes(facts)], pa.bool_()))


def build_sheet(facts: Iterable[tuple[str, Sequence[str], Iterable[str]]]) -> pa.Table:
    """Build a sheet from `facts`, each a code, the triple's three names and its sentences."""
    rows = [(code, "", *names, "\n".join(sentences)) for code, names, sentences in facts]
    return pa.Table.from_pylist(
        [dict(zip(SHEET_SCHEMA.names, row, strict=True)) for row in rows], SHEET_SCHEMA
    )


def write_sheet(sheet: pa.Table, path: Path) -> None:
    write_results(sheet, path, "utf-8-sig")  # Excel detects UTF-8 by the byte-order mark


def read_verdicts(sheets: Sequence[Path]) -> Verdicts:
    """Return the merged verdicts of `sheets`, which must not contradict each other."""
    verdicts: Verdicts = {}
    for path in sheets:
        read_sheet(path, verdicts)
    return verdicts


def read_sheet(path: Path, merged: Verdicts) -> Sheet:
    """Read one sheet, and add its verdicts to `merged`, which they must not contradict."""
    verdicts: Verdicts = {}
    codes, is_generated = set[str](), False
    for block in read_table(path, SHEET_LAYOUT):
        columns = [block.get_names(name).to_pylist() for name in SHEET_COLUMNS[:-1]]
        codes.update(filter(None, columns[0]))
        is_generated |= any(block.get_cells("sentences"))
        for row, (code, answer, *triple) in enumerate(zip(*columns, strict=True)):
            if not (code or answer):
                continue
            if not (code or all(triple)):
                raise block.build_error(
                    row, "no fact. Give its code, or its head, relation and tail."
                )
            fact = code or compute_fact_code(*triple)
            if answer is None:
                verdicts.setdefault(fact, None)
                merged.setdefault(fact, None)
            elif (accepted := ANSWERS.get(answer.lower())) is None:
                problem = f"the verdict is {answer!r}. Write yes or no, or leave it empty."
                raise block.build_error(row, problem)
            elif merged.get(fact) not in (None, accepted):
                problem = f"{code or ' '.join(triple)} is judged both yes and no. Keep one verdict."
                raise block.build_error(row, problem)
            else:
                verdicts[fact] = merged[fact] = accepted
    return Sheet(path, verdicts, codes, is_generated)
