"""The files of a model of format 1: Parquet and safetensors, with no stored indexes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
import safetensors.numpy
from torch import Tensor

from factloom.features.entity_vectors import EntityEmbeddings
from factloom.io.files import compute_file_digest
from factloom.kg.graph import Graph
from factloom.linking.demonyms import DemonymTable
from factloom.linking.disambiguation import AliasStatistics
from factloom.model import format_v2
from factloom.model.schemas import RECORD_SCHEMAS
from factloom.utils.arrays import RaggedArray

TABLE_NAMES = "entities", "relations", "hop_sentences", "hop_entities"


def compute_checksum(path: Path) -> str:
    return compute_file_digest(path)


def get_checksums(manifest: Mapping[str, Any]) -> dict[str, str]:
    return dict(manifest.get("sha256", {}))


def read_content(directory: Path, manifest: Mapping[str, Any]) -> dict[str, Any]:
    """Return the stored values under the keys that format 2 uses."""
    arrays = safetensors.numpy.load_file(directory / "arrays.safetensors")
    tables = {
        name: pq.read_table(directory / f"{name}.parquet").combine_chunks() for name in TABLE_NAMES
    }

    def build_record(prefix: str, record_class: type, **other_fields: Any) -> Any:
        keys = {
            name: f"{prefix}.{key}" for key, name in RECORD_SCHEMAS[record_class].fields.items()
        }
        fields = {name: arrays[key] for name, key in keys.items() if key in arrays}
        return record_class(**fields, **other_fields)

    graph = build_record("graph", Graph, entities=tables["entities"], relations=tables["relations"])
    return {
        **arrays,
        **tables,
        "graph": graph,
        "guarded": graph.remove_pairs(arrays["held_out"]),
        "usage": build_record("usage", AliasStatistics, demonyms=DemonymTable.create_empty()),
        "anchors": build_record("anchors", EntityEmbeddings),
        "companions": build_record("companions", RaggedArray),
        "hop_rows": build_record("hop_rows", RaggedArray),
    }


def upgrade_weights(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    return format_v2.upgrade_weights(weights)
