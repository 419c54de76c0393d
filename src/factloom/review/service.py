"""The operations of the review page on one run: search, the queue, verdicts and their summary."""

from pathlib import Path
from threading import Lock
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from factloom.config.schema import FACT_THRESHOLD
from factloom.io.fact_schema import FACT_SCHEMA
from factloom.io.results import VERDICTS_FILE, read_results
from factloom.io.verdict_sheets import TRIPLE
from factloom.io.verdict_store import History, VerdictStore
from factloom.review.runs import get_candidates_path, read_candidate_pool
from factloom.review.state import ReviewState
from factloom.utils.arrays import Array

MANUAL_PRECISION_CUTOFFS = (10, 20, 50, 100, 200, 500)

Verdict = Literal["accepted", "rejected", "skipped"]
Status = Verdict | Literal["unjudged", "disputed"]
VERDICT_LABELS: dict[Verdict, bool | None] = {"accepted": True, "rejected": False, "skipped": None}
VERDICT_NAMES = {label: verdict for verdict, label in VERDICT_LABELS.items()}

Fact = dict[str, Any]  # a record of facts.jsonl, plus the fields that `_serialize_facts` adds


class ReviewService:
    """The review of the run in `directory`. Threads and processes may share one directory."""

    def __init__(self, directory: Path):
        path = get_candidates_path(directory)  # The output of `train` has no such file.
        facts = read_results(path) if path.exists() else FACT_SCHEMA.empty_table()
        self.pool = read_candidate_pool([directory], facts)
        self.log = VerdictStore(directory / VERDICTS_FILE)

        table = self.pool.table
        self._id_index = _ColumnIndex(table["head"], table["tail"])
        self._name_index = _ColumnIndex(table["head_name"], table["tail_name"])
        self._relation_index = _ColumnIndex(table["relation"])

        # The uncalibrated ranking, without the non-evaluable facts, which would inflate P@N.
        order = np.argsort(-table["probability"].to_numpy()[: len(self.pool.facts)], kind="stable")
        excluded = [self.pool.row_by_code.get(code, -1) for code in self.pool.non_evaluable_codes]
        self._model_order = order[~np.isin(order, excluded)]

        self._lock = Lock()
        self._history = self.log.read_history()
        self._state = self.pool.apply_verdicts(self._history.verdicts, self._history.origins)

    def get_state(self) -> ReviewState:
        """Return the state after all stored verdicts, including those of other processes."""
        return self._refresh_state()[0]

    def get_record(self, code: str) -> dict[str, Any]:
        """Return the fact with this `code` as the model produced it."""
        return self.pool.table.slice(self.pool.row_by_code[code], 1).to_pylist()[0]

    def add_verdict(
        self, code: str, verdict: Verdict, reviewer: str = "", picked: bool = False
    ) -> int:
        """Write a verdict to disk, and return the id that `VerdictStore.delete_verdict` takes."""
        record = self.get_record(code)
        return self.log.add_verdict(record, VERDICT_LABELS[verdict], reviewer, picked)

    def list_verdicts(self, reviewer: str) -> list[dict[str, Any]]:
        """Return the verdicts of `reviewer`, oldest first.

        The field `names` is set only for the last verdict and for the disputed ones.
        """
        history = self.log.read_history()
        entries = [
            entry
            for entry in history.entries
            if entry.reviewer == reviewer and entry.fact in self.pool.row_by_code
        ]

        def get_names(code: str) -> list[str]:
            record = self.get_record(code)
            return [record[f"{field}_name"] for field in TRIPLE]

        return [
            {
                "id": entry.id,
                "fact": entry.fact,
                "verdict": VERDICT_NAMES[entry.accepted],
                "picked": entry.origin == "picked",
                "current_verdict": VERDICT_NAMES[history.verdicts[entry.fact]],
                "disputed": (is_disputed := entry.fact in history.disputed),
                "names": get_names(entry.fact) if is_disputed or entry is entries[-1] else None,
            }
            for entry in entries
        ]

    def get_fact(self, code: str) -> Fact:
        """Return the fact with this `code`, with its verdict and its calibrated probability."""
        state, history = self._refresh_state()
        return self._serialize_facts(state, history, np.array([self.pool.row_by_code[code]]))[0]

    def search_facts(
        self,
        entity: str = "",
        relation: str = "",
        least: float = 0,
        most: float = 1,
        status: Status | None = None,
        offset: int = 0,
        limit: int = 50,
    ) -> dict[str, Any]:
        """Return the `total` of matching facts and one page of `facts`, by descending probability.

        The parameters are those of the HTTP route. `entity` is an id or a substring of a name.
        `least` and `most` are inclusive bounds on the probability.
        """
        state, history = self._refresh_state()
        mask = (state.probability >= least) & (state.probability <= most)
        if entity := entity.strip():
            mask &= self._name_index.match_substring(entity) | self._id_index.match_value(entity)
        if relation:
            mask &= self._relation_index.match_value(relation)
        if status == "unjudged":
            mask &= state.find_unreviewed_rows()
        elif status == "disputed":
            disputed_rows = [self.pool.row_by_code.get(code, -1) for code in history.disputed]
            mask &= np.isin(np.arange(len(mask)), disputed_rows)
        elif status:
            mask &= np.isin(np.arange(len(mask)), state.get_judged_rows(VERDICT_LABELS[status]))
        rows = state.order[mask[state.order]]
        page = self._serialize_facts(state, history, rows[offset : offset + limit])
        return {"total": len(rows), "facts": page}

    def get_queue(self, count: int, top_ranked: bool = False, seed: int = 0) -> list[Fact]:
        """Return up to `count` facts to judge, and record them as drawn.

        They are a sample of the most informative facts or, if `top_ranked`, the model's
        highest-ranked unjudged facts, for manual P@N.
        """
        state, history = self._refresh_state()
        if top_ranked:
            is_unjudged = state.find_unreviewed_rows()
            is_unjudged[state.get_judged_rows(None)] = True  # P@N needs the skipped facts too.
            rows = self._model_order[is_unjudged[self._model_order]][:count]
        else:
            rows = state.sample_queries(count, seed)
        self.log.add_draws(self.pool.codes[row] for row in rows)
        return self._serialize_facts(state, history, rows)

    def get_summary(self, threshold: float = FACT_THRESHOLD) -> dict[str, Any]:
        """Return the verdict counts, the estimated precision at `threshold`, and manual P@N."""
        state = self.get_state()
        selected_rows = state.select_rows(threshold)
        precision = state.estimate_precision(selected_rows)
        # P@N uses the uncalibrated order, since calibration moves the accepted facts to the top.
        top_rows = self._model_order[: MANUAL_PRECISION_CUTOFFS[-1]]
        labels = [state.verdicts.get(self.pool.codes[row]) for row in top_rows]
        judged_prefix = labels[: labels.index(None)] if None in labels else labels
        return {
            "candidates": len(self.pool.facts),
            "threshold": threshold,
            "offered": len(selected_rows),
            **{name: len(state.get_judged_rows(label)) for name, label in VERDICT_LABELS.items()},
            "precision": precision and precision._asdict(),
            "verdicts_needed": state.missing_verdict_count,
            "top_judged": len(judged_prefix),
            "precision_at": {
                cutoff: judged_prefix[:cutoff].count(True) / cutoff
                for cutoff in MANUAL_PRECISION_CUTOFFS
                if cutoff <= len(judged_prefix)
            },
        }

    def list_relations(self) -> list[dict[str, Any]]:
        """Return the `id`, `name` and number of `facts` of each relation, sorted by name."""
        groups = self.pool.table.group_by(["relation", "relation_name"])
        counts = groups.aggregate([([], "count_all")])
        return counts.rename_columns(["id", "name", "facts"]).sort_by("name").to_pylist()

    def _refresh_state(self) -> tuple[ReviewState, History]:
        """Read the stored verdicts, and recompute the state if they have changed."""
        with self._lock:
            if (history := self.log.read_history()) != self._history:
                self._state = self.pool.apply_verdicts(history.verdicts, history.origins)
                self._history = history
            return self._state, self._history

    def _serialize_facts(self, state: ReviewState, history: History, rows: Array) -> list[Fact]:
        facts = []
        for row in rows.tolist():
            code = self.pool.codes[row]
            record, entry = self.get_record(code), history.current.get(code)
            review_fields = {
                "fact": code,
                "verdict": entry and VERDICT_NAMES[entry.accepted],
                "verdict_id": entry and entry.id,
                "disputed": code in history.disputed,
                "probability": float(state.probability[row]),
                "model_probability": record["probability"],
            }
            facts.append(record | review_fields)
        return facts


class _ColumnIndex:
    """Dictionary-encoded string columns, so that a search scans only the distinct values."""

    def __init__(self, *columns: pa.ChunkedArray):
        chunks = [chunk for column in columns for chunk in column.chunks]
        encoded = pa.chunked_array(chunks, columns[0].type).combine_chunks().dictionary_encode()
        self._values = encoded.dictionary
        self._value_indices = encoded.indices.to_numpy().reshape(len(columns), -1)

    def match_value(self, value: str) -> Array:
        """Return a mask of the rows in which any column equals `value`."""
        return self._to_row_mask(pc.equal(self._values, value))

    def match_substring(self, substring: str) -> Array:
        """Return a mask of the rows in which any column contains `substring`, ignoring case."""
        return self._to_row_mask(pc.match_substring(self._values, substring, ignore_case=True))

    def _to_row_mask(self, value_mask: pa.Array) -> Array:
        return value_mask.to_numpy(zero_copy_only=False)[self._value_indices].any(0)
