"""The spellings that a corpus links consistently to one entity, such as "Ohio" or "Kenyan"."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow.compute as pc

from factloom.data.spans import argsort_spans
from factloom.kg.graph import Graph
from factloom.linking import english
from factloom.linking.batch_tokens import BatchTokens
from factloom.linking.classifier import combine_features
from factloom.utils.arrays import Array, factorize_values, lookup_values

MIN_LINKS = 3


@dataclass(frozen=True)
class FrequentLinks:
    spelling_hashes: Array  # sorted
    entity_hashes: Array

    @classmethod
    def fit(cls, text: BatchTokens, mentions: Array, graph: Graph) -> Self:
        """Keep the spellings that have one link in most of their `mentions`, linked or not."""
        spellings, entities = text.hash_spans(mentions), mentions["entity"]
        first_indices, link_ids = factorize_values(combine_features(spellings, entities))
        link_counts, spelling_ids = np.bincount(link_ids), factorize_values(spellings)[1]
        totals = np.bincount(spelling_ids)[spelling_ids[first_indices]]
        kept = first_indices[(link_counts >= MIN_LINKS) & (2 * link_counts > totals)]
        kept = kept[entities[kept] >= 0]
        kept = kept[np.argsort(spellings[kept])]
        return cls(spellings[kept], graph.entity_hashes[entities[kept]])

    def find_entities(self, text: BatchTokens, spans: Array, graph: Graph) -> Array:
        """Return the graph index of the entity that each of `spans` usually denotes, or -1."""
        spellings = text.hash_spans(spans)
        return graph.find_entities(
            lookup_values(self.spelling_hashes, self.entity_hashes, spellings, 0)
        )

    def split_qualifiers(self, text: BatchTokens, links: Array, graph: Graph) -> Array:
        """Split each of `links` like "Muncie, Indiana" in two, unless it is a main name."""
        commas = np.flatnonzero(text.tokens.exact_hashes == english.COMMA)
        owners = text.index_spans(links)[commas]
        commas, owners = commas[owners >= 0], owners[owners >= 0]
        first, stop = text.locate_spans(links[owners])
        is_inner = (np.bincount(owners)[owners] == 1) & (first < commas) & (commas < stop - 1)
        commas, owners, stop = commas[is_inner], owners[is_inner], stop[is_inner]

        qualifiers, entities = text.build_mentions(commas + 1, stop), links["entity"][owners]
        qualifiers["entity"] = self.find_entities(text, qualifiers, graph)
        main_names = graph.entities["name"].take(entities).fill_null("")
        is_split = (qualifiers["entity"] >= 0) & (qualifiers["entity"] != entities)
        is_split &= ~pc.match_substring(main_names, ",").to_numpy()
        links = np.append(links, qualifiers[is_split])
        links["end"][owners[is_split]] = text.build_mentions(commas - 1, commas)["end"][is_split]
        return links[argsort_spans(links)]
