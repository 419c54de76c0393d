"""The vectorized baselines, compared with their equations applied to one bag at a time."""

from itertools import pairwise

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.testing import assert_close

from factloom.config.schema import EncoderConfig, NetworkConfig
from factloom.nn.encoders.cnn import ConvolutionalEncoder, PiecewiseConvolutionalEncoder
from factloom.nn.encoders.gcn import GraphConvolutionalEncoder
from factloom.nn.encoders.transformer import PassageEncoder
from factloom.nn.heads import hierarchy, pair_query, selective
from factloom.nn.heads.base import Targets
from factloom.nn.relation_tree import build_node_chains
from factloom.nn.spec import NetworkSpec
from factloom.text.hf_tokenizer import SubwordTokenizer
from tests.support.networks import (
    ENTITY_SIZE,
    INPUT_SIZE,
    ROW_LENGTHS,
    ROW_SPANS,
    VOCABULARY_SIZE,
    WORD_SIZE,
    make_head_input,
    make_token_batch,
    randomize_parameters,
)

CLASS_COUNT = 5
BAG_SIZES, LABELS = [3, 1, 4, 2, 2], torch.tensor([2, 2, 2, 0, 4])
CHAINS = torch.from_numpy(build_node_chains([("a", "x"), ("a", "x"), ("a", "y"), ("b", "z")]))
TARGETS = Targets(F.one_hot(LABELS, CLASS_COUNT)[:, 1:].float(), LABELS)


