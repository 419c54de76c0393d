"""Instances (one sentence and two mentions), the common output of all dataset readers."""

import re
from array import array
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from factloom.data.bags import Bags
from factloom.io.normalization import normalize_name
from factloom.utils.arrays import Array
from factloom.utils.freebase import canonicalize_id

NA_NAMES = {"na", "n/a", "no_relation"}
OTHER_NAMES = {"other", "others"}  # as in OpenNRE, NA in data that has none of `NA_NAMES`

Argument = tuple[str, str, int, int]  # id, name, and half-open character offsets


class Instance(NamedTuple):
    text: str
    head: Argument
    tail: Argument
    labels: Sequence[str]  # as the file names them, NA too
    document: str | None = None
    bag: str | None = None  # NYT-H's bag id
    verdict: bool | None = None  # NYT-H's manual annotation of the label


def matches_name(span_text: str, name: str) -> bool:
    """Compare by letters and digits only, since datasets differ in case, spaces and punctuation."""
    return span_text == name or _fold_name(span_text) == _fold_name(name)


def _fold_name(name: str) -> str:
    return re.sub(r"[\W_]", "", normalize_name(name).casefold())


def build_bags(
    instances: Iterable[Instance], group_keys: Array | None = None, has_na: bool = False
) -> Bags:
    """Group `instances` into one bag per ordered pair, or per value of `group_keys` [instances].

    `has_na` states that the dataset uses one of `NA_NAMES`, even if these instances do not.
    """
    texts: dict[str, int] = {}
    documents: list[str | None] = []
    entities: dict[str, int] = {}
    ids: list[str] = []
    names: list[str] = []
    relations: dict[str, int] = {}
    row_values, facts = array("i"), array("i")
    for index, (text, head, tail, labels, document, _, _) in enumerate(instances):
        for label in labels:
            if label.lower() not in NA_NAMES:
                facts.extend((index, relations.setdefault(label, len(relations))))
            else:
                has_na = True
        for entity, name, _, _ in (head, tail):
            row_values.append(entities.setdefault(canonicalize_id(entity), len(entities)))
            if len(entities) > len(ids):
                ids.append(entity)
                names.append(name)
        row_values.extend((texts.setdefault(text, len(texts)), *head[2:], *tail[2:]))
        if len(texts) > len(documents):
            documents.append(document)

    def build_table(**columns: Iterable[str | None]) -> pa.Table:
        return pa.table(
            {name: pa.array(cells, pa.large_string()) for name, cells in columns.items()}
        )

    columns, fact_array = np.array(row_values).reshape(-1, 7), np.array(facts).reshape(-1, 2)
    sentences = build_table(text=texts, document=documents)
    entity_table = build_table(id=ids, name=names)
    bags, bag_indices = Bags.from_rows(
        sentences, entity_table, columns[:, :2], columns[:, 2:], group_keys
    )
    bags = bags.set_labels(bag_indices[fact_array[:, 0]], fact_array[:, 1], tuple(relations))
    kept_relations = (name for name in relations if has_na or name.lower() not in OTHER_NAMES)
    return bags.reindex_labels(tuple(sorted(kept_relations)))
