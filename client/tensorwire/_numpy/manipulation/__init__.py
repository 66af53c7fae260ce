"""Changing shapes; joining, splitting, rearranging and padding."""
