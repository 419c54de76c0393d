"""Personal titles, such as "President", in a person's name and in the name of an office."""

import numpy as np

from factloom.data.spans import argsort_spans
from factloom.kg.graph import Graph
from factloom.linking import english
from factloom.linking.batch_tokens import BatchTokens
from factloom.linking.frequent_links import FrequentLinks
from factloom.linking.word_classes import LETTER, MIXED, PROPER
from factloom.utils.arrays import Array

# A jurisdiction has many more edges than its office. "Martin Luther [King]" fails this test.
MIN_JURISDICTION_DEGREE_RATIO = 5


def skip_titles(text: BatchTokens, classes: Array, first: Array, stop: Array) -> Array:
    """Return `first`, advanced to the name in "Prime Minister Ada Moss" or "Dr. Moss"."""
    last, titles = stop - 1, np.append(-1, np.flatnonzero(text.tokens.is_in(english.TITLES)))
    titles = titles[np.searchsorted(titles, last) - 1]
    starts = (titles + 1 + (text.tokens.exact_hashes[titles + 1] == english.DOT)).clip(max=last)
    is_proper = np.isin(classes, [LETTER, PROPER])
    is_personal = is_proper[starts] & (classes[last] <= MIXED)
    is_personal |= (classes[starts] > PROPER) & (classes[last] == PROPER)  # "Bill Clanton"
    return np.where((titles >= first) & is_personal, starts, first)


def trim_titles(text: BatchTokens, classes: Array, links: Array, graph: Graph) -> Array:
    """Return `links` without the titles before a full name, unless the entity's label has them.

    A link that is only such a title, like "Pope" as an alias of one pope, is dropped.
    """
    first, stop = text.locate_spans(links)
    starts = skip_titles(text, classes, first, stop)
    is_bare = text.tokens.is_in(english.TITLES)[first] & (stop - first == 1)
    rows = np.flatnonzero(is_bare | ((starts > first) & (stop - starts > 1)))
    labels = graph.entities["label"].take(links["entity"][rows]).to_pylist()
    words = map(text.tokens.get_folded_word, first[rows])
    is_absent = [word not in label.casefold() for word, label in zip(words, labels, strict=True)]
    rows, links = rows[np.array(is_absent, bool)], links.copy()
    links["start"][rows] = text.build_mentions(starts[rows], stop[rows])["start"]
    return np.delete(links, rows[is_bare[rows]])


def split_offices(
    text: BatchTokens, mentions: Array, frequent_links: FrequentLinks, graph: Graph
) -> Array:
    """Split each link like "Governor of Ohio" or "U.S. Senator" into office and jurisdiction."""
    words, owners = text.tokens.exact_hashes, text.index_spans(mentions)
    is_linked = np.append(mentions["entity"], -1)[owners] >= 0
    titles = np.flatnonzero(text.tokens.is_in(english.TITLES) & is_linked)
    first, stop = text.locate_spans(mentions[owners[titles]])
    is_final = (titles == stop - 1) & (titles > first)
    starts = titles + 2 + (text.get_neighbors(words, titles, 2) == english.THE)
    is_office = is_final | ((text.get_neighbors(words, titles, 1) == english.OF) & (starts < stop))
    is_office &= np.bincount(owners[titles], is_office)[owners[titles]] == 1
    ranges = np.where(is_final, [titles, stop, first, titles], [first, titles + 1, starts, stop])
    ranges, rows = ranges[:, is_office], owners[titles[is_office]]

    offices, jurisdictions = text.build_mentions(*ranges[:2]), text.build_mentions(*ranges[2:])
    jurisdictions["entity"] = entities = frequent_links.find_entities(text, jurisdictions, graph)
    min_degrees = MIN_JURISDICTION_DEGREE_RATIO * graph.adjacency.degree[mentions["entity"][rows]]
    is_split = (entities >= 0) & (graph.adjacency.degree[entities] > min_degrees)
    mentions = np.append(mentions, jurisdictions[is_split])
    for field in ("start", "end"):
        mentions[field][rows[is_split]] = offices[field][is_split]
    return mentions[argsort_spans(mentions)]
