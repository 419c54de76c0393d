"""The layout of the package and the tests, the direction of imports, and the public names."""

import ast
import re
from functools import cache
from graphlib import TopologicalSorter
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path

import factloom

ROOT = Path(__file__).parents[2]
SOURCE = ROOT / "src/factloom"
MAX_TOP_LEVEL_MODULES = 5


def find_modules(package_directory):
    """Return the file of each module in a package, by its dotted name."""
    modules = {}
    for path in package_directory.rglob("*.py"):
        parts = path.relative_to(package_directory.parent).with_suffix("").parts
        modules[".".join(parts).removesuffix(".__init__")] = path
    return modules


SOURCE_MODULES, TEST_MODULES = find_modules(SOURCE), find_modules(ROOT / "tests")
MODULES = SOURCE_MODULES | TEST_MODULES


@cache
def find_imports(module):
    """Return the keys of `MODULES` that `module` imports, including inside its functions."""
    path, imports = MODULES[module], set()
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            imports |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            parent = resolve_name("." * node.level + (node.module or ""), package)
            names = (f"{parent}.{alias.name}" for alias in node.names)
            imports |= {name if name in MODULES else parent for name in names}
    return imports & MODULES.keys()


def get_layer(module):
    """Return the top-level package or module of factloom that contains `module`."""
    return [*module.split("."), "__init__"][1]


def read_layer_order():
    """Return the names in the first column of the first table of docs/architecture.md."""
    table = re.search(r"(^\|.*\n)+", (ROOT / "docs/architecture.md").read_text(), re.M)[0]
    cells = re.findall(r"^\| (`.*?) \|", table, re.M)
    return re.findall(r"`(\w+)(?:\.py|/)`", " ".join(cells))


def test_layer_imports_only_from_layers_listed_before_it():
    layers = read_layer_order()
    expected_layers = sorted(set(map(get_layer, SOURCE_MODULES)))
    assert sorted(layers) == expected_layers, "List every layer once in docs/architecture.md"
    upward_imports = [
        (module, imported)
        for module in SOURCE_MODULES
        for imported in find_imports(module)
        if layers.index(get_layer(imported)) > layers.index(get_layer(module))
    ]
    assert not upward_imports


def test_import_graph_has_no_cycle():
    import_graph = {module: find_imports(module) for module in SOURCE_MODULES}
    assert sorted(TopologicalSorter(import_graph).static_order()) == sorted(SOURCE_MODULES)


def test_package_has_at_most_five_top_level_modules():
    names = sorted(path.name for path in SOURCE.glob("*.py"))
    assert len(names) <= MAX_TOP_LEVEL_MODULES, names


def test_test_modules_are_never_imported():
    imports = [
        (module, imported)
        for module in TEST_MODULES
        for imported in find_imports(module)
        if MODULES[imported].name.startswith("test_")
    ]
    assert not imports, "Move the shared code into tests/support/"


def test_public_names_match_in_stub_runtime_and_docs():
    stub_exports = {
        alias.asname: getattr(import_module(f".{node.module}", "factloom"), alias.name)
        for node in ast.parse((SOURCE / "__init__.pyi").read_text()).body
        for alias in node.names
    }
    assert stub_exports == {name: getattr(factloom, name) for name in dir(factloom)}
    documented = re.findall(r"^\| `(\w+)[(`]", (ROOT / "docs/python.md").read_text(), re.M)
    assert sorted(documented) == factloom.__all__
