"""All of the methods. Importing this gives them to `Array`."""

from tensorwire._numpy.methods.functions import FunctionMethods
from tensorwire._numpy.methods.storage import StorageMethods


class Methods(FunctionMethods, StorageMethods):
    """What `Array` inherits for type checkers."""
