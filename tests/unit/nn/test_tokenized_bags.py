import numpy as np

from factloom.config.schema import resolve_config
from factloom.execution.device import CPU
from factloom.nn.tokenized_bags import MAX_DISTANCE, TokenizedBags
from factloom.text.vocabulary import Vocabulary
from tests.support.factories import make_instance
from tests.support.networks import make_bags


def test_token_batch_of_long_sentence_has_a_window_around_each_mention(tmp_path):
    template = "a " * 50 + "{t} " + "b " * 100 + "{h} c"
    bags = make_bags([make_instance("Ann Lee", "NA", "Rome", template)], tmp_path)

    def build_token_batch(reach):
        config, first_row = resolve_config({"words": {"reach": reach}}, "er-hg"), np.array([0])
        texts = TokenizedBags.from_bags(bags, Vocabulary(["", "a", "b"]), config)
        return texts.build_token_batch(first_row, first_row, CPU)

    distances = build_token_batch(2).position_ids - MAX_DISTANCE
    assert distances[:, 0].tolist() == [-60] * 5 + [-2, -1, 0, 0, 1]
    assert distances[:, 1].tolist() == [-2, -1, 0, 1, 2] + [60] * 5
    assert build_token_batch(200).lengths.tolist() == [154]
