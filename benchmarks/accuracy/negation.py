"""False positives on negated and meaningless sentences.

The sentences are model-written. No setting was chosen on them.
"""

import json
import tempfile
from collections import Counter
from pathlib import Path

import factloom
from benchmarks.measurement import print_table
from factloom.config.schema import FACT_THRESHOLD

# For each relation: a statement, negations of its verb, an indirect negation, and entity pairs.
TEMPLATES = {
    "P19": (
        "{h} was born in {t}.",
        ["{h} was not born in {t}.", "Despite the rumours, {h} wasn't actually born in {t}."],
        "It is false that {h} was born in {t}.",
        ["Albert Einstein|Ulm", "Frédéric Chopin|Warsaw", "Madonna|Detroit", "Karl Marx|Trier"],
    ),
    "P17": (
        "{h} is a city in {t}.",
        ["{h} is not a city in {t}.", "{h} has never been a city in {t}."],
        "{h} is a city outside {t}.",
        ["Lyon|France", "Osaka|Japan", "Toronto|Canada", "Geneva|Italy"],
    ),
    "P36": (
        "The capital of {h} is {t}.",
        ["The capital of {h} is not {t}.", "{t} was never the capital of {h}."],
        "Many wrongly believe that the capital of {h} is {t}.",
        ["France|Paris", "Australia|Sydney", "Kenya|Nairobi", "Turkey|Istanbul"],
    ),
    "P57": (
        "{h} is a film directed by {t}.",
        ["{h} was not directed by {t}.", "{t} did not direct {h}."],
        "{t} refused to direct the film {h}.",
        ["Jaws|Steven Spielberg", "Alien|Ridley Scott", "Heat|Michael Mann", "Rocky|Ang Lee"],
    ),
    "P26": (
        "{h} is married to {t}.",
        ["{h} is not married to {t}.", "{h} never married {t}."],
        "{h} denied being married to {t}.",
        ["Barack Obama|Michelle Obama", "John Lennon|Yoko Ono", "Jay-Z|Beyoncé", "Cher|Sting"],
    ),
    "P159": (
        "{h} is a company headquartered in {t}.",
        ["{h} is not headquartered in {t}.", "{h} isn't based in {t} at all."],
        "{h} has no headquarters in {t}.",
        ["Siemens|Munich", "Sony|Tokyo", "Nokia|Espoo", "Boeing|London"],
    ),
    "P463": (
        "{h} is a member of {t}.",
        ["{h} is not a member of {t}.", "{h} has never joined {t}."],
        "{h} failed to become a member of {t}.",
        ["Poland|NATO", "Norway|the European Union", "Nigeria|OPEC", "Vietnam|ASEAN"],
    ),
    "P47": (
        "{h} borders {t} to the north.",
        ["{h} does not border {t}.", "{h} is not bordered by {t}."],
        "{h} shares no border with {t}.",
        ["Spain|France", "Mexico|Guatemala", "India|Nepal", "Chile|Brazil"],
    ),
}
NO_RELATION_TEMPLATES = {
    "nonsense": ["Blorp {h} zib zab wug {t} fnord.", "{h} purple seven quickly of {t} spoon"],
    "list": ["{h}, {t}", "See also: Oslo, {h}, Napoleon, {t}.", "{t}; {h}; Mozart"],
}


def measure_negation(model: Path, /) -> None:
    """Count the facts predicted for statements, negations, nonsense and lists of names.

    Parameters
    ----------
    model
        A model trained with the wiki graph.
    """
    loaded_model = factloom.load(model)
    graph = loaded_model.graph
    entities = graph.entities.take(graph.adjacency.degree.argsort())  # the last homonym wins
    entity_ids = dict(zip(entities["label"].to_pylist(), entities["id"].to_pylist(), strict=True))

    sentence_counts, positive_counts = Counter[str](), Counter[str]()
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "rows.jsonl")
        for relation, (statement, negations, indirect, pairs) in TEMPLATES.items():
            kinds = {"stated": [statement], "negated": negations, "negated indirectly": [indirect]}
            for kind, templates in (kinds | NO_RELATION_TEMPLATES).items():
                for template in templates:
                    lines = (_format_row(template, *pair.split("|"), entity_ids) for pair in pairs)
                    path.write_text("".join(lines))
                    heads = {
                        fact["head"]
                        for fact in factloom.predict(loaded_model, path).to_pylist()
                        if fact["probability"] >= FACT_THRESHOLD
                        and (kind in NO_RELATION_TEMPLATES or fact["relation"] == relation)
                    }
                    sentence_counts[kind] += len(pairs)
                    positive_counts[kind] += len(heads)
    print_table(
        [
            {"kind": kind, "sentences": count, "predicted": positive_counts[kind]}
            for kind, count in sentence_counts.items()
        ]
    )


def _format_row(template: str, head: str, tail: str, entity_ids: dict[str, str]) -> str:
    """Return a JSON line in OpenNRE's format."""
    row = {"text": template.format(h=head, t=tail)}
    for side, name in (("h", head), ("t", tail)):
        start = row["text"].index(name)
        row[side] = {
            "id": entity_ids.get(name, name),
            "name": name,
            "pos": [start, start + len(name)],
        }
    return json.dumps(row) + "\n"
