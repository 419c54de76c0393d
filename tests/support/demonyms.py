"""A graph of bands and a corpus that states their countries only by demonyms."""

from tests.support.factories import make_graph

DEMONYMS = {"Sweden": "Swedish", "Poland": "Polish", "Netherlands": "Dutch", "Brazil": "Brazilian"}
BANDS = [(f"Band{index:03}", country) for index, country in enumerate([*DEMONYMS] * 40)]
# The graph lacks the origin of the first eight bands.
BAND_TRIPLES = [
    *((band, "origin", country) for band, country in BANDS[8:]),
    ("Swedish", "spoken_in", "Sweden"),
    ("Swedish meatballs", "origin", "Sweden"),
    *((band, "plays", "Jazz") for band, _ in BANDS),
]
BAND_GRAPH = make_graph(BAND_TRIPLES)
BAND_TEXTS = [f"{band} is a {DEMONYMS[country]} group that plays Jazz." for band, country in BANDS]
