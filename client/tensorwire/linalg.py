"""Linear algebra."""

from tensorwire._ops.linalg import *  # noqa: F403
from tensorwire._ops.main import matmul as matmul
from tensorwire._ops.main import matrix_transpose as matrix_transpose
from tensorwire._ops.main import tensordot as tensordot
from tensorwire._ops.main import vecdot as vecdot
from tensorwire_api.errors import LinAlgError as LinAlgError
