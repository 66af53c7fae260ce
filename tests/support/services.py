"""What the tests of programs that stay up share."""

import tensorwire as tw


def end_sessions(server):
    """Have every session lost, as by a restart, while the names stay."""
    for each in server.call("GetUsage").get("sessions", []):
        server.call("EndSession", number=each["number"])


def failed(size=1):
    """An array that holds an `IndexOutOfRangeError`."""
    return tw.take(tw.zeros(2), tw.full(size, 7))
