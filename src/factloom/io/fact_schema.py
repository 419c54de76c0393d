"""The Arrow schema of a table of facts."""

import pyarrow as pa
import pyarrow.compute as pc

from factloom.io.results import PREDICTION_SCHEMA

MODEL_PROBABILITY = "model_probability"  # an extra column, which only refitted facts have
NEW_ENTITY_PREFIX = "new:"  # of the id of an entity that the graph lacks
TEXT, SPAN = pa.large_string(), pa.list_(pa.int32())
EVIDENCE = pa.struct(
    {
        "document": TEXT,
        "sentence": TEXT,
        "head_span": SPAN,
        "tail_span": SPAN,
        "support": pa.float64(),
        "offset": pa.int64(),  # where `sentence` starts in its document; null if unknown
        # The [start, end] in the document of each sentence that the fact rests on, or null.
        "sentence_offsets": pa.list_(pa.list_(pa.int64())),
    }
)
PATH_STEP = pa.struct(
    dict.fromkeys(["head", "relation", "tail", "head_name", "relation_name", "tail_name"], TEXT)
)
FACT_SCHEMA = pa.schema(
    [
        *PREDICTION_SCHEMA,
        *[(name, TEXT) for name in ("head_name", "relation_name", "tail_name")],
        ("evidence", pa.list_(EVIDENCE)),
        ("paths", pa.list_(pa.list_(PATH_STEP))),
        # A kind is `known`, `new` or `value`. A type is null, unless it is predicted for a new
        # entity, or is the datatype of a value.
        *[(name, TEXT) for name in ("head_kind", "tail_kind", "head_type", "tail_type")],
    ]
)


def fill_missing_columns(facts: pa.Table) -> pa.Table:
    """Return `facts` in `FACT_SCHEMA`.

    Missing names default to ids, lists to empty, and types and offsets to null. A missing or null
    kind is derived from the id.
    """

    def get_column(field: pa.Field) -> pa.ChunkedArray | pa.Array:
        for name in (field.name, field.name.removesuffix("_name")):
            if name in facts.column_names:
                return facts[name].cast(field.type)
        if pa.types.is_list(field.type):
            return pa.array([[]] * len(facts), field.type)
        return pa.nulls(len(facts), field.type)

    columns = {field.name: get_column(field) for field in FACT_SCHEMA}
    for role in ("head", "tail"):
        is_new = pc.starts_with(columns[role], NEW_ENTITY_PREFIX)
        derived_kinds = pc.if_else(is_new, "new", "known").cast(TEXT)
        columns[f"{role}_kind"] = pc.coalesce(columns[f"{role}_kind"], derived_kinds)
    return pa.table(columns, schema=FACT_SCHEMA)
