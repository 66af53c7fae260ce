"""The top-level names of this chapter."""
