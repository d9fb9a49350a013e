"""The package names its exports once for type checkers, and once for loading them late."""

import ast
from importlib import import_module
from pathlib import Path

import handrail


def test_type_checkers_see_the_names_that_load():
    tree = ast.parse(Path(handrail.__file__).read_text())
    typed = next(node for node in tree.body if isinstance(node, ast.If))
    seen = {
        alias.asname: getattr(import_module(node.module), alias.name)
        for node in typed.body
        for alias in node.names
    }
    assert seen == {name: getattr(handrail, name) for name in handrail.__all__ if name != "__version__"}
