"""Reading and writing of bag files in any layout, and of dataset directories."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import orjson

from factloom.data.bags import NA, Bags
from factloom.errors import InputError
from factloom.io.blocks import BLOCK_ROWS
from factloom.io.datasets.annotated import ANNOTATED_READERS, build_annotated_instances
from factloom.io.datasets.instances import NA_NAMES, OTHER_NAMES, Instance, build_bags
from factloom.io.datasets.named_pairs import read_lin, read_nyt_h
from factloom.io.datasets.opennre import read_opennre, to_opennre_records
from factloom.io.detection import detect_layout
from factloom.io.files import get_base_name, get_extension, open_atomic, read_json
from factloom.io.kg.openke import read_numbering
from factloom.io.normalization import normalize_name
from factloom.io.tables import JSON_LINES_EXTENSIONS
from factloom.utils.progress import log

# A word of the file name gives the split: `nyt10_train.txt`, `CDR_DevelopmentSet.PubTator.txt`.
SPLIT_KEYWORDS = {
    "train": {"train", "training", "trainingset"},
    "valid": {"valid", "val", "dev", "validation", "development", "developmentset"},
    "test": {"test", "testset"},
}
NYT_H_TRAINING_FILES = ["na_train", "train_nonna"]
EXTENSIONS = {".txt", ".tsv", ".pubtator", *JSON_LINES_EXTENSIONS}


@dataclass(frozen=True)
class Dataset:
    train: Bags
    valid: Bags | None = None
    test: Bags | None = None

    def get_splits(self) -> dict[str, Bags]:
        return {name: bags for name in SPLIT_KEYWORDS if (bags := getattr(self, name)) is not None}


def read_instances(path: Path, labeled: bool = True) -> Iterator[Instance]:
    """Yield the instances of a file. Unless `labeled`, relations are neither required nor kept."""
    layout = detect_layout(path)
    if layout in ANNOTATED_READERS:
        instances = build_annotated_instances(path, ANNOTATED_READERS[layout](path))
    elif layout == "nyt-h":
        instances = read_nyt_h(path, labeled)
    elif layout == "lin":
        instances = read_lin(path)
    elif (
        layout is None and get_extension(path) not in JSON_LINES_EXTENSIONS and path.stat().st_size
    ):
        problem = (
            "not bags in a known layout. Write OpenNRE's JSON lines, with 'text', 'h' and 't'."
        )
        raise InputError(path, problem)
    else:
        return read_opennre(path, labeled)
    return instances if labeled else (instance._replace(labels=()) for instance in instances)


def read_bags(path: Path, labeled: bool = True) -> Bags:
    return build_bags(read_instances(path, labeled))


def parse_split_name(file: Path) -> tuple[str, int] | None:
    """Return the split that the last keyword in the name of `file` denotes, and the match's rank.

    The rank is 0 if the keyword is the whole name, 1 if it ends the name, and 2 otherwise.
    """
    words = re.split("[_-]", get_base_name(file).removesuffix("2id"))
    for index, word in enumerate(reversed(words)):
        for name, keywords in SPLIT_KEYWORDS.items():
            if word in keywords:
                return name, 0 if len(words) == 1 else 2 if index else 1
    return None


def find_split_files(directory: Path) -> dict[str, list[Path]]:
    """Return the files of `train` and, if `directory` has them, `valid`, `test` and `relations`."""
    if not directory.is_dir():
        raise InputError(directory, "not a directory. Give one that contains train.jsonl.")
    # By role, then by (has an unknown layout, rank of the name). The lowest key is selected.
    candidates: dict[str, dict[tuple[bool, int], list[Path]]] = {}
    for file in sorted(directory.iterdir()):
        if get_extension(file) not in EXTENSIONS or not file.is_file():
            continue
        if get_base_name(file).split("_")[-1] in ("rel2id", "relation2id"):
            candidates.setdefault("relations", {}).setdefault((False, 0), []).append(file)
        elif match := parse_split_name(file):
            (role, rank), is_unknown = match, detect_layout(file) is None
            rank = 1 if get_base_name(file) in NYT_H_TRAINING_FILES else rank
            if rank < 2 or not is_unknown:  # `dev_notes.txt` is not a split
                candidates.setdefault(role, {}).setdefault((is_unknown, rank), []).append(file)
    files_by_role = {role: ranked[min(ranked)] for role, ranked in candidates.items()}
    for role, files in files_by_role.items():
        if len(files) > 1 and sorted(map(get_base_name, files)) != NYT_H_TRAINING_FILES:
            problem = f"both {files[0].name} and {files[1].name} could be {role}. Keep one."
            raise InputError(directory, problem)
    if "train" not in files_by_role:
        raise InputError(directory, "no training file. Add train.jsonl, in OpenNRE's layout.")
    return files_by_role


def read_dataset(directory: Path) -> Dataset:
    """Read the splits of `directory`.

    A relation list may add relations to those of `train`. It never turns one into NA.
    """
    files = find_split_files(directory)
    relation_lists = {file: _read_relation_names(file) for file in files.get("relations", [])}
    has_na = any(name.lower() in NA_NAMES for names in relation_lists.values() for name in names)
    splits = {}
    for name in filter(files.__contains__, SPLIT_KEYWORDS):
        splits[name] = build_bags(chain(*map(read_instances, files[name])), has_na=has_na)
        has_na |= any(relation.lower() in OTHER_NAMES for relation in splits["train"].relations)
    relations = set(splits["train"].relations)
    na_names = NA_NAMES if has_na else NA_NAMES | OTHER_NAMES
    for file, names in relation_lists.items():
        listed = {name for name in names if name.lower() not in na_names}
        if unlisted := sorted(relations - listed):
            log.warning(
                "%s lacks these relations, which are learned too: %s",
                file.name,
                ", ".join(unlisted),
            )
        relations |= listed
    splits["train"] = splits["train"].reindex_labels(tuple(sorted(relations)))
    return Dataset(**splits)


def _read_relation_names(path: Path) -> list[str]:
    if get_extension(path) not in JSON_LINES_EXTENSIONS:
        return list(read_numbering(path).values())
    if not isinstance(mapping := read_json(path), dict):
        raise InputError(
            path, 'not a JSON object. Write it as {"NA": 0, "born_in": 1}, or delete it.'
        )
    return list(map(normalize_name, mapping))


def write_dataset(dataset: Dataset, directory: Path) -> None:
    """Write the splits of `dataset` and `rel2id.json` to `directory`, in OpenNRE's layout."""
    for name, bags in dataset.get_splits().items():
        write_split([bags], name, directory)
    relation_indices = {
        relation: index for index, relation in enumerate((NA, *dataset.train.relations))
    }
    (directory / "rel2id.json").write_bytes(
        orjson.dumps(relation_indices, option=orjson.OPT_INDENT_2)
    )


def write_split(parts: Iterable[Bags], name: str, directory: Path) -> None:
    with open_atomic(directory / f"{name}.jsonl.gz") as file:
        for bags in parts:
            lines = (
                orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE)
                for record in to_opennre_records(bags)
            )
            while block := b"".join(islice(lines, BLOCK_ROWS)):  # gzip is slow line by line
                file.write(block)
