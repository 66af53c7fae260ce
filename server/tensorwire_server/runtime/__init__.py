"""Runs ops on tensors: one at once through its plan, or a compiled graph through `execute`."""

from tensorwire_server.runtime.engine import Engine
from tensorwire_server.runtime.plans import Plan

__all__ = ["Engine", "Plan"]
