"""Changing shapes; joining, splitting, rearranging and padding."""

from support.numpy_samples import samples

samples("flipud", "ANY", "cube", "t = {f}(x); t[0] = 0; t")
