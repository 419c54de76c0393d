"""Training of TransE (Bordes et al. 2013), TransH, TransR, and PTransE (Lin et al. 2015)."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from factloom.config.schema import EmbeddingConfig
from factloom.kg.graph import Graph
from factloom.kg.negative_sampling import NegativeSampler
from factloom.kg.projection import project_vectors
from factloom.utils.arrays import Array
from factloom.utils.progress import track_progress

MIN_STEPS = 400  # a small graph gets more epochs, because each epoch is a single step
METHODS = ("transe", "transh", "transr", "ptranse")
TRANSR_WARMUP_FRACTION = 0.75  # of the steps, in which TransR trains as TransE
PROJECTION_LEARNING_RATE = 0.001
ORTHOGONALITY_WEIGHT = 0.25


@dataclass(frozen=True)
class GraphEmbedding:
    """Vectors inside the unit ball such that head + relation ≈ tail."""

    entities: Array  # [entities, dimension]
    relations: Array  # [2 × relations, dimension]: the relations, then their inverses
    projections: Array | None  # see `project_vectors`

    def project_entities(self, relation: int) -> Tensor:
        """Return the entity vectors [entities, dimension] in the space of `relation`."""
        projection = None
        if self.projections is not None:
            projection = torch.from_numpy(self.projections[relation, None])
        vectors = torch.from_numpy(self.entities)[:, None]
        return project_vectors(vectors, np.zeros(1, int), projection)[:, 0]


class EmbeddingTable:
    """Vectors trained by row-wise Adagrad, so that a step touches only the gathered rows."""

    def __init__(
        self, row_count: int, dimension: int, learning_rate: float, generator: torch.Generator
    ):
        self.vectors = F.normalize(torch.randn(row_count, dimension, generator=generator))
        self._squared_gradients = torch.full((row_count,), 1e-12)
        self._learning_rate = learning_rate

    def gather_rows(self, rows: Array) -> Tensor:
        """Return the vectors of `rows`, for a loss whose gradient `apply_gradient` then applies."""
        unique_rows, inverse = np.unique(rows, return_inverse=True)
        self._rows = torch.from_numpy(unique_rows).long()
        self._leaf = self.vectors.index_select(0, self._rows).requires_grad_()
        return self._leaf.index_select(0, torch.from_numpy(inverse).long())

    @torch.no_grad()
    def apply_gradient(self, learning_rate_scale: float) -> None:
        """Update the gathered rows, and project them back into the unit ball."""
        gradient = self._leaf.grad
        assert gradient is not None
        self._squared_gradients[self._rows] += gradient.norm(dim=1) ** 2 / gradient.shape[1]
        learning_rate = learning_rate_scale * self._learning_rate
        step_sizes = learning_rate * self._squared_gradients[self._rows].rsqrt()
        updated = self._leaf.addcmul_(gradient, step_sizes[:, None], value=-1)
        updated /= updated.norm(dim=1, keepdim=True).clamp_(min=1)
        self.vectors.index_copy_(0, self._rows, updated)


def train_embedding(
    graph: Graph, method: str, dimension: int, config: EmbeddingConfig, seed: int
) -> GraphEmbedding:
    """Embed `graph` in `dimension` dimensions with `method`, which is one of `METHODS`."""
    generator, relation_count = torch.Generator().manual_seed(seed), len(graph.relations)
    entities = EmbeddingTable(graph.entity_count, dimension, config.learning_rate, generator)
    relations = EmbeddingTable(2 * relation_count, dimension, config.learning_rate, generator)
    projections = None
    if method == "transh":
        projections = torch.randn(relation_count, dimension, generator=generator) / dimension**0.5
    elif method == "transr":
        projections = torch.eye(dimension).repeat(relation_count, 1, 1)
    if len(graph.adjacency.codes):
        sampler = NegativeSampler(graph, method == "ptranse", np.random.default_rng(seed))
        batch_size = min(config.batch_size, len(graph.triples))
        step_count = max(MIN_STEPS, math.ceil(config.epochs * len(graph.triples) / batch_size))
        optimizer = None
        if projections is not None:
            optimizer = torch.optim.Adam([projections.requires_grad_()], PROJECTION_LEARNING_RATE)
        for step in track_progress(range(step_count), "Embedding the graph"):
            is_warmup = method == "transr" and step < step_count * TRANSR_WARMUP_FRACTION
            _compute_loss(
                sampler, batch_size, entities, relations, None if is_warmup else projections, config
            ).backward()
            scale = min(1, (step_count - step) / max(1, config.cool_down * step_count))
            entities.apply_gradient(scale)
            relations.apply_gradient(scale)
            if optimizer:
                optimizer.step()
                optimizer.zero_grad()
    if method != "ptranse":
        relations.vectors[relation_count:] = -relations.vectors[:relation_count]
    if projections is not None:
        projections = projections.detach()
        projections = F.normalize(projections) if method == "transh" else projections
    return GraphEmbedding(
        entities.vectors.numpy(),
        relations.vectors.numpy(),
        None if projections is None else projections.numpy(),
    )


def _compute_loss(
    sampler: NegativeSampler,
    batch_size: int,
    entities: EmbeddingTable,
    relations: EmbeddingTable,
    projections: Tensor | None,
    config: EmbeddingConfig,
) -> Tensor:
    """Sample a batch of triples and paths, and return its summed margin ranking loss."""
    find_nearest = partial(_find_nearest_entities, entities.vectors, relations.vectors)
    positives, negatives = sampler.sample_triples(batch_size, find_nearest, config.candidates)
    paths, has_second_step = sampler.sample_paths(batch_size)

    entity_rows = [positives[:, 0], positives[:, 2], negatives[:, 0], negatives[:, 2]]
    vectors = entities.gather_rows(np.concatenate(entity_rows))
    vectors = vectors.view(4, len(positives), vectors.shape[1])
    head, tail, negative_head, negative_tail = project_vectors(
        vectors, positives[:, 1], projections
    )
    vectors = relations.gather_rows(np.concatenate([positives[:, 1], negatives[:, 1], *paths.T]))
    relation, negative_relation, path_relation, negative_path_relation, first_step, second_step = (
        vectors.split([len(positives)] * 2 + [len(paths)] * 4)
    )
    path = torch.addcmul(first_step, second_step, torch.from_numpy(has_second_step)[:, None])

    loss = _compute_hinge_loss(
        head + relation - tail, negative_head + negative_relation - negative_tail, config.margin
    )
    if projections is not None and projections.dim() == 2:
        # In TransH, a translation should lie in its hyperplane.
        normal = relation - project_vectors(relation[None], positives[:, 1], projections)[0]
        penalty = (normal.square().sum(1) / relation.square().sum(1)).sum()
        loss = loss + ORTHOGONALITY_WEIGHT * penalty
    return loss + _compute_hinge_loss(
        path_relation - path, negative_path_relation - path, 2 * config.margin
    )


def _find_nearest_entities(
    entities: Tensor, relations: Tensor, triples: Array, columns: Array, pool: Array
) -> Array:
    """Return the entity in `pool` that best fits each triple's head (column 0) or tail (2)."""
    signs = torch.from_numpy(columns - 1.0).float()[:, None]
    other_arguments = triples[np.arange(len(triples)), 2 - columns]
    targets = torch.addcmul(entities[other_arguments], relations[triples[:, 1]], signs)
    candidates = entities[pool]
    # Squared distances, minus each target's squared norm, which does not affect the argmin.
    distances = torch.addmm(candidates.square().sum(1), targets, candidates.T, alpha=-2)
    return pool[distances.numpy().argmin(1)]


def _compute_hinge_loss(positive_errors: Tensor, negative_errors: Tensor, margin: float) -> Tensor:
    return F.relu(margin + positive_errors.abs().sum(1) - negative_errors.abs().sum(1)).sum()
