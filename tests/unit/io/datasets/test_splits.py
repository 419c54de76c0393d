"""Dataset directories."""

from factloom.io.datasets.splits import find_split_files, read_dataset, write_dataset
from tests.support.factories import make_instance, write_jsonl
from tests.support.files import write_file


def test_write_dataset_toy_dataset_round_trips(toy_dataset, tmp_path):
    dataset = read_dataset(toy_dataset.data)
    write_dataset(dataset, tmp_path)

    def list_rows(bags):
        texts = bags.sentences["text"].take(bags.rows.values[:, 0]).to_pylist()
        per_row = (
            bags.pair_entity_hashes[bags.rows.row_ids],
            bags.to_multi_hot()[bags.rows.row_ids],
            bags.rows.values[:, 1:],
        )
        return sorted(zip(texts, *(column.tolist() for column in per_row), strict=True))

    for name, bags in read_dataset(tmp_path).get_splits().items():
        assert list_rows(bags) == list_rows(getattr(dataset, name))


def test_read_dataset_relation_list_keeps_na_and_unlisted_relations(tmp_path, caplog):
    write_file(
        tmp_path / "train.txt",
        "".join(
            f"a {relation} x y {relation} x and y ###END###\n" for relation in ("NA", "p", "q")
        ),
    )
    write_file(tmp_path / "relation2id.txt", "3\np 0\nNA 1\nunused 2")
    train = read_dataset(tmp_path).train
    assert train.relations == ("p", "q", "unused")
    assert train.labels.sizes.tolist() == [0, 1, 1]
    assert "lacks these relations, which are learned too: q" in caplog.text


def test_find_split_files_similar_names_get_one_role_each(tmp_path):
    for name in ("train.jsonl", "dev_test.jsonl", "x_test_predictions.jsonl"):
        write_jsonl(tmp_path / name, [make_instance("Ann", "NA", "Rome", "{h} of {t}")])
    for name in ("train.tsv", "dev_notes.txt"):
        write_file(tmp_path / name, "Ann\tborn\tRome\n")
    actual = {
        split: [file.name for file in files] for split, files in find_split_files(tmp_path).items()
    }
    assert actual == {"train": ["train.jsonl"], "test": ["dev_test.jsonl"]}
