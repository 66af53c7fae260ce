"""The names that `tensorwire` has in place of the drop-in's, or beside them."""

# ruff: noqa: F403
from tensorwire._core.array import Array as Array
from tensorwire._numpy.memory.stride_tricks import sliding_window_view as sliding_window_view
from tensorwire._ops.main import scatter_add as scatter_add
from tensorwire._ops.main import top_k as top_k
from tensorwire._ops.main import uninitialized as uninitialized
from tensorwire._standard.data_types import *
from tensorwire._standard.dtypes import *
from tensorwire._standard.functions import *
