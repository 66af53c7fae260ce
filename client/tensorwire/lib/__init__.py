"""What libraries look for under `numpy.lib`."""
