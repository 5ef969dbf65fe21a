"""A run of the cases as JUnit XML, which CI servers display."""

from __future__ import annotations

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from sea.authoring.results import Result
from sea.authoring.testing import Run
from sea.text.encoding import printable

_LONGEST_NAME = 200
_NOT_CHARACTERS = re.compile("[\ufffe\uffff]")  # XML cannot hold these, even escaped


def junit_xml(run: Run) -> bytes:
    """Each skill is a suite. One more holds whatever failed the run as a whole."""
    by_owner: dict[str, list[Result]] = {}
    for result in run.results:
        by_owner.setdefault(result.case.owner, []).append(result)
    root = Element("testsuites", name="sea test")
    for owner, results in by_owner.items():
        suite = SubElement(root, "testsuite", name=_text(owner))
        for result in results:
            _add_case(suite, result)
    _add_failures(root, run.failures)
    return _document(root)


def junit_error(error: str) -> bytes:
    """Report a run that could not start, so that no older report stands in for it."""
    root = Element("testsuites", name="sea test")
    _add_failures(root, [error])
    return _document(root)


def _add_case(suite: Element, result: Result) -> None:
    case = result.case
    name = _text(case.message[:_LONGEST_NAME])
    element = SubElement(suite, "testcase", classname=_text(case.owner), name=name)
    if case.path:
        element.attrib |= {"file": _text(str(case.path)), "line": str(case.line)}
    if not result.passed:
        failure = SubElement(element, "failure", message=_text(result.complaint))
        failure.text = _text(f"{case.place}\n{case.message}")


def _add_failures(root: Element, failures: Sequence[str]) -> None:
    if failures:
        suite = SubElement(root, "testsuite", name="sea test")
        for text in map(_text, failures):
            case = SubElement(suite, "testcase", classname="sea test", name=text[:_LONGEST_NAME])
            SubElement(case, "error", message=text)


def _document(root: Element) -> bytes:
    counted = {"tests": "testcase", "failures": "failure", "errors": "error"}
    for element in (root, *root):
        for attribute, tag in counted.items():
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    indent(root)
    xml: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return xml + b"\n"


def _text(text: str) -> str:
    return _NOT_CHARACTERS.sub("\ufffd", printable(text))
