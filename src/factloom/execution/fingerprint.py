"""Digests of in-memory values, which name the checkpoints that are computed from them."""

import json
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash
from pydantic import BaseModel
from torch import Tensor, nn


def compute_fingerprint(value: object) -> str:
    """Return 16 hex digits that depend on the content of `value`."""
    digest = xxhash.xxh3_128()
    for buffer in _iterate_buffers(value):
        digest.update(buffer)
    return digest.hexdigest()[:16]


def _iterate_buffers(value: Any) -> Iterator[Any]:
    if isinstance(value, nn.Module):
        yield from _iterate_buffers([*value.parameters(), *value.buffers()])
    elif isinstance(value, Tensor):
        yield from _iterate_buffers(value.detach().cpu().numpy())
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype}{value.shape}".encode()
        yield np.ascontiguousarray(value)
    elif isinstance(value, pa.Table):
        yield from (batch.serialize() for batch in value.combine_chunks().to_batches(50_000))
    elif isinstance(value, BaseModel):
        yield value.model_dump_json().encode()
    elif is_dataclass(value):
        yield from _iterate_buffers([getattr(value, f.name) for f in fields(value) if f.compare])
    elif isinstance(value, frozenset):
        yield from _iterate_buffers(sorted(value))
    elif isinstance(value, list | tuple):
        yield f"[{len(value)}".encode()
        for item in value:
            yield from _iterate_buffers(item)
    else:
        yield f"{json.dumps(value)},".encode()
