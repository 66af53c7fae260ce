"""Seeded generators of bad input, and the server that they are tried on.

A generator takes a `Target` and a `random.Random`, and yields attempts without end: a description,
and a function that sends one input. Everything is drawn from the seed, so a run repeats exactly.
"""
