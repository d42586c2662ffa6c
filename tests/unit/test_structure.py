"""The package's layers, its public names and its docstrings."""

import ast
import graphlib
from importlib import import_module
from pathlib import Path

import pytest

import pydrmaa_slurm

ROOT = Path(pydrmaa_slurm.__file__).parent

# For each package, its parts from the lowest layer up. A part imports only from layers below its own.
LAYERS = {
    "": [
        "version const errors forking clock",
        "retrying model config",
        "template slurm",
        "policy",
        "twin",
        "backends",
        "client",
        "session executor",
        "libdrmaa testing",
        "cli pytest_plugin",
        "__init__ __main__",
    ],
    "backends": ["base", "config signals", "commands rest sim", "__init__"],
    "client": ["describe submit track", "control", "client", "explain", "__init__"],
}

# What may be relied on. Every other module is private, whatever its name.
PUBLIC_MODULES = [
    "native_spec_grammar",
    "pydrmaa_slurm",
    "pydrmaa_slurm.backends",
    "pydrmaa_slurm.policy",
    "pydrmaa_slurm.testing",
    "pydrmaa_slurm.twin.allocating.usable",
    "pydrmaa_slurm.twin.cluster",
    "pydrmaa_slurm.twin.demand",
]


def modules():
    return {path.relative_to(ROOT).with_suffix("").parts: ast.parse(path.read_text()) for path in ROOT.rglob("*.py")}


def imports():
    """Each module with those that it imports, even inside a function or only for type checking."""
    trees = modules()
    graph = {module: set() for module in trees}
    for module, tree in trees.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and node.level:
                source = (*module[: -node.level], *(node.module.split(".") if node.module else ()))
                for alias in node.names:
                    choices = [(*source, alias.name), (*source, alias.name, "__init__"), source, (*source, "__init__")]
                    graph[module].add(next(choice for choice in choices if choice in trees))
    return graph


@pytest.mark.parametrize("package", LAYERS)
def test_imports_point_down_and_never_sideways(package):
    prefix = tuple(package.split())
    rank = {name: index for index, layer in enumerate(LAYERS[package]) for name in layer.split()}
    wrong = []
    for module, targets in imports().items():
        for target in targets:
            if module[: len(prefix)] == target[: len(prefix)] == prefix:
                part, other = module[len(prefix)], target[len(prefix)]
                if part != other and rank[other] >= rank[part]:
                    wrong.append((module, target))
    assert wrong == []


def test_there_are_no_import_circles():
    graph = imports()
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(graph)


@pytest.mark.parametrize("name", PUBLIC_MODULES)
def test_a_public_module_lists_its_names_and_the_manual_lists_the_module(name):
    module = import_module(name)
    assert [each for each in module.__all__ if not hasattr(module, each)] == []
    assert f"`{name}`" in (Path(__file__).parents[2] / "docs/architecture.md").read_text()


def test_everything_public_has_a_docstring():
    """A method of a subclass may rely on the base class's."""
    lacking = []
    for module, tree in modules().items():
        for node in [tree, *tree.body]:
            name = getattr(node, "name", "")
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and not name.startswith("_"):
                is_base_class = isinstance(node, ast.ClassDef) and not node.bases
                members = node.body if is_base_class else []
                methods = [each for each in members if isinstance(each, ast.FunctionDef) and each.name[0] != "_"]
                undocumented = [each for each in (node, *methods) if not ast.get_docstring(each)]
                lacking += [(*module, getattr(each, "name", "")) for each in undocumented]
    assert lacking == []
