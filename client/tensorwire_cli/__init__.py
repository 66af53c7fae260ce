"""The `tensorwire` command, which looks at a running server through unary calls alone.

It stands beside the SDK and not in it, since a probe runs it every few seconds, and importing the
SDK would take most of its time.
"""
