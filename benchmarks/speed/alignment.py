"""Alignment time, relative to sentence splitting and dictionary matching alone.

Both sides start from texts in memory and a dictionary that is already built.
"""

from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import sentencex

from benchmarks.measurement import print_table, time_call
from factloom.api.arguments import load_graph
from factloom.config.schema import AlignmentConfig, Config
from factloom.execution.backends import open_executor
from factloom.io.corpus import read_corpus
from factloom.linking.alias_table import AliasTable
from factloom.supervision.labels import read_target_relations
from factloom.supervision.pairs import build_pair_dataset

ROUND_COUNT = 3  # each runs every task once; the median is reported


def measure_alignment(data: Path, /) -> None:
    """Time alignment against sentencex and daachorse. Needs `pip install daachorse`.

    Parameters
    ----------
    data
        The directory with wiki/.
    """
    import daachorse  # not a dependency of the project

    documents = list(read_corpus(data / "wiki/corpus"))
    graph = load_graph(data / "wiki/kg", Config())
    relations = read_target_relations(data / "wiki/targets.txt", graph)
    config = AlignmentConfig(any_case=False)
    aliases = AliasTable.load(graph, False, config.primary_language)
    automaton = daachorse.CharwiseDoubleArrayAhoCorasick(sorted({*aliases.spellings.to_pylist()}))

    def apply_to_texts(function: Callable[[str], object]) -> None:
        deque((function(document.text) for document in documents), maxlen=0)

    def align_corpus(thread_count: int, new_entities: bool = False) -> None:
        pa.set_cpu_count(thread_count)
        settings = config.model_copy(update={"new_entities": new_entities})
        with open_executor() as executor:
            build_pair_dataset(documents, graph, settings, relations, None, executor)

    tasks = {
        "sentencex": partial(apply_to_texts, partial(sentencex.get_sentence_boundaries, "en")),
        "daachorse": partial(apply_to_texts, automaton.find_overlapping),
        "alignment, one thread": partial(align_corpus, 1),
        "alignment": partial(align_corpus, pa.cpu_count()),
        "alignment with new entities": partial(align_corpus, pa.cpu_count(), True),
    }
    rounds = [[time_call(task) for task in tasks.values()] for _ in range(ROUND_COUNT)]
    medians = dict(zip(tasks, np.median(rounds, axis=0).tolist(), strict=True))
    baseline = medians["sentencex"] + medians["daachorse"]
    print_table(
        [
            {"task": name, "time": seconds, "ratio": seconds / baseline}
            for name, seconds in medians.items()
        ]
    )
