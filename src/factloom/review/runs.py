"""Loading of the candidate facts of a run directory."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from factloom.execution.output_directory import recover_directory
from factloom.io.files import read_json
from factloom.io.results import CANDIDATES_FILE, FACTS_FILE, METRICS_FILE, VERDICTS_FILE
from factloom.io.verdict_store import VerdictStore
from factloom.review.state import CandidatePool
from factloom.utils.arrays import Array

# The key in a run's metrics that lists the codes of the verdicts used as training labels.
LEARNED_VERDICTS_KEY = "learned_verdicts"


def read_candidate_pool(
    run_directories: Sequence[Path],
    facts: pa.Table,
    auxiliary_facts: pa.Table | None = None,
    subset_mask: Array | None = None,
) -> CandidatePool:
    """Return a `CandidatePool` that also has every fact that was judged in `run_directories`."""
    judged_facts = []
    learned_codes = set()
    for directory in run_directories:
        judged_facts += VerdictStore(directory / VERDICTS_FILE).read_judged_facts()
        if (directory / METRICS_FILE).exists():
            learned_codes.update(read_json(directory / METRICS_FILE).get(LEARNED_VERDICTS_KEY, ()))
    return CandidatePool(facts, auxiliary_facts, learned_codes, judged_facts, subset_mask)


def get_candidates_path(directory: Path) -> Path:
    """Return the file with the model's uncalibrated facts in the run `directory`.

    A run that predates `CANDIDATES_FILE` has only `FACTS_FILE`.
    """
    has_facts = (recover_directory(directory) / FACTS_FILE).exists()
    is_legacy_run = has_facts and not (directory / CANDIDATES_FILE).exists()
    return directory / (FACTS_FILE if is_legacy_run else CANDIDATES_FILE)
