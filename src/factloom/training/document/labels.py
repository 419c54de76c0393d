"""Facts by the hashes of their ends, which may be graph entities, new entities or values."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from factloom.utils.arrays import Array, find_all_matches, sort_unique
from factloom.utils.hashing import hash_ordered_pairs

FACT = np.dtype([("pair", "u8", 2), ("relation", "i4")])


class TrainingVerdicts(NamedTuple):
    facts: Array  # FACT records, whose relations index the graph
    is_accepted: Array
    codes: list[str]


def build_facts(pair_hashes: Array, relations: Array | int) -> Array:
    facts = np.zeros(len(pair_hashes), FACT)
    facts["pair"], facts["relation"] = pair_hashes, relations
    return facts


@dataclass(frozen=True)
class FactTable:
    pair_hashes: Array  # sorted, of the ordered pairs
    relations: Array
    entity_hashes: Array  # sorted, of every end

    @classmethod
    def from_facts(cls, facts: Array) -> Self:
        """Index the FACT records `facts`, except those of relation -1."""
        facts = facts[facts["relation"] >= 0]
        pair_hashes = hash_ordered_pairs(facts["pair"])
        order = np.argsort(pair_hashes, kind="stable")
        return cls(pair_hashes[order], facts["relation"][order], sort_unique(facts["pair"]))

    def find_facts(self, pairs: Array) -> tuple[Array, Array]:
        """Return (i, relation) of every fact between the entity hashes `pairs[i]`."""
        pair_indices, matches = find_all_matches(self.pair_hashes, hash_ordered_pairs(pairs))
        return pair_indices, self.relations[matches]
