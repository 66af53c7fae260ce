"""Taking and putting elements by their indices."""
