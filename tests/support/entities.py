"""A generated corpus of people, cities and films, from which an `EntityModel` can be learned."""

from functools import cache
from itertools import product

from factloom.config.schema import AlignmentConfig
from factloom.io.corpus import Document
from factloom.linking.pipeline import link_corpus
from tests.support.factories import make_graph

CONFIG = AlignmentConfig(new_entities=True)
STEMS = ["".join(pair) for pair in product(["Bar", "Dol", "Fen", "Gur", "Hal", "Kim"], "aeiou")]
CITIES = [stem + suffix for suffix in ("ton", "ville", "burg", "ford") for stem in STEMS]
PEOPLE = [f"{STEMS[i % 7]}na {city[:4]}{'srtl'[i // 30]}sen" for i, city in enumerate(CITIES)]
FILMS = [f"{city[:4]}{'xzqv'[i // 30]} {STEMS[i % 11]}th" for i, city in enumerate(CITIES)]
TRIPLES = [
    *((person, "born in", city) for person, city in zip(PEOPLE, CITIES, strict=True)),
    *((film, "made by", "studio") for film in [*FILMS, "Placid"]),
    *((city, "in", "Nordavia") for city in CITIES),
    *((f"University of {city}", "founded by", "crown") for city in CITIES[:40]),
]
ENTITIES = [
    *({"id": person, "types": ["person"]} for person in PEOPLE),
    *({"id": film, "types": ["film"]} for film in [*FILMS, "Placid"]),
    *({"id": city, "types": ["city"], "aliases": [f"{city}, Nordavia"]} for city in CITIES),
    {"id": "clanton", "name": "Bill Clanton", "types": ["person"]},
]
GRAPH = make_graph(TRIPLES, ENTITIES)
TEXTS = [
    f"{person} was born in {city}. The actor {person} said that the town of {city} lies in "
    f"Nordavia. Critics praised the sequel {film} (1999), and {film} was screened twice. "
    f"{person} works with a baker in the city of {city} and at the University of {CITIES[i % 40]}."
    for i, (person, city, film) in enumerate(zip(PEOPLE, CITIES, FILMS, strict=True))
]
DOCUMENTS = [Document(f"training {index}", text) for index, text in enumerate(TEXTS)]


@cache
def link_training_corpus():
    return link_corpus(DOCUMENTS, GRAPH, CONFIG)


def link_with_model(*documents, graph=GRAPH, config=CONFIG, **options):
    """Return the batches of `documents`, which are texts or `Document`s, using the fitted model."""
    documents = [
        Document(str(index), item) if isinstance(item, str) else item
        for index, item in enumerate(documents)
    ]
    corpus = link_training_corpus()
    options |= {"prior": corpus.alias_statistics, "entity_model": corpus.entity_model}
    return list(link_corpus(documents, graph, config, **options).batches)


def list_rows(batches):
    """Return each mention's entity row, with the mention's `text` and `confidence`."""
    rows = []
    for batch in batches:
        texts, entities = batch.sentences["text"].to_pylist(), batch.entities.to_pylist()
        rows += [
            {"text": texts[sentence][start:end], "confidence": confidence, **entities[entity]}
            for _, sentence, start, end, entity, confidence in batch.mentions.tolist()
        ]
    return rows


def list_ids(*documents, **options):
    """Return the (surface form, entity id) of each mention. See `link_with_model`."""
    return [(row["text"], row["id"]) for row in list_rows(link_with_model(*documents, **options))]
