"""The candidate facts under review, and their probabilities, order and precision after verdicts."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from factloom.errors import FactloomError
from factloom.io.fact_schema import FACT_SCHEMA, MODEL_PROBABILITY, fill_missing_columns
from factloom.io.results import PREDICTION_SCHEMA
from factloom.io.verdict_sheets import Origins, Verdicts, compute_codes
from factloom.review.calibration import Calibration, Precision
from factloom.utils.arrays import Array

MIN_VERDICTS = 30  # on drawn facts, for a precision estimate
MAX_VERDICTS = 10_000  # in one regression, whose time is cubic in the number of verdicts
# With fewer verdicts than this, each has a proportionally lower weight in the ranking. That bounds
# the influence of one verdict, which is greatest while the posterior is still the wide prior.
FULL_WEIGHT_COUNT = 100


class CandidatePool:
    """The distinct facts that verdicts can refer to, with one row for each fact code.

    The rows are `facts`, then `auxiliary_facts` from the same model, then `previous_facts` from
    an earlier model. The last two are present only so that their verdicts apply. Only `facts` are
    eligible for output, restricted to `subset_mask` if there is one. `learned_codes` identifies
    the verdicts that the model was trained on.
    """

    def __init__(
        self,
        facts: pa.Table,
        auxiliary_facts: pa.Table | None = None,
        learned_codes: Set[str] = frozenset(),
        previous_facts: Sequence[Mapping[str, Any]] = (),
        subset_mask: Array | None = None,
    ):
        if auxiliary_facts is None:
            auxiliary_facts = PREDICTION_SCHEMA.empty_table()
        self.row_by_code: dict[str, int] = {}
        self.facts = self._register_facts(facts)
        self.auxiliary_facts = self._register_facts(auxiliary_facts)
        previous_table = self._register_facts(pa.Table.from_pylist(previous_facts, FACT_SCHEMA))
        self._tables = (self.facts, self.auxiliary_facts, previous_table)
        self.codes = list(self.row_by_code)

        self.is_eligible = np.arange(len(self.codes)) < len(self.facts)
        if subset_mask is not None:
            subset_rows = self._get_rows(compute_codes(facts.filter(subset_mask)))
            self.is_eligible &= np.isin(np.arange(len(self.codes)), subset_rows)
        # A refit's output lacks the rejected facts, so a regression on it would be biased.
        self.is_refitted = MODEL_PROBABILITY in facts.column_names
        # Verdicts on these cannot evaluate the model: it trained on them, or never predicted them.
        previous_codes = self.codes[len(self.codes) - len(previous_table) :]
        self.non_evaluable_codes = {*learned_codes, *previous_codes}

        predictions = pa.concat_tables(
            table.select(PREDICTION_SCHEMA.names).cast(PREDICTION_SCHEMA) for table in self._tables
        )
        self.input_probability = predictions["probability"].to_numpy()
        self._prior = Calibration.from_facts(predictions, np.empty(0, int), np.empty(0))

    @cached_property
    def table(self) -> pa.Table:
        """All rows of the pool, with all columns of `FACT_SCHEMA`."""
        return pa.concat_tables(map(fill_missing_columns, self._tables))

    def apply_verdicts(self, verdicts: Verdicts, origins: Origins) -> "ReviewState":
        """Return the state after `verdicts`. Those on facts outside the pool are ignored."""
        verdicts = {code: label for code, label in verdicts.items() if code in self.row_by_code}
        judged_codes = [code for code, label in verdicts.items() if label is not None]
        judged_codes.sort(key=self.row_by_code.__getitem__)
        rows = self._get_rows(judged_codes)
        labels = np.array([verdicts[code] for code in judged_codes], float)
        judged_origins = np.array([origins[code] for code in judged_codes], str)

        is_fitted = np.random.default_rng(0).permutation(len(rows)) < MAX_VERDICTS
        is_fitted &= not self.is_refitted
        is_picked = judged_origins[is_fitted] == "picked"
        group_sizes = np.where(is_picked, is_picked.sum(), (~is_picked).sum())
        ranking_calibration = replace(
            self._build_calibration(rows, labels, is_fitted),
            likelihood_weights=np.minimum(1, group_sizes / FULL_WEIGHT_COUNT),
            is_picked=is_picked,
        ).limit_influence()

        is_evaluable = np.array([c not in self.non_evaluable_codes for c in judged_codes], bool)
        is_unbiased = is_fitted & (judged_origins == "drawn") & is_evaluable
        precision_calibration = self._build_calibration(rows, labels, is_unbiased)
        reviewed_rows = self._get_rows(list(verdicts))
        return ReviewState(
            self, verdicts, reviewed_rows, ranking_calibration, precision_calibration
        )

    def _build_calibration(self, rows: Array, labels: Array, is_fitted: Array) -> Calibration:
        """Regress on the verdicts in the mask `is_fitted`. The others fix only their facts."""
        prior_logits = self._prior.prior_logits.copy()
        prior_logits[rows[~is_fitted]] = np.where(labels[~is_fitted], np.inf, -np.inf)
        return Calibration(prior_logits, self._prior.features, rows[is_fitted], labels[is_fitted])

    def _get_rows(self, codes: Sequence[str]) -> Array:
        return np.array([self.row_by_code[code] for code in codes], int)

    def _register_facts(self, facts: pa.Table) -> pa.Table:
        """Assign a row to each new code in `facts`, and return the first fact with each of them."""
        new_indices = []
        for index, code in enumerate(compute_codes(facts)):
            if code not in self.row_by_code:
                self.row_by_code[code] = len(self.row_by_code)
                new_indices.append(index)
        return facts if len(new_indices) == len(facts) else facts.take(np.array(new_indices, int))


@dataclass(frozen=True)
class ReviewState:
    """A `CandidatePool` after a set of verdicts."""

    pool: CandidatePool
    verdicts: Verdicts  # only those on the pool's facts
    reviewed_rows: Array  # [verdicts]: the row of each verdict's fact
    ranking_calibration: Calibration  # fitted to all verdicts, each with a bounded influence
    precision_calibration: Calibration  # fitted to the evaluable verdicts on drawn facts

    @cached_property
    def probability(self) -> Array:
        if not self.pool.is_refitted:
            return self.ranking_calibration.probability
        probability = self.pool.input_probability.copy()
        probability[self.get_judged_rows(True)] = 1
        probability[self.get_judged_rows(False)] = 0
        return probability

    @cached_property
    def order(self) -> Array:
        """All rows, by descending probability."""
        return np.argsort(-self.probability, kind="stable")

    @property
    def judged_count(self) -> int:
        """The number of accepted and rejected facts."""
        return sum(label is not None for label in self.verdicts.values())

    @property
    def missing_verdict_count(self) -> int:
        """The number of further verdicts on drawn facts that a precision estimate requires."""
        return max(0, MIN_VERDICTS - len(self.precision_calibration.judged_rows))

    def get_judged_rows(self, label: bool | None) -> Array:
        """Return the accepted (`label` is True), rejected (False) or skipped (None) rows."""
        mask = np.array([verdict is label for verdict in self.verdicts.values()], bool)
        return self.reviewed_rows[mask]

    def select_rows(self, threshold: float, precision: float | None = None) -> Array:
        """Return the eligible rows that were not rejected, by descending probability.

        The list is truncated at the estimated `precision` or, if that is None, at `threshold`.
        """
        rows = self.order[self.pool.is_eligible[self.order]]
        rows = rows[self.probability[rows] > 0]
        if precision is None:
            return rows[self.probability[rows] >= threshold]
        if self.pool.is_refitted:
            raise FactloomError(
                f"precision is {precision}, but it cannot be estimated from facts that are already "
                "refitted. Pass the run directory, or the output of `extract` or `predict`."
            )
        if self.missing_verdict_count:
            verdict_count = len(self.precision_calibration.judged_rows)
            raise FactloomError(
                f"precision is {precision}, but an estimate requires {MIN_VERDICTS} verdicts on "
                f"drawn facts, and there are {verdict_count}. Judge more facts from `ask`, or in "
                "the queue of `factloom serve`. Facts that you picked do not count."
            )
        return self.precision_calibration.truncate_at_precision(rows, precision)

    def estimate_precision(self, rows: Array) -> Precision | None:
        """Return the precision of `rows`, or None if it is empty or there are too few verdicts."""
        if not len(rows) or self.missing_verdict_count:
            return None
        return self.precision_calibration.estimate_precision(rows)

    def find_unreviewed_rows(self) -> Array:
        """Return a mask of the eligible rows that are neither judged nor skipped."""
        mask = self.pool.is_eligible.copy()
        mask[self.reviewed_rows] = False
        return mask

    def sample_queries(self, count: int, seed: int) -> Array:
        """Sample up to `count` unreviewed rows whose verdicts would be the most informative."""
        calibration = replace(self.ranking_calibration, seed=seed)
        return calibration.sample_queries(count, self.find_unreviewed_rows())

    def build_refitted_table(self, facts: pa.Table, rows: Array) -> pa.Table:
        """Return `rows` of `facts`, a table in the pool's order, with calibrated probabilities.

        If any verdict applies, the column `model_probability` keeps the uncalibrated values and
        marks the table as refitted.
        """
        index = facts.column_names.index("probability")
        table = facts.take(rows).set_column(index, "probability", pa.array(self.probability[rows]))
        if MODEL_PROBABILITY in table.column_names:
            return table
        uncalibrated = self.pool.input_probability.copy()
        if self.pool.is_refitted:
            uncalibrated[: len(self.pool.facts)] = self.pool.facts[MODEL_PROBABILITY].to_numpy()
        elif not self.judged_count:
            return table
        return table.append_column(MODEL_PROBABILITY, pa.array(uncalibrated[rows]))
