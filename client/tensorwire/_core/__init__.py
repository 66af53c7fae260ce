"""The array, and how an op on arrays becomes a record in a session's queue."""
