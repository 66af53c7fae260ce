"""Published functions: checked graphs that belong to an identity, and that any client can call."""
