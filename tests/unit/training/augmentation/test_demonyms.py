"""Extra training bags for unlinked demonyms."""

import numpy as np

from factloom.io.datasets.splits import read_bags
from factloom.training.augmentation.demonyms import build_demonym_bags
from factloom.utils.hashing import hash_unordered_pairs
from tests.support.demonyms import BAND_GRAPH, BAND_TEXTS, BANDS
from tests.support.factories import hash_pairs, make_instance, write_jsonl
from tests.support.linking import CONFIG


def collect_facts(bags):
    pairs = bags.pairs[bags.labels.row_ids]
    heads, tails = (bags.entities["id"].take(entities).to_pylist() for entities in pairs.T)
    return {*zip(heads, np.array(bags.relations)[bags.labels.values], tails, strict=True)}


def test_build_demonym_bags_unlinked_dataset_adds_all_but_held_out_pairs(tmp_path):
    rows = [
        make_instance(band, "plays", "Jazz", text)
        for (band, _), text in zip(BANDS, BAND_TEXTS, strict=True)
    ]
    rows.append(make_instance("Band008", "origin", "Sweden", "{h} is from {t}."))
    train = read_bags(write_jsonl(tmp_path / "train.jsonl", rows))
    held_out = np.sort(
        hash_unordered_pairs(hash_pairs(("Band009", "Poland"), ("Band001", "Poland")))
    )
    added = build_demonym_bags(train, BAND_GRAPH.remove_pairs(held_out), held_out, CONFIG)
    expected = {(band, "origin", country) for band, country in BANDS[8:]}
    assert collect_facts(added) == expected - {("Band009", "origin", "Poland")}
    assert not np.isin(added.pair_hashes, held_out).any()
    assert not len(build_demonym_bags(train.concatenate(added), BAND_GRAPH, held_out, CONFIG))
