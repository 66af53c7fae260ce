"""Replays the stretches of small and medium ops that a program's loops repeat.

Interpreting a small op takes several times as long as its kernel. So once an op has come often
enough from one place in the client's program, the records from there on are read ahead into a
`Stretch`. When the same records come again, with other ids and floats, they are checked all at once
and only their kernels run.

A stretch either has all the effects of its records or none, and the interpreter then takes them one
by one. So errors are the interpreter's, and a client's places are only a hint. A write cannot be
undone, so what follows one is only ops that no values can make fail. If the device itself fails
then, or in a stretch that the backlog has put off, all that it makes or writes holds that error.
"""

from tensorwire_server.sessions.replay.ahead import Scene
from tensorwire_server.sessions.replay.loops import Loops

__all__ = ["Loops", "Scene"]
