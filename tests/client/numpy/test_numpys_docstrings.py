"""The examples in the installed NumPy's docstrings. With `-s -m slow` this prints the score."""

import doctest
from pathlib import Path

import pytest

from support.docstrings import compare, docstrings

_LINES = Path(__file__).with_name("docstring_differences.txt").read_text().splitlines()
LISTED = {name for line in _LINES if line[:1].isalpha() for name in line.split(":")[0].split()}


@pytest.mark.slow
def test_an_example_agrees_or_has_its_reason_listed(session, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = {name: [*compare(examples)] for name, examples in docstrings().items()}
    results = {name: found for name, found in results.items() if found}
    every = [(name, *each) for name, found in results.items() for each in found]
    differing = [each for each in every if each[2]]
    names = {name for name, _, _ in differing}
    print(f"\n{len(every) - len(differing)} of {len(every)} examples agree, and all of those in")
    print(f"{len(results) - len(names)} of {len(results)} docstrings")
    unlisted = [
        " ".join(": ".join(each).split())[:300] for each in differing if each[0] not in LISTED
    ]
    assert not unlisted, "\n".join(unlisted)
    assert LISTED - names == set(), "these agree now"
    assert len(names) <= 0.1 * len(results)


@pytest.mark.parametrize(
    ("source", "difference"),
    [
        ("np.arange(3)", None),
        ("np.arange(len(np.__name__))", "the result is int64(16,), not int64(5,)"),
        ("a = np.ones(1) * len(np.__name__)", "a is array([16.]), not array([5.])"),
        ("np.ones(1, 'f4' if np.__name__ == 'numpy' else 'f8')", "the result is float64(1,), not"),
        ("print(np.__name__)", "the output is 'tensorwire.numpy"),
        ("{'numpy': 1}[np.__name__]", "raises KeyError"),
    ],
)
def test_the_comparison_finds_each_kind_of_difference(session, source, difference):
    text = f">>> import numpy as np\n>>> s = np.array(['text'])\n>>> s.size\n>>> {source}"
    [(_, found)] = compare(doctest.DocTestParser().get_examples(text))
    assert found is None if difference is None else found.startswith(difference)
