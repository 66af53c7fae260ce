"""Random numbers, generated on the server."""
