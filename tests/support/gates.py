"""A server whose `sin` stays in its kernel until the test lets it go on."""

import contextlib

from support.harness import eventually


class Gate:
    def __init__(self, folder):
        self._shut, self._reached = folder / "shut", folder / "reached"
        self.prelude = f"""
import numpy, pathlib, time, tensorwire_api.ops
def sin(x, out, sin=numpy.sin):
    pathlib.Path({str(self._reached)!r}).touch()
    while pathlib.Path({str(self._shut)!r}).exists():
        time.sleep(0.005)
    return sin(x, out=out)
numpy.sin = sin
"""

    @contextlib.contextmanager
    def shut(self):
        self._reached.unlink(missing_ok=True)
        self._shut.touch()
        try:
            yield
        finally:
            self._shut.unlink()

    def await_kernel(self):
        eventually(self._reached.exists)
