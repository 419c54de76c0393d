"""A model's scores on labeled bags, in the form that the metrics take."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from factloom.data.bags import Bags
from factloom.errors import InputError
from factloom.inference.predictor import Predictor
from factloom.inference.probability import compute_probabilities
from factloom.io.kg.tables import read_relation_list
from factloom.metrics.ranking import LabeledScores
from factloom.model.model import Model
from factloom.utils.arrays import Array
from factloom.utils.progress import log

RankingColumn = Literal["score", "probability"]


class BagScores(NamedTuple):
    """Each `RankingColumn` is the name of a field."""

    score: Array  # [bags, relations]
    probability: Array  # [bags, relations]
    na_score: Array  # [bags]


def sort_by_hash(bags: Bags) -> Bags:
    """Make ties independent of the file's order, since a file may be sorted by label."""
    return bags.select_bags(np.lexsort((bags.pair_entity_hashes[:, 0], bags.pair_hashes)))


def read_evaluated_relations(
    path: Path, model_relations: Collection[str], bags: Bags
) -> tuple[str, ...]:
    """Return the relation ids that `path` lists, of which one must be in `model_relations`."""
    listed = read_relation_list(path)
    if not listed.keys() & set(model_relations):
        raise InputError(path, "lists none of the model's relations. Give their ids.")
    if unknown := sorted(listed.keys() - {*model_relations, *bags.relations}):
        message = "%s lists relations that are in neither the model nor the evaluated file: %s"
        log.warning(message, path, ", ".join(unknown))
    return tuple(listed)


@dataclass
class Evaluator:
    predictor: Predictor
    rank_by: RankingColumn = "score"
    relation_subset: Collection[str] | None = None  # the relations to evaluate; by default, all
    _score_cache: list[tuple[Bags, BagScores]] = field(default_factory=list)

    @property
    def model(self) -> Model:
        return self.predictor.model

    def score_bags(self, bags: Bags) -> BagScores:
        """Return the scores of `bags`, which are cached by identity for the other protocols."""
        for cached_bags, scores in self._score_cache:
            if cached_bags is bags:
                return scores
        empty = np.empty((0, len(self.model.relations)), np.float32)
        chunks = [BagScores(empty, empty, empty[:, 0])]
        for scored in self.predictor.score_bags(bags):
            probabilities = compute_probabilities(self.model, scored)
            chunks.append(BagScores(scored.scores, probabilities, scored.na_scores))
        scores = BagScores(*map(np.concatenate, zip(*chunks, strict=True)))
        self._score_cache.append((bags, scores))
        return scores

    def compute_labeled_scores(
        self, bags: Bags, rank_by: RankingColumn | None = None
    ) -> LabeledScores:
        """Pair the scores of `bags` with their labels. Unknown relations count as missed facts."""
        evaluated = set(self.relation_subset or (*self.model.relations, *bags.relations))
        columns = [index for index, name in enumerate(self.model.relations) if name in evaluated]
        relations = tuple(self.model.relations[index] for index in columns)
        unknown = tuple(sorted(evaluated - set(relations)))
        if (unscored_counts := bags.reindex_labels(unknown).labels.sizes).any():
            names = ", ".join(name for name in unknown if name in bags.relations)
            message = "%d facts count as missed, since the model does not know %s"
            log.warning(message, unscored_counts.sum(), names)
        scores = getattr(self.score_bags(bags), rank_by or self.rank_by)
        return LabeledScores(
            relations,
            np.ascontiguousarray(scores[:, columns]),
            bags.reindex_labels(relations).to_multi_hot(),
            unscored_counts,
            bags.pair_hashes,
        )
