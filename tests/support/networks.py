"""Small inputs for encoders and heads, and the inputs of a trained model's network."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from factloom.execution.device import CPU
from factloom.io.datasets.splits import read_bags
from factloom.nn.batches import BagBatch, DenseBatch, NetworkInputs
from factloom.nn.heads.base import HeadInput
from factloom.nn.tokenized_bags import TokenBatch
from tests.support.factories import write_jsonl

INPUT_SIZE, ENTITY_SIZE, WORD_SIZE, VOCABULARY_SIZE = 6, 4, 3, 20
ROW_LENGTHS = [7, 2, 9]
ROW_SPANS = [((1, 3), (4, 5)), ((1, 2), (0, 1)), ((6, 9), (2, 3))]  # head and tail


def randomize_parameters(module, std=0.6):
    """Return `module` in evaluation mode, with normally distributed trainable parameters."""
    for parameter in module.parameters():
        if parameter.requires_grad:
            nn.init.normal_(parameter, std=std)
    return module.eval()


def make_dense_batch(**fields):
    """Return a `DenseBatch` in which all but `fields` are None."""
    return DenseBatch(**dict.fromkeys(DenseBatch._fields) | fields)


def make_head_input(bag_sizes, row_vectors=None):
    """Return bags with random entity and name vectors. `row_vectors` are random by default."""
    sizes, bag_count = torch.tensor(bag_sizes), len(bag_sizes)
    pairs = BagBatch(
        row_bag_ids=torch.arange(bag_count).repeat_interleave(sizes),
        row_offsets=F.pad(sizes.cumsum(0), (1, 0)),
        names=None,
        name_offsets=None,
        dense=make_dense_batch(
            vectors=torch.randn(bag_count, 2, ENTITY_SIZE),
            has_vector=torch.ones(bag_count, 2, dtype=torch.bool),
        ),
    )
    if row_vectors is None:
        row_vectors = torch.randn(sum(bag_sizes), INPUT_SIZE)
    return HeadInput(row_vectors, pairs, torch.randn(bag_count, 2, WORD_SIZE), None)


def make_token_batch(syntax=None):
    """Return random tokens with ROW_LENGTHS and ROW_SPANS. The first two rows form one bag."""
    distances = [
        [index - min(max(index, start), end - 1) for start, end in spans]
        for length, spans in zip(ROW_LENGTHS, ROW_SPANS, strict=True)
        for index in range(length)
    ]
    ids = torch.randint(5, VOCABULARY_SIZE, [len(distances)]).numpy()
    lengths, bag_indices = np.array(ROW_LENGTHS), np.array([0, 0, 1])
    return TokenBatch(ids, np.array(distances), syntax, lengths, bag_indices, CPU)


def make_bags(instances, directory):
    return read_bags(write_jsonl(directory / "bags.jsonl", instances))


def build_network_inputs(model, bags):
    classifier = model.classifier
    features = classifier.feature_extractor.extract_features(bags.pair_entity_hashes)
    return NetworkInputs.from_bags(bags, classifier.tokenizer, features, model.config)
