"""SQLite storage for a run's verdicts. Each write is durable before its call returns."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from factloom.errors import InputError
from factloom.io.verdict_sheets import TRIPLE, Origin, Origins, Sheet, Verdicts, compute_fact_code
from factloom.utils.progress import log

# The schema of version 0, which a new file starts from too.
INITIAL_TABLES = (
    """CREATE TABLE IF NOT EXISTS facts (
        fact TEXT PRIMARY KEY, head TEXT, relation TEXT, tail TEXT,
        record TEXT  -- as JSON, with the evidence that was judged
    )""",
    """CREATE TABLE IF NOT EXISTS verdicts (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        fact TEXT NOT NULL REFERENCES facts,
        accepted INTEGER,  -- null if skipped
        time TEXT DEFAULT CURRENT_TIMESTAMP
    )""",
)
# Item n upgrades a file from `PRAGMA user_version` n. Append items; never edit one.
MIGRATIONS = (
    (
        *INITIAL_TABLES,
        "ALTER TABLE verdicts ADD COLUMN origin TEXT NOT NULL DEFAULT 'unknown'",
        "ALTER TABLE verdicts ADD COLUMN reviewer TEXT",
        "CREATE INDEX verdicts_by_fact ON verdicts (fact)",
        "CREATE TABLE draws (fact TEXT PRIMARY KEY)",
    ),
)
SCHEMA_VERSION = len(MIGRATIONS)

Record = Mapping[str, Any]  # a fact, as in facts.jsonl


class VerdictEntry(NamedTuple):
    """A row of the table `verdicts`."""

    id: int
    fact: str
    accepted: bool | None
    origin: Origin
    reviewer: str | None  # an HTTP client's id, or a sheet's URI; empty if anonymous


@dataclass(frozen=True)
class History:
    entries: list[VerdictEntry]  # oldest first

    @cached_property
    def current(self) -> dict[str, VerdictEntry]:
        """The latest yes or no by fact code, or the latest skip for a fact that has neither."""
        return {
            entry.fact: entry
            for entry in sorted(self.entries, key=lambda entry: entry.accepted is not None)
        }

    @cached_property
    def verdicts(self) -> Verdicts:
        return {code: entry.accepted for code, entry in self.current.items()}

    @cached_property
    def origins(self) -> Origins:
        """The origins by fact code. A drawn fact stays drawn when its verdict is corrected."""
        drawn = {
            entry.fact
            for entry in self.entries
            if entry.origin == "drawn" and entry.accepted is not None
        }
        return {
            code: "drawn" if code in drawn else entry.origin for code, entry in self.current.items()
        }

    @cached_property
    def disputed(self) -> set[str]:
        """The codes on which reviewers disagree. Each anonymous verdict counts as a reviewer."""
        latest = {
            (entry.fact, entry.reviewer or entry.id): entry
            for entry in self.entries
            if entry.accepted is not None
        }
        return {
            entry.fact for entry in latest.values() if entry.accepted != self.verdicts[entry.fact]
        }


@dataclass(frozen=True)
class VerdictStore:
    """A log of verdicts. A fact's latest yes or no applies; deleting it restores the previous."""

    path: Path

    def add_verdict(
        self, fact: Record, accepted: bool | None, reviewer: str | None = None, picked: bool = False
    ) -> int:
        """Store a verdict on `fact`, and return its id for `delete_verdict`.

        The origin is `drawn` if the fact is among the draws and `picked` is false. A `reviewer` who
        repeats a verdict gets its existing id.
        """
        code = compute_fact_code(*(fact[role] for role in TRIPLE))
        with self._open_transaction(write=True) as database:
            history = _select_history(database, code)
            previous = [
                entry
                for entry in history.entries
                if reviewer is not None and entry.reviewer == reviewer
            ]
            if (
                previous
                and previous[-1].accepted == accepted
                and accepted in (None, history.verdicts[code])
            ):
                return previous[-1].id
            drawn = database.execute("SELECT 1 FROM draws WHERE fact = ?", (code,)).fetchone()
            origin: Origin = "drawn" if drawn and not picked else "picked"
            return _insert_verdict(database, code, accepted, origin, reviewer, fact)

    def add_draws(self, codes: Iterable[str]) -> None:
        """Record that `ask` or the queue selected these facts."""
        if not self._is_writable():
            return
        with self._open_transaction(write=True) as database:
            database.executemany("INSERT OR IGNORE INTO draws VALUES (?)", zip(codes))

    def add_sheets(self, sheets: Sequence[Sheet], records: Mapping[str, Record]) -> History:
        """Store every yes or no of `sheets`, or none if one contradicts a stored verdict.

        A row that changed since the same path was stored replaces its verdict. `records` maps codes
        to facts.
        """
        if not (is_writable := self._is_writable()):
            log.warning("%s is read-only, so the sheets apply to this command only", self.path)
        by_reviewer = {sheet.path.resolve().as_uri(): sheet for sheet in sheets}
        with self._open_transaction(write=is_writable, in_memory=not is_writable) as database:
            entries = _select_history(database).entries
            stored = {(entry.reviewer, entry.fact): entry for entry in entries}
            changes = []
            for reviewer, sheet in by_reviewer.items():
                for code, accepted in sheet.verdicts.items():
                    entry = stored.get((reviewer, code))
                    if entry and entry.accepted != accepted:
                        database.execute("DELETE FROM verdicts WHERE id = ?", (entry.id,))
                    if accepted is not None and not (entry and entry.accepted == accepted):
                        changes.append((sheet, reviewer, code, accepted))
            verdicts = _select_history(database).verdicts
            draws = {code for (code,) in database.execute("SELECT fact FROM draws")}
            for sheet, reviewer, code, accepted in changes:
                if verdicts.get(code) not in (None, accepted):
                    problem = (
                        f"{code} is judged both yes and no, here and in {self.path}. "
                        "Correct this row, or undo the stored verdict with `factloom serve`."
                    )
                    raise InputError(sheet.path, problem)
                origin = sheet.get_origin(code, draws)
                _insert_verdict(database, code, accepted, origin, reviewer, records.get(code))
            return _select_history(database)

    def delete_verdict(self, verdict_id: int) -> bool:
        """Delete the verdict with `verdict_id`, and return whether it existed."""
        with self._open_transaction(write=True) as database:
            return database.execute("DELETE FROM verdicts WHERE id = ?", (verdict_id,)).rowcount > 0

    def read_history(self, code: str | None = None) -> History:
        """Return the history of the fact with `code`, or of all facts if it is None."""
        with self._open_transaction(write=False) as database:
            return _select_history(database, code)

    def read_verdicts(self) -> Verdicts:
        return self.read_history().verdicts

    def read_rejected(self) -> set[str]:
        return {code for code, accepted in self.read_verdicts().items() if accepted is False}

    def read_judged_facts(self) -> list[dict[str, Any]]:
        """Return the facts that have a yes or no, as recorded when they were judged."""
        judged = "SELECT fact FROM verdicts WHERE accepted NOT NULL"
        with self._open_transaction(write=False) as database:
            rows = database.execute(f"SELECT record FROM facts WHERE fact IN ({judged})")
            return [orjson.loads(record) for (record,) in rows]

    def _is_writable(self) -> bool:
        return all(
            os.access(path, os.W_OK) for path in (self.path.parent, self.path) if path.exists()
        )

    @contextmanager
    def _open_transaction(
        self, write: bool, in_memory: bool = False
    ) -> Iterator[sqlite3.Connection]:
        """Open one transaction on the current schema version.

        Without `write`, the file is neither created nor changed: an older schema is migrated in an
        in-memory copy. `in_memory` forces such a copy.
        """
        try:
            with ExitStack() as stack:
                target = self.path if write or self.path.exists() else ":memory:"
                database = stack.enter_context(closing(sqlite3.connect(target, timeout=30)))
                if in_memory or (not write and self._read_version(database) < SCHEMA_VERSION):
                    copy = stack.enter_context(closing(sqlite3.connect(":memory:")))
                    database.backup(copy)
                    database = copy
                database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                for version in range(self._read_version(database), SCHEMA_VERSION):
                    for statement in MIGRATIONS[version]:
                        database.execute(statement)
                    database.execute(f"PRAGMA user_version = {version + 1}")
                yield database
                if write:
                    database.commit()
        except sqlite3.DatabaseError as error:
            problem = f"{error}. Check that the directory is writable, or restore the file."
            raise InputError(self.path, problem) from None

    def _read_version(self, database: sqlite3.Connection) -> int:
        [version] = database.execute("PRAGMA user_version").fetchone()
        if version > SCHEMA_VERSION:
            problem = f"has schema version {version}, above {SCHEMA_VERSION}. Upgrade factloom."
            raise InputError(self.path, problem)
        return int(version)


def _select_history(database: sqlite3.Connection, code: str | None = None) -> History:
    where, parameters = ("", ()) if code is None else ("WHERE fact = ?", (code,))
    query = f"SELECT id, fact, accepted, origin, reviewer FROM verdicts {where} ORDER BY id"
    return History(
        [
            VerdictEntry(
                verdict_id, fact, None if accepted is None else bool(accepted), origin, reviewer
            )
            for verdict_id, fact, accepted, origin, reviewer in database.execute(query, parameters)
        ]
    )


def _insert_verdict(
    database: sqlite3.Connection,
    code: str,
    accepted: bool | None,
    origin: Origin,
    reviewer: str | None,
    record: Record | None,
) -> int:
    """Insert a verdict and return its id. `record` is None for a fact that the run lacks."""
    if record:
        row = code, *(record[role] for role in TRIPLE), orjson.dumps(record).decode()
        database.execute("REPLACE INTO facts VALUES (?, ?, ?, ?, ?)", row)
    insert = "INSERT INTO verdicts (fact, accepted, origin, reviewer) VALUES (?, ?, ?, ?)"
    return database.execute(insert, (code, accepted, origin, reviewer)).lastrowid or 0
