"""Servers that compile functions under watch, and the check that they did compile."""

import re

from support.harness import ROOT

_IMPORT = f"__import__('sys').path.append({str(ROOT / 'tests')!r})\nfrom support import fences\n"
#: Preludes. See `fences`.
FENCED = _IMPORT + "fences.install()\n"
SHRUNK = FENCED + "fences.shrink()\n"


def assert_compiled(server, explanation):
    """A function that the compiler fails on still runs, on the evaluator, so look for that."""
    news = server.news()
    assert "Traceback" not in news, news
    assert re.search(r"working memory: \d+ bytes$", explanation), explanation[-200:]
