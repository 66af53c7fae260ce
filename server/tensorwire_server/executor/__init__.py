"""Runs checked calls on tensors, for sessions and for unary calls alike."""

from tensorwire_server.executor.engine import Engine
from tensorwire_server.executor.plans import Plan

__all__ = ["Engine", "Plan"]
