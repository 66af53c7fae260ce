"""The public surface, a fact a line. A line that has been released must stay true for ever.

python tools/surface.py    adds what is new to tests/surface.txt, and never removes a line
"""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from types import ModuleType, SimpleNamespace

import signatures
import tensorwire.dask
import tensorwire.scipy
from tensorwire_api.errors import BY_REASON
from tensorwire_api.ops import OPS
from tensorwire_api.schema.signature import REQUIRED
from tensorwire_api.v1 import function_file_pb2, service_pb2, session_pb2, tensor_pb2
from tensorwire_cli.commands import tensorwire as command
from tensorwire_server.backends import open_devices
from tensorwire_server.cli import serve
from tensorwire_server.files.folders import Folders
from tensorwire_server.metrics import Metrics, State
from tensorwire_server.runtime import Engine
from tensorwire_server.serving.catalog import Site
from tensorwire_server.sessions.identity import Identity
from tensorwire_server.sessions.registry import Registry

RECORD = Path(__file__).resolve().parent.parent / "tests/surface.txt"


def _names(prefix: str, owner: object) -> Iterator[str]:
    for name in (name for name in dir(owner) if not name.startswith("_")):
        yield f"sdk {prefix}.{name}"
        value = getattr(owner, name, None)
        submodule = isinstance(value, ModuleType) and value.__name__ == f"{prefix}.{name}"
        if submodule or (name in ("Array", "Session") and owner is tensorwire):
            yield from _names(f"{prefix}.{name}", value)


def _commands() -> Iterator[str]:
    for name, each in {"": command, **command.commands}.items():
        start = f"command tensorwire {name}".rstrip()
        yield start
        yield from (f"{start} {parameter.opts[0]}" for parameter in each.params)


def _metrics() -> Iterator[str]:
    """Each with its type and labels, read off a server's parts that have seen one call."""
    metrics, engine = Metrics(), Engine(open_devices(["cpu:0"], None))
    registry = Registry(
        engine,
        lambda name: Identity(name, Site(engine, metrics), None, Folders(None, name)),
        metrics,
        grace=0,
        sessions=1,
    )
    registry.identity("anyone")
    metrics.function_called("anyone", "f", "OTHER", 0)
    metrics.function_ran("anyone", "f", 1)
    metrics.call_ended("GetTensor", "OK", 0)
    state = State(engine, registry, None, SimpleNamespace(expires=datetime.now(UTC)))
    for family in *metrics.collectors.collect(), *state.collect():
        name = family.name + "_total" * (family.type == "counter")
        yield " ".join(("metric", name, family.type, *sorted(family.samples[-1].labels)))


def facts() -> set[str]:
    """Ops, messages with their fields, flags, metrics, errors, names and signatures."""
    found = {*_names("tensorwire", tensorwire), *_commands(), *_metrics(), *signatures.lines()}
    for op in OPS.values():
        for place, each in enumerate(op.signature.parameters.values()):
            default = "" if each.default is REQUIRED else f"={each.default!r}"
            found.add(f"op {op.name} {'*' if each.keyword_only else place} {each.name}{default}")
    for file in (
        module.DESCRIPTOR for module in (service_pb2, session_pb2, tensor_pb2, function_file_pb2)
    ):
        for message in file.message_types_by_name.values():
            found |= {f"field {message.name}.{f.name} {f.number} {f.type}" for f in message.fields}
        for service in file.services_by_name.values():
            found |= {
                f"rpc {m.name} {m.input_type.name} {m.output_type.name}" for m in service.methods
            }
    found |= {f"flag {p.opts[0]}" for p in serve.params if not getattr(p, "hidden", False)}
    return found | {f"error {reason} {kind.__name__}" for reason, kind in BY_REASON.items()}


def recorded() -> set[str]:
    """What the record holds."""
    return set(RECORD.read_text().splitlines())


if __name__ == "__main__":
    RECORD.write_text("".join(f"{line}\n" for line in sorted(recorded() | facts())))
