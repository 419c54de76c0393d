"""The loss of a batch of windows. A fact that the graph lacks is a negative only as far as the
graph rules it out, since it may be true."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor
from torch.nn import functional as F

from factloom.config.schema import AlignmentConfig
from factloom.execution.device import copy_to_device
from factloom.kg.graph import Graph
from factloom.linking.counts import SparseCounter
from factloom.nn.document.batches import Pairs, WindowBatch
from factloom.nn.document.network import DocumentNetwork, DocumentOutput
from factloom.nn.document.windows import Windows
from factloom.supervision.splits import TEST, assign_splits
from factloom.training.document.knowledge import GraphKnowledge
from factloom.training.document.labels import FactTable
from factloom.utils.arrays import Array
from factloom.utils.hashing import hash_unordered_pairs

NAME_DROPOUT, TYPE_DROPOUT = 0.5, 0.5  # of the graph's entities, so that they resemble new ones
UNLINKED_PAIR_FRACTION = 0.5  # of the pairs with an end that the graph lacks, which are scored
# The weights of a plausible negative: with such an end, and where the graph has no other value.
UNLINKED_WEIGHT, MISSING_VALUE_WEIGHT = 0.01, 0.1
IMPLAUSIBILITY_EXPONENT = 4
ROLE_LOSS_WEIGHT = 0.1


@dataclass(frozen=True)
class Objective:
    graph: Graph  # without the held-out pairs
    knowledge: GraphKnowledge
    positives: FactTable
    rejected: FactTable
    pair_draw_counts: SparseCounter  # by unordered hash, of the pairs of graph entities
    config: AlignmentConfig

    def compute_loss(
        self, network: DocumentNetwork, windows: Windows, rng: np.random.Generator
    ) -> Tensor:
        """Return the sum of the binary cross-entropies of the pairs and of the entities' roles."""
        entities = windows.entities.values
        pairs = self._sample_pairs(windows, rng)
        hides_name, hides_types = rng.random((2, len(entities))) < [[NAME_DROPOUT], [TYPE_DROPOUT]]
        batch = WindowBatch.from_windows(windows, pairs, self.graph, network.device, hides_types)
        output = network(batch.hide_names(hides_name & (entities["node"] >= 0)))
        plausibility, is_described, has_role = (
            copy_to_device(array, network.device) for array in self._describe_entities(entities)
        )
        role_loss = F.binary_cross_entropy_with_logits(
            output.role_logits, plausibility, is_described.float(), reduction="sum"
        )
        plausibility = plausibility.where(is_described, output.role_logits.detach().sigmoid())
        pair_loss = self._compute_pair_loss(output, entities, pairs, plausibility, has_role)
        return pair_loss + ROLE_LOSS_WEIGHT * role_loss

    def _sample_pairs(self, windows: Windows, rng: np.random.Generator) -> Pairs:
        """Drop the pairs of the test split, and some of those that the graph cannot label."""
        pairs, entities = Pairs.from_windows(windows), windows.entities.values
        hashes, is_linked = entities["hash"][pairs.entities], entities["node"] >= 0
        is_test = assign_splits(hash_unordered_pairs(hashes), self.config) == TEST
        is_kept = (is_linked | (entities["value_type"] > 0))[pairs.entities].all(1)
        is_kept |= rng.random(len(hashes)) < UNLINKED_PAIR_FRACTION
        for table in (self.positives, self.rejected):
            is_kept[table.find_facts(hashes)[0]] = True
        return pairs.select_pairs(is_kept & ~(is_test & is_linked[pairs.entities].all(1)))

    def _describe_entities(self, entities: Array) -> tuple[Array, Array, Array]:
        """Return the plausibility [entities, 2, R] of each role, a mask [entities, 1, 1] of where
        it is known, and a mask of the roles that the graph lists."""
        profiles, nodes = self.knowledge.profiles, entities["node"]
        plausibility, is_described = profiles.roles.compute_plausibility(self.graph, nodes)
        has_role = self.knowledge.has_role[nodes.clip(min=0)].toarray() * (nodes >= 0)[:, None] > 0
        has_role, is_value = has_role.reshape(plausibility.shape), entities["value_type"] > 0
        plausibility[has_role] = 1
        plausibility[is_value, 1] = profiles.takes_type[entities["value_type"][is_value]]
        return plausibility, (is_described | is_value)[:, None, None], has_role

    def _compute_pair_loss(
        self,
        output: DocumentOutput,
        entities: Array,
        pairs: Pairs,
        plausibility: Tensor,
        has_role: Tensor,
    ) -> Tensor:
        ends, device = entities[pairs.entities], output.logits.device
        labels, is_rejected = np.zeros((2, *output.logits.shape), bool)
        labels[self.positives.find_facts(ends["hash"])] = True
        is_rejected[self.rejected.find_facts(ends["hash"])] = True
        is_rejected[ends["is_unrelated"][:, 0]] = True
        is_unlinked = ((ends["node"] < 0) & (ends["value_type"] == 0)).any(1, keepdims=True)
        arrays = (
            labels & ~is_rejected,
            labels | is_rejected,
            is_unlinked,
            pairs.entities,
            self.knowledge.is_keyed_by_tail,
            self.knowledge.profiles.functionality.clip(min=MISSING_VALUE_WEIGHT).astype(np.float32),
            self._compute_pair_weights(ends)[:, None],
        )
        targets, is_certain, unlinked, indices, is_keyed_by_tail, functionality, pair_weights = (
            copy_to_device(array, device) for array in arrays
        )
        heads, tails = indices.T
        has_existing_value = has_role[tails, 1].where(is_keyed_by_tail, has_role[heads, 0])
        base = functionality.where(~targets.any(1, keepdim=True), 1)
        base = base.where(has_existing_value, MISSING_VALUE_WEIGHT).where(
            ~unlinked, UNLINKED_WEIGHT
        )
        implausibility = 1 - plausibility[heads, 0] * plausibility[tails, 1]
        weights = base + (1 - base) * implausibility**IMPLAUSIBILITY_EXPONENT
        weights = weights.masked_fill_(is_certain, 1) * pair_weights
        return F.binary_cross_entropy_with_logits(
            output.logits, targets.float(), weights, reduction="sum"
        )

    def _compute_pair_weights(self, ends: Array) -> Array:
        """Give each pair of graph entities the same total weight, however often it is drawn."""
        draw_counts = self.pair_draw_counts[hash_unordered_pairs(ends["hash"])].clip(min=1)
        weights, is_linked = np.ones(len(ends), np.float32), (ends["node"] >= 0).all(1)
        inverse_counts = 1 / draw_counts[is_linked]
        weights[is_linked] = inverse_counts * len(inverse_counts) / inverse_counts.sum()
        return weights
