import pytest
from hypothesis import settings

import factloom
from tests.support.factories import TINY_CONFIG, ToyDataset, save_tiny_transformer

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def isolate_cache_directory(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def toy_dataset(tmp_path_factory):
    return ToyDataset(tmp_path_factory.mktemp("toy_dataset"))


@pytest.fixture(scope="session")
def trained_model(toy_dataset):
    """A model directory, trained on the toy dataset's bags and graph."""
    output_directory = toy_dataset.directory / "model"
    factloom.train(
        toy_dataset.data, output_directory, kg=toy_dataset.kg, epochs=8, config=TINY_CONFIG
    )
    return output_directory


@pytest.fixture
def short_embedding(monkeypatch):
    """For tests that do not depend on the quality of the graph's embedding."""
    monkeypatch.setattr("factloom.kg.embedding.MIN_STEPS", 20)


@pytest.fixture(scope="session")
def transformer(tmp_path_factory):
    return str(save_tiny_transformer(tmp_path_factory.mktemp("transformer")))
