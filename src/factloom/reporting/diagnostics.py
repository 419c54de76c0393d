"""The result of `check`, with the warnings derived from it and its text format."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from itertools import chain
from typing import Any

from factloom.errors import format_truncated_list
from factloom.reporting.terminal import strip_control_characters
from factloom.supervision.labels import list_scarcity_warnings

MIN_TOTAL_FACTS = 500  # in the training split, over all relations
MAX_COVERAGE_GAP = 0.5  # between the two fractions of `Coverage`
MAX_SHOWN = 12  # relations or names in one section


@dataclass(frozen=True)
class RelationCount:
    id: str
    name: str
    facts: dict[str, int]  # by split


@dataclass(frozen=True)
class Coverage:
    """The fractions of training pairs whose entities each have a type or an edge to a third entity.

    `related` covers the pairs with a relation, and `others` the NA pairs. A fraction is None if
    its group is empty.
    """

    related: float | None
    others: float | None


@dataclass(frozen=True)
class Overlap:
    """The numbers of unordered pairs and of sentences of split `second` that occur in `first`."""

    first: str
    second: str
    pairs: int
    sentences: int


@dataclass(frozen=True)
class Check:
    """The result of `check`. `str()` formats it as a report."""

    corpus: dict[str, int]  # empty if the input is a dataset of bags
    graph: dict[str, int]  # empty if there is no graph
    splits: dict[str, dict[str, int]]
    relations: list[RelationCount]
    coverage: Coverage | None
    overlaps: list[Overlap]
    ignored_names: list[str]
    doubtful_names: list[dict[str, Any]]  # with the keys name, entity, id and documents
    model: str
    seconds: float  # the estimated run time on one core
    notices: list[str]  # the warnings logged during reading and alignment

    @property
    def warnings(self) -> list[str]:
        """The distinct `notices`, and the warnings about labels, coverage and overlaps."""
        warnings = chain(
            self.notices, self._check_labels(), self._check_coverage(), self._check_overlaps()
        )
        return list(dict.fromkeys(warnings))

    def as_dict(self) -> dict[str, Any]:
        """Return the JSON-serializable fields, with `warnings` instead of `notices`."""
        fields = {name: value for name, value in asdict(self).items() if name != "notices"}
        return fields | {"warnings": self.warnings}

    def __str__(self) -> str:
        inputs = {"corpus": self.corpus, "graph": self.graph, **self.splits}
        sections = {
            "Read": [
                f"{name}: {_format_counts(counts)}" for name, counts in inputs.items() if counts
            ],
            f"Facts by relation ({' / '.join(self.splits)})": self._format_relations(),
            "Background": self._format_coverage(),
            "Shared between splits": self._format_overlaps(),
            "Suspicious names": self._format_names(),
            "Time": [f"{_format_duration(self.seconds)} for {self.model}, on one core"],
            "Warnings": self.warnings or ["None"],
        }
        return "\n\n".join(
            "\n  ".join([title, *map(strip_control_characters, lines)])
            for title, lines in sections.items()
            if lines
        )

    def _format_relations(self) -> list[str]:
        lines = [
            f"{relation.name}: {' / '.join(f'{count:,}' for count in relation.facts.values())}"
            for relation in self.relations
        ]
        if len(lines) > MAX_SHOWN:
            lines[MAX_SHOWN - 3 : -3] = [f"… and {len(lines) - MAX_SHOWN} more …"]
        return lines

    def _format_coverage(self) -> list[str]:
        fractions = asdict(self.coverage) if self.coverage else {}
        groups = {"related": "related training pairs", "others": "the other training pairs"}
        return [
            f"The graph has a type or another edge for both entities of {fraction:.0%} of "
            f"{groups[group]}"
            for group, fraction in fractions.items()
            if fraction is not None
        ]

    def _format_overlaps(self) -> list[str]:
        template = "{first} and {second}: {pairs:,} pairs, {sentences:,} sentences"
        return [template.format_map(asdict(overlap)) for overlap in self.overlaps]

    def _format_names(self) -> list[str]:
        template = "Linked on little evidence: {name!r} to {entity} in {documents:,} documents"
        lines = [template.format_map(entry) for entry in self.doubtful_names[:MAX_SHOWN]]
        if self.ignored_names:
            lines.insert(0, f"Ignored: {format_truncated_list(self.ignored_names)}")
        return lines

    def _check_labels(self) -> Iterator[str]:
        yield from list_scarcity_warnings(
            {relation.id: relation.facts["train"] for relation in self.relations}
        )
        train = self.splits["train"]
        if train["facts"] < MIN_TOTAL_FACTS:
            yield f"Only {train['facts']} training facts: expect low accuracy. Add text or facts."
        if not train["NA pairs"]:
            yield "Every training pair has a relation, so the model cannot learn NA. Add NA pairs."
        purposes = {"valid": "select the best epoch", "test": "evaluate the model"}
        for split, purpose in purposes.items():
            if split in self.splits and not self.splits[split]["facts"]:
                yield f"No pair of {split} has a relation, so it cannot {purpose}. Add examples."

    def _check_coverage(self) -> Iterator[str]:
        if not self.coverage:
            return
        related, others = self.coverage.related, self.coverage.others
        if not related and not others:
            yield "No pair has a background. Check that the data and the graph use the same ids."
        if related is not None and others is not None and abs(related - others) > MAX_COVERAGE_GAP:
            yield (
                f"Graph coverage leaks the label ({related:.0%} of related pairs, {others:.0%} of "
                "the others), so held-out metrics will be optimistic."
            )

    def _check_overlaps(self) -> Iterator[str]:
        for overlap in self.overlaps:
            if overlap.pairs:
                yield (
                    f"{overlap.pairs:,} pairs of {overlap.second} also occur in {overlap.first}, "
                    "and are excluded from metrics and epoch selection. Split by unordered pair."
                )


def _format_counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items())


def _format_duration(seconds: float) -> str:
    if seconds < 90:
        return "About a minute or less"
    if seconds < 7200:
        return f"About {seconds / 60:.0f} minutes"
    return f"About {seconds / 3600:.0f} hours"
