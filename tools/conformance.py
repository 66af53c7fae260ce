"""Runs the array API standard's own test suite against a real server on loopback.

    python tools/conformance.py CHECKOUT [pytest arguments]

CHECKOUT holds data-apis/array-api-tests with its `array-api` submodule; docs/conformance.md has
the rest. The run fails if a test fails that is not in `conformance_xfails.txt`. One that is listed
may pass, since the suite draws its inputs at random.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from tensorwire import __array_api_version__ as version

TOOLS = Path(__file__).resolve().parent
sys.path.insert(0, str(TOOLS.parent / "tests"))

from support.harness import Server, clean_environment, cpus  # noqa: E402


def run(checkout: Path, arguments: list[str]) -> int:
    """Run the suite against a server that lives as long as the run, and give pytest's status."""
    server = Server(*cpus(2))  # two, so that the suite's tests of devices have a choice
    try:
        return subprocess.call(
            [
                *(sys.executable, "-m", "pytest", "-o", "testpaths=array_api_tests"),
                f"--xfails-file={TOOLS / 'conformance_xfails.txt'}",
                "--disable-deadline",  # the suite reads an array an element a round trip
                *arguments,
            ],
            cwd=checkout,
            env=clean_environment(
                TENSORWIRE_ADDRESS=server.address,
                ARRAY_API_TESTS_MODULE="tensorwire",
                ARRAY_API_TESTS_VERSION=version,
            ),
        )
    finally:
        if "Traceback" in server.log:
            print(f"The server's log:\n{server.log}", file=sys.stderr)
        server.stop()


def main() -> None:
    """Check that the checkout is whole, and run it."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("checkout", type=Path)
    parser.add_argument("pytest_arguments", nargs=argparse.REMAINDER)
    given = parser.parse_args()
    stubs = f"array-api/src/array_api_stubs/_{version.replace('.', '_')}"
    for needed in "array_api_tests", stubs:
        if not (given.checkout / needed).is_dir():
            parser.error(
                f"{given.checkout} has no {needed}; name a checkout of data-apis/array-api-tests "
                "that was cloned with --recurse-submodules"
            )
    sys.exit(run(given.checkout, given.pytest_arguments))


if __name__ == "__main__":
    main()
