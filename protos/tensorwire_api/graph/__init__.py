"""A list of ops as a value of its own, apart from live tensors and from the wire."""

from tensorwire_api.graph.checking import check
from tensorwire_api.graph.nodes import Graph, Node, Parameter, Value
from tensorwire_api.graph.printing import show

__all__ = ["Graph", "Node", "Parameter", "Value", "check", "show"]
