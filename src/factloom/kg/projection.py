"""Relation-specific projections of entity vectors, as in TransH and TransR."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from factloom.utils.arrays import Array


def project_vectors(vectors: Tensor, relations: Array, projections: Tensor | None) -> Tensor:
    """Project `vectors` [k, n, dimension] into the spaces of the `relations` [n].

    For each relation, `projections` holds a hyperplane normal (TransH, Wang et al. 2014) or a
    matrix (TransR, Lin et al. 2015). If it is None, `vectors` is returned unchanged.
    """
    if projections is None or not len(relations):
        return vectors
    if projections.dim() == 2:
        normals = F.normalize(projections).index_select(0, torch.from_numpy(relations))
        return vectors - (vectors * normals).sum(2, keepdim=True) * normals
    order = np.argsort(relations, kind="stable")
    group_sizes = np.bincount(relations).tolist()
    groups = vectors.index_select(1, torch.from_numpy(order)).split(group_sizes, 1)
    products = [group @ matrix.T for group, matrix in zip(groups, projections, strict=False)]
    projected = torch.cat(products, 1).index_select(1, torch.from_numpy(np.argsort(order)))
    return projected / projected.norm(dim=2, keepdim=True).clamp(min=1)
