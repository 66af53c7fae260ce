"""Rules of the tests' own layout, which import-linter cannot see since they are no package."""

import ast

from support.harness import ROOT

TESTS = ROOT / "tests"


def imports_of(path):
    """The modules that a file imports, by a statement or through a call with a literal name."""
    for node in ast.walk(ast.parse(path.read_text())):
        match node:
            case ast.Import(names=names):
                yield from (each.name for each in names)
            case ast.ImportFrom(module=module):
                yield module or ""
            case ast.Call(
                func=ast.Attribute(attr="importorskip" | "import_module"),
                args=[ast.Constant(value=name), *_],
            ):
                yield name


def test_nothing_imports_a_test_module():
    files = [
        path for top in ("tests", "tools", "benchmarks") for path in ROOT.glob(f"{top}/**/*.py")
    ]
    found = [
        (path.name, name)
        for path in files
        for name in imports_of(path)
        if name.rpartition(".")[2].startswith("test_")
    ]
    assert found == []


def test_shared_code_is_in_support_and_tests_are_in_folders():
    assert [path.name for path in TESTS.glob("*.py")] == ["conftest.py"]
    assert [*TESTS.glob("support/**/test_*.py")] == []
