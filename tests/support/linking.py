"""A small graph of ambiguous names, and functions that link texts to a graph."""

from factloom.config.schema import AlignmentConfig
from factloom.io.corpus import Document
from factloom.linking.pipeline import link_corpus
from factloom.supervision.pairs import build_pair_dataset
from tests.support.factories import make_graph

CONFIG = AlignmentConfig()
NAMES = [
    "York",
    "New York",
    "Atlanta",
    "Jordan",
    "Zürich",
    "北京",
    "中国",
    "Москва",
    "Yahoo! Japan",
]
GRAPH = make_graph(
    [
        *[(name, "on", "Earth") for name in [*NAMES, "aspirin", "Barack Obama"]],
        ("Atlanta", "in", "state"),
        ("Tbilisi", "in", "country"),
        ("country", "in", "Asia"),
        ("boston", "in", "usa"),
        ("usa", "speaks", "english"),
    ],
    [
        {"id": "state", "name": "Georgia"},
        {"id": "country", "name": "Georgia"},
        {"id": "boston", "name": "Boston", "aliases": ["The Hub", "Beantown"]},
        {"id": "usa", "name": "United States", "aliases": ["U.S.", "the United States"]},
        {"id": "english", "name": "English", "aliases": ["en", "🇬🇧"]},
    ],
)
PEOPLE_GRAPH = make_graph(
    [
        (name, "on", "Earth")
        for name in ("Marie Curie", "Pierre Curie", "John F. Kennedy", "South Africa", "Africa")
    ]
    + [("wesley", "on", "Earth"), ("Tom Baker", "on", "Earth")],
    [{"id": "wesley", "name": "Wesley Clark", "aliases": ["Clark"]}],
)
# Kapur's films have one-word titles that could also be short forms or ordinary words.
FILM_GRAPH = make_graph(
    [(f"Elizabeth {name}", "on", "Earth") for name in ("Ash", "Beck", "Cole", "Dunn", "Eve")]
    + [(f"Union M{letter}", "on", "Earth") for letter in "aeiou"]
    + [(film, "by", "Kapur") for film in ("Elizabeth", "UM", "Hotel", "Havre", "W.")]
)
DISEASES = [
    "acute renal failure",
    "heart attack",
    "AS",
    "liver damage",
    "low blood pressure",
    "kidney stones",
    "chest pain",
]


def link_texts(texts, graph=GRAPH, prior=None, config=CONFIG):
    """Return the `DocumentBatch` of `texts`, which must fit in one partition."""
    [linked] = link_corpus(
        [Document("d", text) for text in texts], graph, config, (), prior
    ).batches
    return linked


def list_mentions(*texts, **options):
    """Return the (surface form, entity id) of each mention. `options` go to `link_texts`."""
    linked = link_texts(texts, **options)
    sentences, ids = linked.sentences["text"].to_pylist(), linked.entities["id"].to_pylist()
    return [
        (sentences[sentence][start:end], ids[entity])
        for _, sentence, start, end, entity, _ in linked.mentions.tolist()
    ]


def list_surface_forms(*texts, **options):
    return [surface_form for surface_form, _ in list_mentions(*texts, **options)]


def build_pairs(texts, graph=GRAPH, config=CONFIG):
    return build_pair_dataset([Document("d", text) for text in texts], graph, config)
