"""Questions about types and shapes."""
