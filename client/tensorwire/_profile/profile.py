"""`tw.profile`: joins what the server and the client have each counted, by the user's line."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import sys
import time
from pathlib import Path
from typing import Any, Self

from tensorwire._profile import showing
from tensorwire._profile.lines import Line
from tensorwire._session import sites
from tensorwire._session.connect import default_session
from tensorwire._session.ledger import Ledger
from tensorwire._session.session import Session
from tensorwire_api import errors
from tensorwire_api.v1 import session_pb2 as pb
from tensorwire_api.wire.protocol import THREAD_SHIFT

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep, "<frozen "
_INSTALLED = {"site-packages", "dist-packages"}


def profile(session: Session | None = None) -> Profile:
    """Profile the work of a `with` block, in the default session or another, by the user's line.

    Entering and leaving the block each wait for the work that is queued.
    """
    return Profile(session, sys._getframe(1).f_code.co_filename)


def _package_of(file: str) -> tuple[str, ...]:
    """The path of the installed package that a file is in, or nothing."""
    parts = Path(file).parts
    return next((parts[: n + 2] for n, part in enumerate(parts) if part in _INSTALLED), ())


class Profile:
    """What `profile` gives. Once the block has ended, `print` shows it as a table."""

    def __init__(self, session: Session | None, program: str) -> None:
        """`program` is one of the user's files, which may be in an installed package."""
        self._session, self._own_package = session, _package_of(program)
        self._lines: dict[sites.Place, Line] = {}
        self._spans: list[showing.Span] = []
        self._open: list[Session] = []
        self._skipping = contextlib.ExitStack()
        self._began = time.perf_counter()
        self._numbers: dict[str, int] = {}  # by a session's id
        self._running = False
        self._outer: list[Profile] = []
        """Those that this one has paused, the nearest first. They get its counts too."""

    def __enter__(self) -> Self:
        self._watch(self._session or default_session())
        self._running = True
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._running = False
        for session in self._open.copy():
            with contextlib.suppress(*[errors.Error] if kind else []):
                self._end(session, wait=kind is not KeyboardInterrupt)

    @property
    def lines(self) -> list[Line]:
        """Each line that caused anything, the most costly first."""
        if self._running:
            raise errors.PreconditionError("profile: it can be read once its block has ended")
        return sorted(self._lines.values(), key=lambda line: -line.seconds)

    def __repr__(self) -> str:
        return "<tensorwire profile, running>" if self._running else showing.as_text(self.lines)

    def _repr_html_(self) -> str | None:
        return None if self._running else showing.as_html(self.lines)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the ops and waits as a Chrome trace, in JSON, which Perfetto opens."""
        _ = self.lines
        Path(path).write_text(json.dumps(showing.as_trace(self._spans)), encoding="utf-8")

    def _is_library(self, file: str) -> bool:
        if package := _package_of(file):
            return package != self._own_package
        return file.startswith(_STANDARD_LIBRARY)

    def _watch(self, session: Session) -> None:
        if not session._has_profiling:
            raise errors.PreconditionError("the server is too old for profile; upgrade it")
        if session._ledger is not None:
            if (outer := session._ledger.profile) is self:
                raise errors.PreconditionError("profile: it is running already")
            outer._end(session, resume=False)
            self._outer = [outer, *outer._outer]
        session._ask(profile={"on": True})
        began = time.perf_counter()
        session._ask()
        ledger = Ledger(time.perf_counter() - began, self)
        ledger.began = began
        if not self._open:
            self._skipping.enter_context(sites.skipping(self._is_library))
        self._open.append(session)
        session._ledger = ledger

    def _close(self, session: Session) -> None:
        with contextlib.suppress(errors.Error):  # which closing the session goes on to report
            self._end(session)

    def _end(self, session: Session, *, wait: bool = True, resume: bool = True) -> None:
        ledger, session._ledger, report = session._ledger, None, pb.ProfileReport()
        self._open.remove(session)
        if not self._open:
            self._skipping.close()
        try:
            pending = session._send(profile={"on": False})
            report = session._wait(pending).report if wait else report
        finally:
            running = [each for each in self._outer if each._running]
            for each in [self, *running] if ledger else []:
                each._add(session, ledger, report)
        if running and resume and wait:
            running[0]._watch(session)

    def _add(self, session: Session, ledger: Any, report: pb.ProfileReport) -> None:
        @functools.cache
        def line_of(site: int) -> Line:
            place = sites.place(site)
            return self._lines.setdefault(place, Line(place.file, place.line, cell=place.cell))

        for each in report.sites:
            line = line_of(each.site)
            line.ops, line.server_seconds = line.ops + each.ops, line.server_seconds + each.seconds
            line.peak_bytes = max(line.peak_bytes, each.peak_bytes)
        for site, counts in [*ledger.counts.items()]:
            for field, amount in counts.items():
                setattr(line_of(site), field, getattr(line_of(site), field) + amount)
        number = self._numbers.setdefault(session._id, len(self._numbers) + 1)
        suffix, origin = (
            f" of session {number}" * (number > 1),
            ledger.began - self._began,
        )
        for span in report.spans:
            line = line_of(span.site)
            self._spans.append(
                showing.Span(f"server{suffix}", span.name, line, origin + span.start, span.seconds)
            )
        for site, start, seconds in ledger.waits:
            track = f"waits{suffix}, thread {sites.tag_of(site) >> THREAD_SHIFT}"
            self._spans.append(
                showing.Span(track, "wait", line_of(site), start - self._began, seconds)
            )
