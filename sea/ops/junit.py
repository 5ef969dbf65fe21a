"""A run of `sea test` as JUnit XML."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from junitparser import Attr, Error, Failure, JUnitXml, TestCase, TestSuite

from sea.ops.testing import Result
from sea.text.encoding import printable
from sea.text.files import storage_errors

_RUN = "sea test"
_LONGEST_NAME = 200
_NOT_CHARACTERS = re.compile("[\ufffe\uffff]")  # XML cannot hold these, even escaped


class _Case(TestCase):
    file, line = Attr(), Attr()


def write_junit(path: Path, results: Sequence[Result], failures: Sequence[str]) -> None:
    """Each skill is a suite. One more holds the *failures* of the run as a whole."""
    suites: defaultdict[str, list[TestCase]] = defaultdict(list)
    for result in results:
        suites[_text(result.case.owner)].append(_case(result))
    for text in map(_text, failures):
        suites[_RUN].append(case := TestCase(text[:_LONGEST_NAME], _RUN))
        case.result = [Error(text)]
    report = JUnitXml(_RUN)
    for name, cases in suites.items():
        suite = TestSuite(name)
        suite.add_testcases(cases)
        # Not `add_testsuite`, which compares each suite with all the others.
        report.append(suite)  # type: ignore[no-untyped-call]
    report.update_statistics()  # type: ignore[no-untyped-call]
    with storage_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        report.write(str(path), pretty=True)


def _case(result: Result) -> TestCase:
    case = result.case
    element = _Case(_text(case.message[:_LONGEST_NAME]), _text(case.owner))
    if case.path:
        element.file, element.line = _text(str(case.path)), str(case.line)
    if not result.passed:
        failure = Failure(_text(result.complaint))
        failure.text = _text(f"{case.place}\n{case.message}")
        element.result = [failure]
    return element


def _text(text: str) -> str:
    return _NOT_CHARACTERS.sub("\ufffd", printable(text))
