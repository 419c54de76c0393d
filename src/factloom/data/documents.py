"""Linked documents: the output of entity linking, and the input of every later stage."""

from dataclasses import dataclass
from enum import IntEnum

import pyarrow as pa

from factloom.utils.arrays import Array


class EntityKind(IntEnum):
    KNOWN = 0  # it has an id from the graph, or from a document's own annotations
    NEW = 1  # a name that the graph lacks
    VALUE = 2  # a date or a quantity


class SentenceKind(IntEnum):
    PROSE = 0
    HEADING = 1
    LIST_ITEM = 2
    TABLE_ROW = 3


TEXT = pa.large_string()
# A document over `BATCH_CHARACTERS` has several rows. `offset` is where a row's text starts in it.
DOCUMENT_SCHEMA = pa.schema({"id": TEXT, "text": TEXT, "title": TEXT, "offset": pa.int64()})
# `start` is the offset of `text` in the text of the row `document_index`.
SENTENCE_SCHEMA = pa.schema(
    {
        "text": TEXT,
        "document": TEXT,
        "document_index": pa.int32(),
        "start": pa.int32(),
        "kind": pa.int8(),
    }
)
# `type` is the predicted type of a new entity, or the datatype of a value. Otherwise it is null.
ENTITY_SCHEMA = pa.schema({"id": TEXT, "name": TEXT, "kind": pa.int8(), "type": TEXT})


@dataclass(frozen=True)
class DocumentBatch:
    """Consecutive documents. Every offset counts characters."""

    documents: pa.Table  # DOCUMENT_SCHEMA
    sentences: pa.Table  # SENTENCE_SCHEMA, in reading order
    mentions: Array  # `spans.MENTION` records in reading order; their entities index `entities`
    entities: pa.Table  # ENTITY_SCHEMA; independently linked documents share no row

    @property
    def bag_sentences(self) -> pa.Table:
        """The columns of `sentences` that `Bags` keeps."""
        return self.sentences.select(["text", "document"])
