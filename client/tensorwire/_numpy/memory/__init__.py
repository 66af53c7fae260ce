"""How arrays lie in memory, and what they share."""
