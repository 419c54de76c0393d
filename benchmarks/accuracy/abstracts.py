"""Accuracy on ChemDisGene's abstracts, whose mentions are given. Facts are compared by id."""

import json
import tempfile
from pathlib import Path

import factloom
from benchmarks.accuracy.fact_metrics import Prediction, compute_fact_metrics
from benchmarks.measurement import print_table
from factloom.config.schema import CANDIDATE_THRESHOLD
from factloom.io.files import read_lines


def measure_abstracts(data: Path, /, *, out: Path, model: str = "default", seed: int = 0) -> None:
    """Train with `run`, and score the facts from the human-labeled abstracts.

    Parameters
    ----------
    data
        The directory with chemdisgene/.
    out
        Receives the run.
    """
    data /= "chemdisgene"
    inputs, targets = (data / "corpus.jsonl.gz", data / "kg"), data / "targets.txt"
    run = factloom.run(*inputs, out, relations=targets, model=model, seed=seed)
    relations = targets.read_text().split()
    abstracts = list(map(json.loads, read_lines(data / "human-dev.jsonl.gz")))
    labeled_facts = (tuple(fact) for abstract in abstracts for fact in abstract.pop("facts"))
    gold = {fact for fact in labeled_facts if fact[1] in relations}
    with tempfile.TemporaryDirectory() as directory:
        corpus = Path(directory, "abstracts.jsonl")
        corpus.write_text("\n".join(map(json.dumps, abstracts)))
        facts = factloom.extract(run.model, corpus, threshold=CANDIDATE_THRESHOLD).to_pylist()
    predictions = [
        Prediction(fact["probability"], gold & {(fact["head"], fact["relation"], fact["tail"])})
        for fact in facts
    ]
    print_table([compute_fact_metrics(predictions, len(gold))])
