"""The manual's table of limits, from every `Limit` in the source, wherever it is declared."""

import ast
import importlib
from collections.abc import Iterator
from pathlib import Path

from tensorwire_api import limits

ROOT = Path(__file__).resolve().parent.parent
HEADER = "| limit | value |\n| --- | --- |\n"

#: The limits that depend on the device or on a flag, and so have no one value in the source.
VARYING = {
    "element steps of one op": "2^36 on a CPU (about a minute), 2^42 on a GPU",
    "elements of one download": "2^36 on a CPU, 2^42 on a GPU",
    "sessions of this server": "`--max-sessions`",
    "sessions of one identity": "`--sessions-per-identity`, if given",
    "calls in progress": "twice `--max-sessions`, plus 128",
    "calls in progress of one identity": "twice `--sessions-per-identity`, plus 32",
    "bytes of an identity's files": "`--disk-quota`, if given",
}


def _declarations() -> Iterator[tuple[str, str]]:
    """The name in each call of `Limit`, with the module that it stands in."""
    for folder in ROOT / "protos", ROOT / "server", ROOT / "client":
        for path in sorted(folder.rglob("*.py")):
            if "Limit(" not in (source := path.read_text()):
                continue
            module = ".".join(path.relative_to(folder).with_suffix("").parts)
            calls = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call))
            for call in sorted(calls, key=lambda call: call.lineno):
                if ast.unparse(call.func).rpartition(".")[2] == "Limit":
                    yield ast.literal_eval(call.args[0]), module


def _value(name: str, module: str) -> str:
    for each in vars(importlib.import_module(module)).values():
        if isinstance(each, limits.Limit) and each.name == name:
            return "2^63 - 1" if each.value == 2**63 - 1 else f"{each.value:,}"
    raise LookupError(f"'{name}' is no constant of {module}, so describe it in {__file__}")


def table() -> str:
    """A row for each limit: those of `limits.py`, the other fixed ones, then those that vary."""
    found = sorted(_declarations(), key=lambda each: each[1] != limits.__name__)
    rows = {name: _value(name, module) for name, module in found if name not in VARYING}
    rows |= {name: value for name, value in VARYING.items() if name in dict(found)}
    return HEADER + "".join(f"| {name} | {value} |\n" for name, value in rows.items())


def page() -> dict[Path, str]:
    """The page that holds the table, with the table as it should be."""
    path = ROOT / "docs/operations.md"
    before, _, rest = path.read_text().partition(HEADER)
    return {path: before + table() + "\n" + rest.partition("\n\n")[2]}
