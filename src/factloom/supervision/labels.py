"""Selection of the relations to learn, and labeling of bags with the graph's facts."""

import difflib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from factloom.data.bags import NA, Bags
from factloom.errors import FactloomError, InputError, format_truncated_list
from factloom.io.kg.tables import read_relation_list
from factloom.kg.graph import Graph
from factloom.utils.progress import log

MIN_TRAINING_FACTS = 10  # a relation with fewer gets a warning


def read_target_relations(path: Path, graph: Graph) -> tuple[str, ...]:
    """Return the ids of the relations that `path` lists by id, name or last IRI segment."""
    ids, names = graph.relation_ids, graph.relations["name"].to_pylist()
    ids_by_spelling: dict[str, set[str]] = {}
    for relation, name in zip(ids, names, strict=True):
        for spelling in (relation, name, relation.replace("#", "/").rsplit("/")[-1]):
            ids_by_spelling.setdefault(spelling.casefold(), set()).add(relation)

    def find_ids(query: str) -> set[str]:
        return {query} if query in ids else ids_by_spelling.get(query.strip("<>").casefold(), set())

    targets: set[str] = set()
    for entry, line in read_relation_list(path).items():
        # A line may also list several relations, or one by both its id and its name.
        for query in [entry] if find_ids(entry) else re.split(r'[ "]*[,;|][ ",;|]*', entry):
            matches = find_ids(query)
            if len(matches) > 1:
                problem = f"relation {query!r} is ambiguous: {' or '.join(sorted(matches))}."
                raise InputError(path, f"{problem} Use the id.", line)
            if not matches and query != NA:
                closest = ", ".join(difflib.get_close_matches(query, sorted({*ids, *names}), 3, 0))
                problem = f"the graph has no relation {query!r}. Closest matches: {closest}."
                raise InputError(path, problem, line)
            targets |= matches
    return tuple(sorted(targets))


def label_bags(bags: Bags, graph: Graph) -> Bags:
    """Return `bags` labeled with every relation that `graph` has for each pair."""
    bag_indices, relations = graph.find_facts(graph.find_entities(bags.pair_entity_hashes))
    return bags.set_labels(bag_indices, relations, tuple(graph.relation_ids))


def select_relations(
    fact_counts: Mapping[str, int],
    pair_count: int,
    targets: tuple[str, ...],
    min_examples: int,
    unit: str = "sentence",
) -> tuple[tuple[str, ...], dict[str, str]]:
    """Return the relations to learn, and the reason for each relation that is excluded.

    `fact_counts` counts each relation's facts whose ends share a `unit` of text. A relation
    needs `min_examples` facts. If `targets` is not empty, only those count, and one fact suffices.
    """
    min_count = 1 if targets else min_examples
    candidates = sorted(targets or fact_counts, key=lambda relation: -fact_counts[relation])
    selected = tuple(
        sorted(relation for relation in candidates if fact_counts[relation] >= min_count)
    )
    excluded = {
        relation: f"{fact_counts[relation]} of its facts share a {unit}; it needs {min_count}"
        for relation in candidates
        if relation not in selected
    }
    if not any(fact_counts[relation] for relation in candidates):
        raise FactloomError(
            f"{pair_count} entity pairs share a sentence, but none has a target relation in the "
            "graph, so there are no positive examples. Add text that states known facts."
        )
    if not selected:
        raise FactloomError(
            f"No relation has alignment.min_examples = {min_examples} examples. The most frequent "
            f"is {candidates[0]}: {excluded[candidates[0]]}. Add text or facts, or select "
            "relations with --relations."
        )
    return selected, excluded


def log_scarce_relations(train_counts: Mapping[str, int], excluded: Mapping[str, str]) -> None:
    """Warn about the `excluded` relations, and about those with few facts in `train_counts`."""
    if excluded:
        listing = format_truncated_list([f"{name} ({reason})" for name, reason in excluded.items()])
        log.warning("Left out %d relations: %s", len(excluded), listing)
    for warning in list_scarcity_warnings(train_counts):
        log.warning("%s", warning)


def list_scarcity_warnings(fact_counts: Mapping[str, int]) -> Iterator[str]:
    """Yield warnings about the relations that have too few training facts in `fact_counts`."""
    counts = sorted(fact_counts.items())
    if absent := [relation for relation, count in counts if not count]:
        listing = format_truncated_list(absent)
        yield f"No training fact, so never predicted: {listing}. Add examples."
    if rare := [relation for relation, count in counts if 0 < count < MIN_TRAINING_FACTS]:
        problem = f"Under {MIN_TRAINING_FACTS} training facts, too few to learn"
        yield f"{problem}: {format_truncated_list(rare)}. Add examples."
