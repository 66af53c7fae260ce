"""`jit` and control flow: a function is traced once, kept by the server, and then called."""
