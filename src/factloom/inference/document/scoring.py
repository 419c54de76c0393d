"""The document network applied to windows."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import torch

from factloom.execution.device import map_over_cores, use_deterministic_algorithms
from factloom.kg.graph import Graph
from factloom.nn.document.batches import Pairs, WindowBatch, generate_batches
from factloom.nn.document.network import DocumentNetwork
from factloom.nn.document.windows import Windows
from factloom.utils.arrays import Array

T = TypeVar("T")

BATCH_TOKENS = 2000


class ScoredWindows(NamedTuple):
    """The fields of `DocumentOutput`, with the windows and pairs that they describe."""

    windows: Windows
    pairs: Pairs
    logits: Array
    mention_logits: Array
    role_logits: Array


def score_windows(
    network: DocumentNetwork, windows: Windows, graph: Graph, reduce: Callable[[ScoredWindows], T]
) -> Iterator[T]:
    """Score `windows` in batches of similar length, and yield what `reduce` makes of each.

    Each window is read twice, as written and with its names hidden, and the logits are averaged.
    The second reading cannot recall what training said about a name.
    """

    @torch.inference_mode()
    def score_batch(indices: Array) -> T:
        batch_windows = windows[indices]
        pairs = Pairs.from_windows(batch_windows)
        batch = WindowBatch.from_windows(batch_windows, pairs, graph, network.device)
        hidden = batch.hide_names(batch_windows.entities.values["value_type"] == 0)
        views = zip(network(batch), network(hidden), strict=True)
        outputs = (((first + second) / 2).cpu().numpy() for first, second in views)
        return reduce(ScoredWindows(batch_windows, pairs, *outputs))

    batches = list(generate_batches(windows.tokens.sizes, BATCH_TOKENS))
    with use_deterministic_algorithms(network.device):
        yield from map_over_cores(score_batch, batches, network.device)
