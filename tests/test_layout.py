"""Tests share code through helper modules, so that each test file can change or go alone."""

import ast

from tests.helpers import ROOT


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_nothing_imports_a_test_module():
    test_modules = {path.stem for path in ROOT.glob("tests/**/test_*.py")}
    imports = [
        (path.name, name)
        for path in ROOT.glob("tests/**/*.py")
        for name in imported_names(path)
        if test_modules.intersection(name.split("."))
    ]
    assert imports == []
