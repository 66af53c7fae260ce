"""Every op, declared once, in a module for each topic. Importing this package fills `OPS`."""

import importlib
import pkgutil

from tensorwire_api.schema.declare import OPS as OPS

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
