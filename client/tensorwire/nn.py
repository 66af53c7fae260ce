"""Neural-network ops, with the results of `torch.nn.functional`."""

from tensorwire._generated.nn import *  # noqa: F403
