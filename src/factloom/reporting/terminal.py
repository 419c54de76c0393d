"""The terminal output of the commands. Users' text is never parsed as markup or control codes."""

import re
from collections.abc import Mapping
from typing import Any

from rich.console import Console
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from factloom.io.paper_tables import Rows, format_cells

MAX_ITEMS = 10  # facts or sentences in one list
CONTEXT_LENGTH = 200  # characters shown before the first mention and after the last one
SUMMARY_METRICS = ("auc", "ap", "max_f1", "p@100", "p@200", "p@300")
COMPARISON_COLUMNS = ("model", "ap", "max_f1", "human_probability_ap", "training_seconds")

console = Console(highlight=False, markup=False, emoji=False)


def strip_control_characters(text: str) -> str:
    """Replace each control character in `text` with a space, which preserves offsets."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def show_metrics(metrics: Mapping[str, Any]) -> None:
    console.print(f"Held out: {metrics['pairs']:,} pairs, {metrics['facts']:,} facts")
    show_metric_table({name: metrics[name] for name in SUMMARY_METRICS})


def show_metric_table(metrics: Mapping[str, Any], title: str = "") -> None:
    """Print one line per nested group of `metrics`. Per-relation metrics appear only in --json."""
    groups = {name: value for name, value in metrics.items() if isinstance(value, Mapping)}
    if scalars := {name: value for name, value in metrics.items() if name not in groups}:
        names, values = format_cells([scalars])
        line = "  ".join(f"{name}={value}" for name, value in zip(names, values, strict=True))
        console.print(f"{title}:  {line}" if title else line)
    for name, group in groups.items():
        if name != "relations":
            show_metric_table(group, f"{title} {name}".strip())


def show_comparison(rows: Rows) -> None:
    selected_rows = [
        {key: value for key, value in row.items() if key.removesuffix("_sd") in COMPARISON_COLUMNS}
        for row in rows
    ]
    header, *body = format_cells(selected_rows)
    table = Table(*(Column(name.replace("_", " "), overflow="fold") for name in header), box=None)
    for cells in body:
        table.add_row(*map(Text, cells))
    console.print(table)


def show_explanation(explanation: Mapping[str, Any]) -> None:
    """Print the result of `factloom.explain`."""
    console.print(
        _format_fact(explanation["score"], explanation),
        f"(score; probability {explanation['probability']:.2f})",
    )
    scores, sentences = explanation["score_after_adding"], explanation["sentences"][:MAX_ITEMS]
    paths, nodes = explanation["paths"], explanation["nodes"]
    sections = {
        "Score after adding": [(score, Text(kind)) for kind, score in scores.items()],
        "Weight of each sentence": [(row["weight"], _highlight_mentions(row)) for row in sentences],
        "Weight of each path": [(path["weight"], _format_path(path)) for path in paths],
        "Weight of each node": [(weight, Text(node)) for node, weight in nodes.items()],
    }
    for title, rows in sections.items():
        if rows:
            console.print(f"\n{title}", style="bold")
            table = Table.grid(Column(no_wrap=True), Column(overflow="fold"), padding=(0, 2))
            for value, text in rows:
                table.add_row(f"{value:.2f}", text)
            console.print(table)


def show_facts(facts: Any, destination: object, precision: Mapping[str, Any] | None = None) -> None:
    """Print the size and `precision` of the Arrow table `facts`, and its first facts' evidence."""
    console.print(f"\n{len(facts):,} new facts in {destination}", style="bold")
    if precision:
        template = "Their precision is about {estimate:.0%} (90% interval {low:.0%} to {high:.0%})."
        console.print(template.format_map(precision))
    elif len(facts):
        console.print("Their precision is not yet measured: judge some with `factloom serve`.")
    if "evidence" not in facts.column_names:
        return
    for fact in facts.slice(0, MAX_ITEMS).to_pylist():
        console.print()
        console.print(_format_fact(fact["probability"], fact))
        console.print(Padding(_highlight_mentions(fact["evidence"][0]), (0, 0, 0, 6), expand=False))


def _get_names(triple: Mapping[str, Any]) -> list[str]:
    fields = ("head_name", "relation_name", "tail_name")
    return [strip_control_characters(triple[field]) for field in fields]


def _format_fact(value: float, fact: Mapping[str, Any]) -> Text:
    head, relation, tail = _get_names(fact)
    return Text.assemble(f"{value:.2f}  ", (head, "cyan"), f" → {relation} → ", (tail, "green"))


def _format_path(path: Mapping[str, Any]) -> Text:
    """Return one line for each triple of a graph path, or for each sentence of a text path."""
    lines = [" → ".join(_get_names(triple)) for triple in path.get("triples", [])]
    lines += [strip_control_characters(hop["sentence"]) for hop in path.get("hops", [])]
    return Text("\n".join(lines))


def _highlight_mentions(evidence: Mapping[str, Any]) -> Text:
    """Return the sentence of `evidence` with its mentions colored, truncated around them."""
    sentence = Text(strip_control_characters(evidence["sentence"]), style="dim")
    sentence.stylize("not dim cyan", *evidence["head_span"])
    sentence.stylize("not dim green", *evidence["tail_span"])
    start, *_, end = sorted(evidence["head_span"] + evidence["tail_span"])
    return sentence[max(0, start - CONTEXT_LENGTH) : end + CONTEXT_LENGTH]
