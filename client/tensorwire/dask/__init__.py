"""dask.array with chunks on tensorwire servers.

Importing this module gives Dask the array backend "tensorwire", for `array.backend` and
`to_backend`. `Plugin` binds each worker of a dask.distributed cluster to a server.
"""

from importlib.util import find_spec as _find_spec

for _name in "dask", "distributed":
    if _find_spec(_name) is None:
        raise ModuleNotFoundError(
            f"tensorwire.dask needs {_name}, which comes with the dask extra. "
            "In a tensorwire checkout, run: pip install '.[dask]'",
            name=_name,
        )

from tensorwire.dask import _backend  # noqa: E402
from tensorwire.dask._plugin import Plugin  # noqa: E402

__all__ = ["Plugin"]

_backend.register()
