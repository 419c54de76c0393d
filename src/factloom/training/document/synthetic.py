"""Synthetic one-sentence windows, which teach that a denial or a list states no fact."""

import numpy as np
import pyarrow as pa

from factloom.data.bags import Bags
from factloom.data.documents import DOCUMENT_SCHEMA, ENTITY_SCHEMA, SENTENCE_SCHEMA, DocumentBatch
from factloom.data.spans import MENTION, argsort_spans
from factloom.kg.graph import Graph
from factloom.nn.document.windows import WindowBuilder, Windows
from factloom.text.vocabulary import Vocabulary
from factloom.training.augmentation.hard_negatives import BALANCED_TRANSFORMS, transform_sentences


def build_synthetic_windows(
    train: Bags, count: float, vocabulary: Vocabulary, graph: Graph, seed: int
) -> Windows:
    """Return about `count` hard negatives from the facts of `train`, and as many positives."""
    bags = transform_sentences(train, BALANCED_TRANSFORMS, count, seed)
    windows = WindowBuilder(_convert_bags(bags), vocabulary, graph).split_sentences()
    entities = windows.entities.values
    entities["is_unrelated"] = bags.labels.sizes[entities["source"] // 2] == 0
    return windows


def _convert_bags(bags: Bags) -> DocumentBatch:
    """Each of `bags` has one sentence, and two entity rows of its own."""
    indices, texts = np.arange(len(bags)), bags.sentences["text"]
    zeros, nulls = np.zeros_like(indices), bags.sentences["document"]
    mentions = np.zeros(2 * len(bags), MENTION)
    mentions["document"] = mentions["sentence"] = np.repeat(indices, 2)
    mentions["start"], mentions["end"] = bags.rows.values[:, 1:].reshape(-1, 2).T
    mentions["entity"], mentions["confidence"] = bags.pairs.ravel(), 1
    ids = bags.entities["id"]
    return DocumentBatch(
        pa.table([nulls, texts, nulls, zeros], schema=DOCUMENT_SCHEMA),
        pa.table([texts, nulls, indices, zeros, zeros], schema=SENTENCE_SCHEMA),
        mentions[argsort_spans(mentions)],
        pa.table([ids, ids, np.tile(zeros, 2), pa.nulls(len(ids))], schema=ENTITY_SCHEMA),
    )
