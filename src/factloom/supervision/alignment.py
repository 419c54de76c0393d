"""The result of aligning a corpus with a graph."""

from dataclasses import dataclass
from typing import Any

from factloom.data.bags import Bags
from factloom.io.datasets.splits import Dataset
from factloom.kg.graph import Graph
from factloom.supervision.labels import label_bags
from factloom.supervision.pairs import PairDataset
from factloom.supervision.statistics import LabelStatistics


@dataclass(frozen=True)
class Alignment:
    graph: Graph
    target_relations: tuple[str, ...]  # that the user selected, if any
    pairs: PairDataset  # every pair that co-occurs in a sentence
    label_statistics: LabelStatistics
    dataset: Dataset  # its test split may be a sample
    summary: dict[str, Any]

    def assign_labels(self, bags: Bags) -> Bags:
        """Label `bags` from the graph, with the relations of the training split."""
        return label_bags(bags, self.graph).reindex_labels(self.dataset.train.relations)
