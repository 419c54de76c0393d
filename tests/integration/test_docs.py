"""The manual's examples run, its links resolve, and its settings and models match the code."""

import ast
import re
import shlex
import shutil
import tomllib

import pytest

import factloom
from benchmarks.__main__ import COMMANDS as BENCHMARKS
from benchmarks.__main__ import app as benchmark_app
from factloom.api.run import EXAMPLE_DIRECTORY
from factloom.config.presets import MODELS
from factloom.config.schema import Config, merge_settings
from tests.support.docs import ROOT, ExampleRunner, extract_code_blocks
from tests.support.factories import TINY_CONFIG, read_jsonl, write_triples

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def write_example_inputs(directory):
    """Write the bundled example under each of the file names that the manual uses."""
    shutil.copytree(EXAMPLE_DIRECTORY, directory, dirs_exist_ok=True)
    for name in ("corpus", "texts"):
        (directory / name).mkdir()
        shutil.copy(EXAMPLE_DIRECTORY / "corpus.jsonl", directory / name)
    entities = read_jsonl(EXAMPLE_DIRECTORY / "kg/entities.jsonl")
    names = {entity["id"]: entity["name"] for entity in entities}
    lines = (EXAMPLE_DIRECTORY / "kg/triples.tsv").read_text().splitlines()
    triples = [[names.get(cell, cell) for cell in line.split("\t")] for line in lines]
    for name in ("triples.tsv", "triples.csv"):
        write_triples(directory / name, triples)


@pytest.fixture(scope="module")
def example_directory(tmp_path_factory, transformer):
    """The inputs that examples may name, and the outputs of `align`, `train` and `run` on them.

    While the fixture is active, every preset is tiny and trains for one epoch.
    """
    directory = tmp_path_factory.mktemp("examples")
    write_example_inputs(directory)
    corpus, kg = directory / "corpus", directory / "kg"
    overrides = merge_settings(
        TINY_CONFIG, {"encoder": {"transformer": transformer}, "training": {"epochs": 1}}
    )
    del overrides["model"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("factloom.kg.embedding.MIN_STEPS", 1)
        patch.setattr("factloom.training.finetuning.MIN_BATCHES", 1)
        for name, settings in MODELS.items():
            patch.setitem(MODELS, name, merge_settings(settings, overrides))
        factloom.align(corpus, kg, directory / "bags")
        factloom.train(directory / "bags", directory / "model", kg=kg, model="er-hg")
        factloom.run(corpus, kg, directory / "out", model="fast", epochs=3)
        yield directory


def read_prose(page):
    """Return the text of `page` without its code blocks."""
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def list_anchors(page):
    """Return the anchors that GitHub generates for the headings of `page`."""
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def has_definition(node, dotted_name):
    name, _, remainder = dotted_name.partition(".")
    matches = [child for child in node.body if getattr(child, "name", None) == name]
    return any(not remainder or has_definition(child, remainder) for child in matches)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if extract_code_blocks(page)], ids=lambda page: page.name
)
def test_examples_in_page_order_succeed(page, example_directory, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(example_directory, tmp_path / "examples"))
    with ExampleRunner() as reader:
        for block in extract_code_blocks(page):
            reader.run_block(*block)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_when_relative_resolve_to_file_heading_or_definition(page):
    links = re.findall(r"\[([^\]]*)\]\((?!\w+:)([^)#]*)#?([^)]*)\)", read_prose(page))
    for text, path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in list_anchors(target), f"{path}#{anchor}"
        if target.suffix == ".py" and not text.endswith(".py`"):
            assert has_definition(ast.parse(target.read_text()), text.strip("`")), (text, path)


def test_settings_as_documented_equal_defaults():
    blocks = extract_code_blocks(ROOT / "docs/commands.md")
    [settings] = (text for language, text in blocks if language == "toml")
    assert tomllib.loads(settings) == Config().model_dump(exclude_none=True)


def test_models_as_documented_equal_presets():
    table = re.findall(
        r"^\| `(.+)` \|.*\| `(.+)` \| `(.+)` \|", read_prose(ROOT / "docs/systems.md"), re.M
    )
    configs = {name: Config.model_validate(settings) for name, settings in MODELS.items()}
    expected = [
        (name, config.encoder.kind, config.network.head) for name, config in configs.items()
    ]
    assert table == expected


def test_benchmarks_as_documented_parse_and_cover_every_subcommand():
    """Parsing imports each benchmark, so a renamed symbol in the package fails here too."""
    manual = "\n".join(page.read_text() for page in PAGES)
    commands = [shlex.split(text) for text in re.findall(r"-m benchmarks (\w[^`\n]*)", manual)]
    for arguments in commands:
        benchmark_app.parse_args(arguments, exit_on_error=False)
    assert {arguments[0] for arguments in commands} == {name for name, *_ in BENCHMARKS}
