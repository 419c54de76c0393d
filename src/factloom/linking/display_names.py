"""Display names for the entities that have no main name, taken from their longest mentions."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from factloom.execution.executor import merge_incrementally
from factloom.utils.arrays import Array, find_indices, select_top_k_per_group
from factloom.utils.hashing import hash_strings


@dataclass(frozen=True)
class DisplayNames:
    entity_hashes: Array  # of the entity ids, sorted
    names: pa.Array

    @classmethod
    def select_longest(cls, entity_hashes: Array, names: pa.Array) -> "DisplayNames":
        """Keep the longest of `names` for each entity. The first one wins a tie."""
        longest = select_top_k_per_group(entity_hashes, pc.utf8_length(names).to_numpy(), 1)
        return cls(entity_hashes[longest], names.take(longest))

    @classmethod
    def merge_parts(cls, parts: Iterable["DisplayNames"]) -> "DisplayNames":
        def merge_batch(batch: list[DisplayNames]) -> DisplayNames:
            hashes = np.concatenate([part.entity_hashes for part in batch])
            return cls.select_longest(hashes, pa.concat_arrays([part.names for part in batch]))

        return merge_incrementally(parts, merge_batch)

    def __len__(self) -> int:
        return len(self.entity_hashes)

    def apply_names(self, entities: pa.Table) -> pa.Table:
        """Return `entities` (id, name) with each name replaced by its display name, if any."""
        indices = find_indices(self.entity_hashes, hash_strings(entities["id"].to_pylist()))
        names = pc.coalesce(self.names.take(pa.array(indices, mask=indices < 0)), entities["name"])
        return pa.table({"id": entities["id"], "name": names})


def assign_display_names(
    entities: pa.Table, mentions: Array, sentences: pa.Table
) -> tuple[pa.Table, DisplayNames]:
    """Return `entities` with null names filled in from `mentions`, and the names so assigned."""
    ids, names = (entities[column].combine_chunks() for column in ("id", "name"))
    spans = mentions[names.is_null().to_numpy(False)[mentions["entity"]]]
    spans = spans[select_top_k_per_group(spans["entity"], spans["end"] - spans["start"], 1)]
    texts = sentences["text"].take(spans["sentence"]).to_pylist()
    surface_forms = [
        " ".join(text[start:end].split())
        for text, start, end in zip(texts, spans["start"], spans["end"], strict=True)
    ]
    assigned = pa.array(surface_forms, ids.type)
    names = pc.replace_with_mask(names, np.isin(np.arange(len(ids)), spans["entity"]), assigned)
    hashes = hash_strings(ids.take(spans["entity"]).to_pylist())
    return pa.table({"id": ids, "name": names}), DisplayNames.select_longest(hashes, assigned)
