"""Runs a script with every session that it opens profiled. `tensorwire profile` starts this.

Its arguments are the trace's path or an empty string, the script, and the script's own.
"""

from __future__ import annotations

import os
import runpy
import sys
import traceback

from tensorwire._profile.profile import Profile
from tensorwire._session.connect import ON_CONNECT


def main() -> None:
    """Exits as the script does, after the table has gone to standard error."""
    trace, script = sys.argv[1] and os.path.abspath(sys.argv[1]), sys.argv[2]
    sys.argv[:], sys.path[0] = sys.argv[2:], os.path.dirname(os.path.realpath(script))
    profile, process = Profile(None, os.path.abspath(script)), os.getpid()
    ON_CONNECT.append(lambda session: profile._watch(session) if os.getpid() == process else None)
    try:
        runpy.run_path(script, run_name="__main__")
    except (Exception, KeyboardInterrupt) as error:  # noqa: BLE001 (shown as Python would, without our own frames)
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != script:
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        if isinstance(error, KeyboardInterrupt):
            for session in profile._open:
                session.cancel()  # so that what has run so far can be shown at once
        sys.exit(130 if isinstance(error, KeyboardInterrupt) else 1)
    finally:
        if os.getpid() == process:
            for session in profile._open.copy():
                profile._close(session)
            print(profile, file=sys.stderr)
            if trace:
                profile.save(trace)


if __name__ == "__main__":
    main()
