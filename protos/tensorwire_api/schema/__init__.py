"""How an op is declared, and how a call of it is checked without any data."""
