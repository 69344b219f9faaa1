"""Rules about names that no linter checks."""

import ast
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[1]
MODULES = {
    path.relative_to(ROOT): ast.parse(path.read_text())
    for package in ("ullage", "tui", "widgets")
    for path in sorted((ROOT / package).rglob("*.py"))
}
PUBLIC_CLASSES = [
    (path, node)
    for path, module in MODULES.items()
    for node in module.body
    if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
]


def test_no_two_public_classes_share_a_name():
    paths = defaultdict(list)
    for path, node in PUBLIC_CLASSES:
        paths[node.name].append(str(path))

    assert len(paths) > 100
    assert {name: where for name, where in paths.items() if len(where) > 1} == {}


def test_every_public_class_has_a_docstring():
    assert [f"{path}: {node.name}" for path, node in PUBLIC_CLASSES if not ast.get_docstring(node)] == []


def test_every_module_has_a_docstring():
    assert [str(path) for path, module in MODULES.items() if not ast.get_docstring(module)] == []
