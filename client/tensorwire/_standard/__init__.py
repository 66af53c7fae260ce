"""Where `tensorwire`, which is the array API's namespace, differs from `tensorwire.numpy`."""
