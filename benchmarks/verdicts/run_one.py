"""Run one of CPython's tests: run_one.py test_os.FileTests.test_access

It exits with 0 only if the test ran and passed. Otherwise its last line says why not.
`run_one.py --list MODULE ...` prints the tests that are not marked to be skipped.
"""

import sys
import unittest
from collections.abc import Iterator


def load(name: str) -> unittest.TestSuite:
    return unittest.defaultTestLoader.loadTestsFromName(f"test.{name}")


def names(suite: unittest.TestSuite) -> Iterator[str]:
    for test in suite:
        if isinstance(test, unittest.TestSuite):
            yield from names(test)
            continue
        method = getattr(test, test.id().rpartition(".")[2], None)
        skipped = any(getattr(part, "__unittest_skip__", False) for part in (test, method))
        if test.id().startswith("test.") and not skipped:
            yield test.id().removeprefix("test.")


def run(name: str) -> str | None:
    """Why the test did not pass, in one line."""
    result = unittest.TestResult()
    load(name).run(result)
    for _, trace in result.errors + result.failures + result.expectedFailures:
        print(trace, file=sys.stderr)
        last = trace.rpartition("Traceback (most recent call last):\n")[2]
        return next(line for line in last.splitlines() if line[:1].strip())
    for _, reason in result.skipped:
        return f"skipped: {reason}"
    return None if result.testsRun == 1 and result.wasSuccessful() else "it did not run"


if __name__ == "__main__":
    if sys.argv[1] == "--list":
        print(*(name for module in sys.argv[2:] for name in names(load(module))), sep="\n")
    else:
        sys.exit(run(sys.argv[1]))
