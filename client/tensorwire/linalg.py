"""Linear algebra."""

from tensorwire._generated.linalg import *  # noqa: F403
from tensorwire._generated.main import matmul as matmul
from tensorwire._generated.main import matrix_transpose as matrix_transpose
from tensorwire._generated.main import tensordot as tensordot
from tensorwire._generated.main import vecdot as vecdot
from tensorwire_api.errors import LinAlgError as LinAlgError
