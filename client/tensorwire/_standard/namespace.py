"""The names that `tensorwire` has in place of the drop-in's."""

# ruff: noqa: F403
from tensorwire._standard.arithmetic import *
from tensorwire._standard.creation import *
from tensorwire._standard.data_types import *
from tensorwire._standard.indexing import *
from tensorwire._standard.linear_algebra import *
from tensorwire._standard.searching import *
from tensorwire._standard.statistics import *
