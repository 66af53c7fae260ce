"""All of the methods. Importing this gives them to `Array`."""

from tensorwire._core.array import Array
from tensorwire._numpy.earlier.methods import Methods as Earlier
from tensorwire._numpy.methods.arithmetic import ArithmeticMethods
from tensorwire._numpy.methods.layout import LayoutMethods
from tensorwire._numpy.methods.ordering import OrderingMethods
from tensorwire._numpy.methods.products import ProductsMethods
from tensorwire._numpy.methods.shapes import ShapesMethods
from tensorwire._numpy.methods.statistics import StatisticsMethods
from tensorwire._numpy.methods.storage import StorageMethods


class Methods(
    ArithmeticMethods,
    LayoutMethods,
    OrderingMethods,
    ProductsMethods,
    ShapesMethods,
    StatisticsMethods,
    StorageMethods,
    Earlier,
):
    """What `Array` inherits for type checkers."""


for _name, _member in vars(Earlier).items():
    if hasattr(_member, "__get__") and _name not in (*vars(Array), "__dict__", "__weakref__"):
        setattr(Array, _name, _member)
