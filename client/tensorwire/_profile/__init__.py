"""Where time and memory go: profiles by the user's line, timings, and a session's arrays."""
