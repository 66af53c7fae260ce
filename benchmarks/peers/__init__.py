"""Other ways to compute in another process. Each module is a server when run, and has a client.

A client holds arrays by handle, and has `upload`, `download` and `chain`: `count` dependent adds
and then a read.
"""