@pytest.fixture(autouse=True)
def use_fixed_seed_and_float32(monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr("factloom.execution.device._has_bfloat16", lambda _: False)


@pytest.fixture
def batch():
    return make_head_input(BAG_SIZES)


def make_config(**settings):
    return NetworkConfig(width=ENTITY_SIZE, dropout=0, **settings)


def make_head(head_class, *arguments, **settings):
    return randomize_parameters(head_class(make_config(**settings), INPUT_SIZE, *arguments))


def assert_matches_reference(head, batch, compute_scores, compute_loss=None, extra_loss=0):
    """Both functions take a bag's index and rows. The default loss is the label's −log score."""
    bags = list(enumerate(batch.sentences.split(BAG_SIZES)))
    scores = torch.stack([compute_scores(*bag) for bag in bags])
    assert_close(head(batch).scores, scores)
    losses = -scores[range(len(bags)), LABELS].log()
    if compute_loss:
        losses = torch.stack([compute_loss(*bag) for bag in bags])
    assert_close(head.compute_loss(batch, TARGETS), losses.mean() + extra_loss)


def compute_class_vectors(head, rows):
    """Return the bag's vector under each class's selective attention."""
    queries = head.diagonal * head.classifier.weight
    return torch.stack([(rows @ query).softmax(0) @ rows for query in queries])


def compute_selective_scores(head, rows):
    return head.classifier(compute_class_vectors(head, rows)).softmax(1).diagonal()


def compute_concat_scores(score, rows, query):
    matrix = torch.cat([score.key.weight, score.query.weight], dim=1)
    hidden = [torch.tanh(matrix @ torch.cat([row, query]) + score.key.bias) for row in rows]
    return torch.stack(hidden) @ score.output


def build_tree_links():
    """Return the parent and the children of each node of CHAINS."""
    root = int(CHAINS.max()) + 1
    parents = {
        child: parent for chain in CHAINS.tolist() for parent, child in pairwise([root, *chain])
    }
    children = {
        node: [child for child in sorted(parents) if parents[child] == node]
        for node in range(root + 1)
    }
    return parents, children


def test_sentence_head_trains_every_row(batch):
    head = make_head(selective.SentenceHead, CLASS_COUNT)
    row_labels = LABELS.repeat_interleave(torch.tensor(BAG_SIZES))
    expected = F.cross_entropy(head.classifier(batch.sentences), row_labels)
    assert_close(head.compute_loss(batch, TARGETS), expected)


def test_at_least_one_head_trains_only_the_best_row(batch):
    head = make_head(selective.AtLeastOneHead, CLASS_COUNT)
    assert_matches_reference(head, batch, lambda _, rows: head.classifier(rows).softmax(1).amax(0))
    batch.sentences.requires_grad_()
    [gradient] = torch.autograd.grad(head.compute_loss(batch, TARGETS), batch.sentences)
    assert [int(rows.sum()) for rows in gradient.any(1).split(BAG_SIZES)] == [1] * len(BAG_SIZES)


def test_selective_attention_matches_equations(batch):
    head = make_head(selective.SelectiveAttentionHead, CLASS_COUNT)
    assert_matches_reference(head, batch, lambda _, rows: compute_selective_scores(head, rows))


def test_relation_aware_attention_within_and_between_bags_matches_equations(batch):
    head = make_head(selective.RelationAwareHead, CLASS_COUNT)
    bags = batch.sentences.split(BAG_SIZES)
    vectors = torch.stack([compute_class_vectors(head, rows) for rows in bags])

    def compute_loss(class_vectors, label):
        logits = (head.classifier.weight * class_vectors).sum(1) + head.classifier.bias
        return -logits.log_softmax(0)[label]

    assert_matches_reference(
        head,
        batch,
        lambda _, rows: compute_selective_scores(head, rows),
        lambda index, _: compute_loss(vectors[index], LABELS[index]),
    )
    losses = []
    for group in ([0, 1, 2], [3], [4]):
        unit_vectors = F.normalize(vectors[group], dim=2)
        similarities = [(bag * (unit_vectors.sum(0) - bag)).sum(1) for bag in unit_vectors]
        bag_weights = torch.stack(similarities).softmax(0)[..., None]
        losses.append(compute_loss((bag_weights * unit_vectors).sum(0), LABELS[group[0]]))
    grouped_targets = TARGETS._replace(group=torch.tensor([0, 0, 0, 1, 2]))
    assert_close(head.compute_loss(batch, grouped_targets), torch.stack(losses).mean())


@pytest.mark.parametrize("score", ["general", "concat"])
@pytest.mark.parametrize("head_class", [pair_query.WordQueryHead, pair_query.KnowledgeQueryHead])
def test_pair_query_head_matches_equations(batch, head_class, score):
    head = make_head(head_class, CLASS_COUNT, WORD_SIZE, score=score, projection_weight=0.3)
    names, projection_loss = batch.name_vectors, 0
    queries = names[:, 0] - names[:, 1]
    if head_class is pair_query.KnowledgeQueryHead:
        entities, matrix = batch.pairs.dense.vectors, head.projection.weight.T
        queries = (entities[:, 1] - entities[:, 0]) @ matrix
        projection_loss = 0.3 * (entities @ matrix - names).square().sum(2).mean()

    def compute_scores(index, rows):
        if score == "general":
            attention_scores = rows @ head.score.key.weight.T @ queries[index]
        else:
            attention_scores = compute_concat_scores(head.score, rows, queries[index])
        return head.classifier(attention_scores.softmax(0) @ rows).softmax(0)

    assert_matches_reference(head, batch, compute_scores, extra_loss=projection_loss)
    other_pairs = make_head_input(BAG_SIZES, batch.sentences)
    has_changed = (head(other_pairs).scores - head(batch).scores).abs().amax(1) > 1e-6
    assert has_changed.tolist() == [size > 1 for size in BAG_SIZES]


def test_keatt_query_is_antisymmetric_and_zero_for_unknown_entity(batch):
    head, dense = (
        make_head(pair_query.KnowledgeQueryHead, CLASS_COUNT, WORD_SIZE),
        batch.pairs.dense,
    )
    swapped_pairs = batch.pairs._replace(dense=dense._replace(vectors=dense.vectors.flip(1)))
    swapped_query = head.compute_query(batch._replace(pairs=swapped_pairs))
    assert_close(swapped_query, -head.compute_query(batch))
    dense.has_vector[0, 1] = False
    assert_close(head(batch).sentence_weights[:3, 0], torch.ones(3) / 3)


def test_keatt_separate_projection_is_least_squares_fit():
    head = make_head(pair_query.KnowledgeQueryHead, CLASS_COUNT, WORD_SIZE, projection="separate")
    vectors, matrix = torch.randn(50, ENTITY_SIZE), torch.randn(WORD_SIZE, ENTITY_SIZE)
    head.fit_projection(vectors, vectors @ matrix.T)
    assert_close(head.projection.weight, matrix, atol=0.02, rtol=0)


def test_katt_matches_equations(batch):
    leaf_vectors, (parents, children) = torch.randn(CLASS_COUNT, ENTITY_SIZE), build_tree_links()
    head = hierarchy.KnowledgeAwareHead(make_config(), INPUT_SIZE, CHAINS, leaf_vectors)
    assert_close(head.vectors[CHAINS[:, -1]], leaf_vectors)
    for node in set(parents.values()):
        assert_close(head.vectors[node], head.vectors[children[node]].mean(0))
    states, zero = list(randomize_parameters(head).vectors), torch.zeros(ENTITY_SIZE)
    for layer in head.layers:
        parent_states = [states[parents[node]] if node in parents else zero for node in children]
        child_means = [
            sum((states[child] for child in nodes), zero) / max(1, len(nodes))
            for nodes in children.values()
        ]
        inputs = zip(states, parent_states, child_means, strict=True)
        states = [layer(torch.cat(parts)).tanh() for parts in inputs]

    def compute_probability(rows, label):
        queries = [torch.cat([head.vectors[node], states[node]]) for node in CHAINS[label]]
        level_vectors = torch.stack(
            [compute_concat_scores(head.score, rows, query).softmax(0) @ rows for query in queries]
        )
        level_weights = (level_vectors.tanh() @ head.level_query).softmax(0)
        return head.classifier((level_weights[:, None] * level_vectors).flatten()).softmax(0)[label]

    def compute_scores(_, rows):
        return torch.stack([compute_probability(rows, label) for label in range(CLASS_COUNT)])

    assert_matches_reference(head, batch, compute_scores)


def test_tohre_matches_equations(batch):
    head, (parents, children) = make_head(hierarchy.TopDownHead, CHAINS), build_tree_links()
    weight = torch.cat([head.from_bag.weight, head.from_parent.weight], dim=1)

    def compute_probability(rows, label):
        probability = 1
        for node in CHAINS[label].tolist():
            bag_vector = (rows @ head.queries.weight[node]).softmax(0) @ rows
            inputs = torch.cat([bag_vector, head.vectors[parents[node]]])
            hidden, siblings = F.linear(inputs, weight, head.from_bag.bias), children[parents[node]]
            output = head.output(hidden.relu()).relu()
            logits = head.vectors[siblings] @ output + head.bias[siblings]
            probability = probability * logits.softmax(0)[siblings.index(node)]
        return probability

    def compute_scores(_, rows):
        return torch.stack([compute_probability(rows, label) for label in range(CLASS_COUNT)])

    assert_matches_reference(head, batch, compute_scores)


@pytest.mark.parametrize("encoder_class", [ConvolutionalEncoder, PiecewiseConvolutionalEncoder])
def test_convolution_and_its_gradients_match_conv1d(encoder_class):
    encoder = randomize_parameters(encoder_class(torch.randn(VOCABULARY_SIZE, WORD_SIZE), 4))
    tokens = make_token_batch()
    inputs = torch.cat([encoder.words(tokens.id_tensor), encoder.positions(tokens.position_ids)], 1)
    kernel, expected_rows = encoder.filters.weight.view(4, 3, -1).mT, []
    for row, spans in zip(inputs.split(ROW_LENGTHS), ROW_SPANS, strict=True):
        features = F.conv1d(row.T, kernel, encoder.filters.bias, padding=1).relu()
        is_piecewise = encoder_class is PiecewiseConvolutionalEncoder
        boundaries = [0, *sorted(end for _, end in spans if is_piecewise), len(row)]
        pieces = [F.pad(features[:, start:end], (0, 1)) for start, end in pairwise(boundaries)]
        expected_rows.append(torch.cat([piece.amax(1) for piece in pieces]))
    actual, expected = encoder(tokens).vectors, torch.stack(expected_rows)
    assert_close(actual, expected)
    grad_output = torch.randn_like(expected)

    def compute_gradients(output):
        gradients = torch.autograd.grad(output, list(encoder.parameters()), grad_output)
        return [gradient.to_dense() for gradient in gradients]

    assert_close(compute_gradients(actual), compute_gradients(expected))


def test_graph_convolution_matches_equations():
    trees = [[int(torch.randint(max(1, i), ())) for i in range(length)] for length in ROW_LENGTHS]
    row_starts = [0, 7, 9]
    parents = [start + node for start, tree in zip(row_starts, trees, strict=True) for node in tree]
    tags, entity_types = torch.randint(9, (2, len(parents)))
    tokens = make_token_batch(torch.stack([tags, entity_types, torch.tensor(parents)], 1).numpy())
    encoder = GraphConvolutionalEncoder(torch.randn(VOCABULARY_SIZE, WORD_SIZE), 4)
    words = randomize_parameters(encoder).words(tokens.id_tensor)
    inputs = torch.cat([words, encoder.tags(tags), encoder.entity_types(entity_types)], dim=1)
    pooled = []
    for states, tree, spans in zip(inputs.split(ROW_LENGTHS), trees, ROW_SPANS, strict=True):
        adjacency, nodes = torch.eye(len(states)), range(len(states))
        adjacency[nodes, tree] = adjacency[tree, nodes] = 1
        for layer in encoder.layers:
            sums = adjacency @ states @ layer.weight.T
            states = (sums / adjacency.sum(1, keepdim=True) + layer.bias).relu()
        mentions = [states[start:end].amax(0) for start, end in spans]
        pooled.append(torch.cat([states.amax(0), *mentions]))
    vectors, penalty = encoder(tokens)
    assert_close(vectors, encoder.output(torch.stack(pooled)))
    assert_close(penalty, 0.003 * torch.stack(pooled)[:, :4].square().sum(1).mean())


@pytest.mark.parametrize(("window_size", "windows"), [(64, [[0, 1], [2]]), (16, [[0], [1], [2]])])
def test_pare_matches_equations(transformer, window_size, windows):
    spec = NetworkSpec(SubwordTokenizer.from_pretrained(transformer), transformer, 0, CHAINS, None)
    encoder = PassageEncoder(EncoderConfig(window=window_size), spec).eval()
    nn.init.normal_(encoder.queries.weight)
    tokens, table, markers = make_token_batch(), encoder.words.weight, encoder.markers
    cls_embedding, sep_embedding = table[2], table[3]

    def embed_row(row):
        embeddings, spans = [], list(enumerate(ROW_SPANS[row]))
        for index, token_id in enumerate(tokens.id_tensor.split(ROW_LENGTHS)[row]):
            embeddings += [markers[argument] for argument, (start, _) in spans if index == start]
            embeddings.append(table[token_id])
            embeddings += [
                markers[2 + argument] for argument, (_, end) in spans if index + 1 == end
            ]
        return torch.stack([*embeddings, sep_embedding])

    inputs = [torch.cat([cls_embedding[None], *map(embed_row, rows)]) for rows in windows]
    *first_bag, second_bag = (
        encoder.transformer(inputs_embeds=window[None])[0][0] for window in inputs
    )
    attended = [
        (states @ encoder.queries.weight.T).softmax(0).T @ states
        for states in (torch.cat(first_bag), second_bag)
    ]
    head = selective.PassageHead(make_config(), CLASS_COUNT)
    expected = (encoder.value(torch.stack(attended))[..., 0] + head.bias).sigmoid()
    batch, multi_hot = make_head_input([2, 1], encoder(tokens).vectors), TARGETS.multi_hot[:2]
    assert_close(head(batch).scores[:, 1:], expected)
    expected_loss = F.binary_cross_entropy(expected, multi_hot, reduction="sum") / 2
    assert_close(head.compute_loss(batch, Targets(multi_hot, None)), expected_loss)
