"""Every op, declared once, in a module for each topic. Importing this package fills `OPS`."""

import importlib
import pkgutil

from tensorwire_api.schema.declare import OPS as OPS

for _module in pkgutil.walk_packages(__path__, f"{__name__}."):
    importlib.import_module(_module.name)
