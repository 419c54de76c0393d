import random

import pytest

from factloom.io.datasets.splits import read_bags
from factloom.training.augmentation.hard_negatives import build_hard_negatives, negate_text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" was born in ", {" was not born in ", " was never born in ", " wasn't born in "}),
        (" works in ", {" never works in ", " does not work in "}),
        (" directed ", {" never directed ", " did not direct "}),
        (" created ", {" never created "}),
        (" wrote ", {" never wrote ", " did not write "}),
        (" a hundred miles from ", {None}),
        (" was not born in ", {None}),
        (", ", {None}),
    ],
)
def test_negate_text_gives_grammatical_negations_or_none(text, expected):
    assert {negate_text(text, random.Random(seed)) for seed in range(40)} == expected


def test_hard_negatives_keep_head_and_tail_names_and_have_no_label(toy_dataset):
    train = read_bags(toy_dataset.data / "train.jsonl")
    bags = train.concatenate(negatives := build_hard_negatives(train, 1, 0))
    assert len(negatives) > 150 and not len(negatives.labels.values)
    texts = bags.sentences["text"].to_pylist()
    for sentence, head_start, head_end, tail_start, tail_end in bags.rows.values.tolist():
        head, tail = texts[sentence][head_start:head_end], texts[sentence][tail_start:tail_end]
        assert (head[:-3], tail[:-2]) == ("Person", "Town")
