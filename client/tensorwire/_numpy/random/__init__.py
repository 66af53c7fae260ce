"""Random numbers: generators on the server, and NumPy's legacy streams on the host."""
