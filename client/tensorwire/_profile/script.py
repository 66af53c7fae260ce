"""Runs a script with every session that it opens profiled. `tensorwire profile` starts this.

Its arguments are the trace's path or an empty string, the script, and the script's own.
"""

from __future__ import annotations

import atexit
import builtins
import os
import sys
import types
from pathlib import Path

from tensorwire._profile.profile import Profile
from tensorwire._session.connect import ON_CONNECT
from tensorwire._session.defaults import OPEN
from tensorwire._session.session import Session


def main() -> None:
    """Runs it as Python would. `runpy` would take `__main__` away from threads that outlive it."""
    trace, script = sys.argv[1] and os.path.abspath(sys.argv[1]), os.path.abspath(sys.argv[2])
    sys.argv[:], sys.path[0] = sys.argv[2:], os.path.dirname(os.path.realpath(script))
    profile, process = Profile(None, script), os.getpid()
    profile._running = True

    def watch(session: Session) -> None:
        if os.getpid() == process:
            profile._watch(session)

    @atexit.register  # so after the script's threads and its own handlers, and before the SDK's
    def report() -> None:
        if os.getpid() == process:
            profile.__exit__(Exception)  # which leaves a lost session's error to the script
            print(profile, file=sys.stderr)
            if trace:
                profile.save(trace)

    ON_CONNECT.append(watch)
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    vars(module).update(__file__=script, __builtins__=builtins, __cached__=None)
    try:
        exec(compile(Path(script).read_bytes(), script, "exec", dont_inherit=True), vars(module))
    except (Exception, KeyboardInterrupt) as error:  # noqa: BLE001 (shown without our own frame)
        error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
        sys.excepthook(type(error), error, error.__traceback__)
        if not isinstance(error, KeyboardInterrupt):
            sys.exit(1)
        for session in OPEN.copy():
            session.cancel()  # so that what has run so far can be shown at once
        sys.exit(130)


if __name__ == "__main__":
    main()
