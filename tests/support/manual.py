"""The manual's pages, and their code blocks as programs and commands."""

import re

from markdown_it import MarkdownIt

from support.harness import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
_PYTHON, _SHELL = {"python", "py", "pycon"}, {"sh", "bash", "shell", "console"}
_GIVEN = "import numpy as np, tensorwire as tw; session = tw.connect()"
_DOCTEST = (
    "import doctest; assert not doctest.DocTestRunner().run("
    "doctest.DocTestParser().get_doctest({!r}, globals(), 'page', None, 0)).failed"
)


def _blocks(page, languages):
    tokens = MarkdownIt().parse(page.read_text())
    return [each for each in tokens if each.type == "fence" and each.info in languages]


def program(page):
    """The page's Python blocks as one script, whose line numbers are the page's."""
    blocks = _blocks(page, _PYTHON)
    if not blocks:
        return ""
    lines = [] if re.search(r"(import|from) .*\btensorwire", blocks[0].content) else [_GIVEN]
    for block in blocks:
        code = _DOCTEST.format(block.content) if block.content.startswith(">>>") else block.content
        lines += [""] * (block.map[0] + 1 - len(lines)) + code.splitlines()
    return "\n".join(lines)


def commands(page):
    """The lines of the shell blocks, each whole. In a block with prompts, the rest is output."""
    for block in _blocks(page, _SHELL):
        lines = block.content.replace("\\\n", "").splitlines()
        yield from [line[2:] for line in lines if line.startswith("$ ")] or filter(None, lines)
