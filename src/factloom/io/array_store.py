"""Arrays, tables and records in one Arrow file, which is memory-mapped rather than read."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa


@dataclass(frozen=True)
class RecordSchema:
    """The stored form of a dataclass. Both mappings lead from a stored key to an attribute name.

    `derived` are cached properties, which are stored so that opening the file computes nothing.
    """

    name: str
    fields: Mapping[str, str]
    derived: Mapping[str, str] = field(default_factory=dict)


Schemas = Mapping[type, RecordSchema]


def write_arrays(
    content: Mapping[str, Any], derived: Mapping[str, Any], schemas: Schemas, path: Path
) -> None:
    """Write arrays, Arrow tables, JSON values and instances of the classes in `schemas`.

    The values of `derived` can be recomputed from `content`, so a reader may skip them.
    """
    cells: list[pa.Array] = []
    cell_indices: dict[int, int] = {}  # by object identity, so that shared values are stored once

    def add_cell(value: object, build_column: Callable[[], pa.Array]) -> int:
        if id(value) not in cell_indices:
            cell_indices[id(value)] = len(cells)
            column = build_column()
            cells.append(pa.LargeListArray.from_arrays([0, len(column)], column))
        return cell_indices[id(value)]

    def encode_attributes(record: object, attributes: Mapping[str, str]) -> dict[str, Any]:
        return {key: encode_value(getattr(record, name)) for key, name in attributes.items()}

    def encode_value(value: Any) -> dict[str, Any]:
        if isinstance(value, np.ndarray):
            index = add_cell(value, lambda: pa.array(value.ravel().view(np.uint8)))
            return {"array": index, "dtype": value.dtype.str, "shape": value.shape}
        if isinstance(value, pa.Array):
            return {"column": add_cell(value, lambda: value)}
        if isinstance(value, pa.Table):
            return {"table": add_cell(value, lambda: _to_struct_array(value))}
        if schema := schemas.get(type(value)):
            return {
                "record": schema.name,
                "fields": encode_attributes(value, schema.fields),
                "derived": encode_attributes(value, schema.derived),
            }
        return {"value": value}

    outline = [{key: encode_value(x) for key, x in part.items()} for part in (content, derived)]
    column_names = list(map(str, range(len(cells))))
    batch = pa.record_batch(cells, column_names, metadata={"outline": json.dumps(outline)})
    with path.open("wb") as file, pa.ipc.new_file(file, batch.schema) as writer:
        writer.write(batch)


def read_arrays(path: Path, schemas: Schemas, with_derived: bool = True) -> dict[str, Any]:
    """Return the stored values, with read-only arrays. Only classes in `schemas` are built."""
    cells = pa.ipc.open_file(pa.memory_map(str(path))).get_batch(0)
    classes = {schema.name: record_class for record_class, schema in schemas.items()}

    def decode_attributes(nodes: dict[str, Any], attributes: Mapping[str, str]) -> dict[str, Any]:
        return {name: decode_value(nodes[key]) for key, name in attributes.items() if key in nodes}

    def decode_value(node: dict[str, Any]) -> Any:
        match node:
            case {"array": index, "dtype": dtype, "shape": shape}:
                return cells[index].values.to_numpy().view(dtype).reshape(shape)
            case {"column": index}:
                return cells[index].values
            case {"table": index}:
                return pa.Table.from_struct_array(cells[index].values)
            case {"record": name, "fields": fields, "derived": properties}:
                schema = schemas[classes[name]]
                record = classes[name](**decode_attributes(fields, schema.fields))
                if with_derived:
                    vars(record).update(decode_attributes(properties, schema.derived))
                return record
        return node["value"]

    content, derived = json.loads(cells.schema.metadata[b"outline"])
    nodes = content | derived if with_derived else content
    return {key: decode_value(node) for key, node in nodes.items()}


def _to_struct_array(table: pa.Table) -> pa.Array:
    columns = [x.chunk(0) if x.num_chunks == 1 else x.combine_chunks() for x in table.columns]
    return pa.StructArray.from_arrays(columns, table.column_names)
