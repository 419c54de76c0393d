"""A command replaces only unchanged output of its own, unless it is given `overwrite`."""

import shutil
from functools import partial

import pytest

import factloom
from factloom.execution.output_directory import RECEIPT, is_internal
from factloom.io.files import MARKER
from tests.support.factories import TINY_CONFIG, ToyDataset

USER_CONTENT = b"the user's content\n"
GENERATED_FILES = {  # one of each command
    "align": "test.jsonl.gz",
    "run": "facts.jsonl",
    "train": "training.json",
    "embed": "entities.parquet",
    "compare": "tables/relations.csv",
}
each_command = pytest.mark.parametrize("command", GENERATED_FILES)


@pytest.fixture(scope="module")
def commands(tmp_path_factory):
    """Each command as a function of `out` and `overwrite`."""
    dataset = ToyDataset(tmp_path_factory.mktemp("dataset"), people=30)
    options = {"epochs": 1, "config": TINY_CONFIG}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("factloom.kg.embedding.MIN_STEPS", 1)
        patch.setattr("factloom.training.trainer.MIN_BATCHES", 1)
        yield {
            "align": partial(factloom.align, dataset.corpus, dataset.kg),
            "run": partial(factloom.run, dataset.corpus, dataset.kg, model="cnn", **options),
            "train": partial(factloom.train, dataset.data, model="cnn", **options),
            "embed": partial(factloom.embed, dataset.kg, **options),
            "compare": partial(factloom.compare, dataset.data, models="cnn", **options),
        }


@pytest.fixture(scope="module")
def outputs(commands, tmp_path_factory):
    """A directory with each command's output under the command's name."""
    directory = tmp_path_factory.mktemp("outputs")
    for name, write_output in commands.items():
        write_output(directory / name)
    return directory


@pytest.fixture
def output_directory(outputs, command, tmp_path):
    return shutil.copytree(outputs / command, tmp_path / "out")


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@each_command
def test_edited_entry_is_replaced_only_with_overwrite(commands, command, output_directory):
    (path := output_directory / GENERATED_FILES[command]).write_bytes(USER_CONTENT)
    expected_files = read_files(output_directory)
    entry = GENERATED_FILES[command].split("/")[0]
    with pytest.raises(factloom.InputError, match=f"{entry}: is not an unchanged.*--overwrite"):
        commands[command](output_directory)
    assert read_files(output_directory) == expected_files

    commands[command](output_directory, overwrite=True)
    assert path.read_bytes() != USER_CONTENT


@pytest.mark.parametrize(
    ("command", "name"), [("train", "entities.parquet"), ("run", "model/entities.parquet")]
)
def test_user_file_with_a_generated_name_is_removed_only_with_overwrite(
    commands, command, output_directory, name
):
    (path := output_directory / name).write_bytes(USER_CONTENT)
    expected_files = read_files(output_directory)
    with pytest.raises(factloom.InputError, match="is not an unchanged output"):
        commands[command](output_directory)
    assert read_files(output_directory) == expected_files

    commands[command](output_directory, overwrite=True)
    assert not path.exists()


@each_command
def test_unchanged_output_is_replaced_and_other_files_are_kept(commands, command, output_directory):
    (notes := output_directory / "notes.txt").write_bytes(USER_CONTENT)
    path = output_directory / GENERATED_FILES[command]
    with path.open("rb"):  # keeps the inode from being reused
        old_inode = path.stat().st_ino
        commands[command](output_directory)
        assert path.stat().st_ino != old_inode
    assert notes.read_bytes() == USER_CONTENT


@each_command
def test_output_without_a_receipt_is_replaced(commands, command, output_directory):
    (output_directory / RECEIPT).unlink()
    (path := output_directory / GENERATED_FILES[command]).write_bytes(b"from an earlier version")
    commands[command](output_directory)
    assert path.read_bytes() != b"from an earlier version"
    assert (output_directory / RECEIPT).is_file()


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("train", "model.json"),
        ("train", ".hidden"),
        ("train", MARKER),
        ("run", "candidates.parquet"),
    ],
)
def test_foreign_directory_is_refused_and_unchanged(commands, command, name, overwrite, tmp_path):
    (tmp_path / name).write_text("{}")
    with pytest.raises(factloom.InputError, match=f"not the output of `factloom {command}`"):
        commands[command](tmp_path, overwrite=overwrite)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "{}")]


def test_lone_candidates_file_does_not_make_its_directory_a_run(outputs, tmp_path):
    shutil.copy(outputs / "run/candidates.parquet", tmp_path)
    assert not is_internal(tmp_path / "candidates.parquet")
    bags, path = outputs / "align/test.jsonl.gz", tmp_path / "facts.jsonl"
    factloom.predict(outputs / "run", bags, path)
    assert path.is_file()

    shutil.copytree(outputs / "run/model", tmp_path / "model")  # now a run without its marker
    with pytest.raises(factloom.InputError, match="belongs to a run"):
        factloom.predict(outputs / "run", bags, path)
