"""Profiles: which of the user's lines cause the work, the waits and the transfers."""
