import numpy as np
import torch
from torch.testing import assert_close

import factloom
from factloom.nn.heads.base import Targets
from tests.support.factories import make_instance
from tests.support.networks import build_network_inputs, make_bags


def load_network_and_inputs(model_directory, instances, directory):
    model, bags = factloom.load(model_directory), make_bags(instances, directory)
    return model.classifier.networks[0], build_network_inputs(model, bags), np.arange(len(bags))


def test_network_without_graph_features_has_finite_gradients_and_uniform_readout(
    trained_model, tmp_path
):
    instances = [make_instance("Ann", "NA", "Rome", "{h} of {t}")]
    network, inputs, bag_indices = load_network_and_inputs(trained_model, instances, tmp_path)
    targets = Targets(torch.eye(1, 2, device=network.device), None)
    network.compute_loss(inputs, bag_indices, targets).backward()
    gradients = [weight.grad for weight in network.parameters() if weight.grad is not None]
    assert all(gradient.to_dense().isfinite().all() for gradient in gradients)
    row_vectors = network.encode_rows(inputs.texts, bag_indices).vectors
    output = network.head(network.build_head_input(row_vectors, inputs, bag_indices))
    assert_close(output.node_weights[0].cpu(), torch.tensor([1, 1, 1, 0, 0, 0, 0, 0, 1]) / 4)


def test_support_logits_train_only_the_support_classifier(toy_dataset, trained_model, tmp_path):
    instances = toy_dataset.rows["test"]
    network, inputs, bag_indices = load_network_and_inputs(trained_model, instances, tmp_path)
    row_vectors = network.encode_rows(inputs.texts, bag_indices).vectors
    network.compute_support_logits(row_vectors).sum().backward()
    names = {name for name, weight in network.named_parameters() if weight.grad is not None}
    assert names and all(name.startswith("support_classifier.") for name in names)
