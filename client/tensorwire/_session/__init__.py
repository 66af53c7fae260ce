"""A session with a server: its queue, its devices and its connection. No array is known here."""
