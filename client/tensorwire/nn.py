"""Neural-network ops, with the results of `torch.nn.functional`."""

from tensorwire._ops.nn import *  # noqa: F403
