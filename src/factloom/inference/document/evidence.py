"""Observations as rows of a table, with their entities and their passages."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import expit

from factloom.data.documents import DocumentBatch, EntityKind
from factloom.io.fact_schema import EVIDENCE, TEXT
from factloom.utils.arrays import Array, compute_offsets, factorize_values, sort_unique

KIND_NAMES = pa.array([kind.name.lower() for kind in EntityKind], TEXT)


def describe_observations(observations: Array, batch: DocumentBatch) -> pa.Table:
    """Return a row for each observation: its fields, its ends' columns, and its `evidence`."""
    mentions = batch.mentions[observations["mentions"]]
    columns = {
        name: observations[name] for name in ("pair_hash", "relation", "score_logit", "logit")
    }
    for role, entities in zip(("head", "tail"), mentions["entity"].T, strict=True):
        rows = batch.entities.take(entities)
        columns |= {
            role: rows["id"],
            f"{role}_name": rows["name"],
            f"{role}_kind": KIND_NAMES.take(rows["kind"]),
            f"{role}_type": rows["type"],
        }
    return pa.table(columns | {"evidence": _build_evidence(mentions, observations["logit"], batch)})


def _build_evidence(mentions: Array, logits: Array, batch: DocumentBatch) -> pa.Array:
    """The passage of `mentions` [n, 2] runs from the first one's sentence to the last one's."""
    sentence_starts = batch.sentences["start"].to_numpy().astype(np.int64)
    sentence_ends = sentence_starts + pc.utf8_length(batch.sentences["text"]).to_numpy()
    sentences = np.sort(mentions["sentence"], axis=1)
    documents = batch.sentences["document_index"].to_numpy()[sentences[:, 0]]
    starts, ends = sentence_starts[sentences[:, 0]], sentence_ends[sentences[:, 1]]
    origins = sentence_starts[mentions["sentence"]] - starts[:, None]
    spans = np.stack([origins + mentions["start"], origins + mentions["end"]], axis=2)

    document_offsets = batch.documents["offset"].to_numpy()[documents]
    is_distinct = np.column_stack([np.ones(len(sentences), bool), np.diff(sentences)[:, 0] > 0])
    bounds = np.stack([sentence_starts[sentences], sentence_ends[sentences]], axis=2)
    bounds = (bounds + document_offsets[:, None, None])[is_distinct]
    passage_rows, passage_ids = factorize_values(
        sentences[:, 0].astype(np.int64) << 32 | sentences[:, 1]
    )
    ranges = np.column_stack([documents, starts, ends])[passage_rows]
    columns = [
        batch.documents["id"].take(documents).combine_chunks(),
        _slice_texts(batch.documents["text"], ranges).take(passage_ids),
        *(_build_ranges(spans[:, end].astype(np.int32)) for end in (0, 1)),
        pa.array(expit(logits.astype(float))),
        pa.array(document_offsets + starts),
        pa.ListArray.from_arrays(compute_offsets(is_distinct.sum(1)), _build_ranges(bounds)),
    ]
    return pa.StructArray.from_arrays(columns, type=EVIDENCE)


def _slice_texts(texts: pa.ChunkedArray, ranges: Array) -> pa.Array:
    """`ranges` [n, 3] are an index into `texts`, a start and an end."""
    indices = sort_unique(ranges[:, 0])
    strings = dict(zip(indices.tolist(), texts.take(indices).to_pylist(), strict=True))
    return pa.array([strings[index][start:end] for index, start, end in ranges.tolist()], TEXT)


def _build_ranges(bounds: Array) -> pa.Array:
    return pa.ListArray.from_arrays(np.arange(0, bounds.size + 1, 2), bounds.ravel())
