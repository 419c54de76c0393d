"""Held-out and human-labeled accuracy of the models, through `factloom compare`."""

import logging
import tempfile
from dataclasses import replace
from pathlib import Path

import factloom
from benchmarks.measurement import print_table
from factloom.config.presets import MODELS
from factloom.io.datasets.splits import read_dataset, write_dataset
from factloom.utils.hashing import hash_to_uniform

SAMPLE_SALT = "fifth"


def compare_systems(
    data: Path,
    /,
    *,
    out: Path,
    models: str = ",".join(MODELS),
    seeds: int = 1,
    fraction: float = 1,
) -> None:
    """Train models on wiki-bags, and evaluate them on its test set and on human-dev.

    Parameters
    ----------
    data
        The directory with wiki/, wiki-bags/ and redocred/.
    out
        The output directory. Runs that finished in it are reused.
    models
        Comma-separated. A model may carry overrides: keatt:network.score=concat.
    seeds
        The number of seeds for each model.
    fraction
        The fraction of the training and validation pairs to use.
    """
    logging.basicConfig(format="%(message)s")
    logging.getLogger("factloom").setLevel(logging.INFO)
    with tempfile.TemporaryDirectory() as temporary_directory:
        bags = data / "wiki-bags"
        if fraction < 1:
            bags = _sample_training_pairs(bags, fraction, Path(temporary_directory))
        tables = factloom.compare(
            bags,
            out,
            models=models,
            kg=data / "wiki/kg",
            seeds=seeds,
            protocols="na-noise",
            human=data / "redocred/human-dev.jsonl.gz",
            human_relations=data / "redocred/annotated.txt",
        )
    print_table(tables["table"])


def _sample_training_pairs(bags: Path, fraction: float, directory: Path) -> Path:
    dataset = read_dataset(bags)
    train, valid = (
        split.select_bags(hash_to_uniform(split.pair_hashes, SAMPLE_SALT) < fraction)
        for split in (dataset.train, dataset.valid)
    )
    write_dataset(replace(dataset, train=train, valid=valid), directory)
    return directory
