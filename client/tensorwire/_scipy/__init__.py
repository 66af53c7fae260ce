"""SciPy's functions, composed of ops. `tensorwire.scipy` gives them their public names."""
