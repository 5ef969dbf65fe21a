"""Only sea/store knows how the home is laid out."""

import ast
import re
import subprocess
import sys

import pytest

from tests.store.helpers import REPOSITORY

OFFENDERS = [
    "from sea.store.files.layout import Layout",
    "from sea.store import files",
    "import sea.store.files.store",
    "def later():\n    from ..store.files import tables",
]
# What an import ban cannot see: a name of the store's files, or a private part of its classes.
STORED_NAME = re.compile(
    r"(^|/)(skill-memory|(state|versions|format|judge|reload-signal|learned-news)\.json"
    r"|(journal|vectors|conversations)\.sqlite|embedding-cache\.npz|activation-log\S*)(/|$)"
)
PRIVATE = {"_root", "_transaction", "_update_state", "_message_key"}


def is_banned(code, path):
    command = [sys.executable, "-m", "ruff", "check", "--no-cache", "--stdin-filename", path]
    result = subprocess.run(command, input=code, cwd=REPOSITORY, capture_output=True, text=True)
    assert result.returncode < 2, result.stderr
    return "TID251" in result.stdout


def ways_around(code):
    for node in ast.walk(ast.parse(code)):
        match node:
            case ast.Constant(str(text)) if STORED_NAME.search(text):
                yield text
            case ast.Attribute(owner, name) if name in PRIVATE and ast.unparse(owner) != "self":
                yield ast.unparse(node)


@pytest.mark.parametrize("code", OFFENDERS)
def test_lint_refuses_the_file_back_end_outside_the_store(code):
    assert is_banned(code, "sea/engine/offender.py")
    assert not is_banned(code, "sea/store/insider.py")


def test_no_module_goes_around_the_ban():
    outside = set(REPOSITORY.glob("sea/**/*.py")) - set(REPOSITORY.glob("sea/store/**/*.py"))
    outside.remove(REPOSITORY / "sea/hook.py")  # it has to find the home without importing SEA
    found = {path: list(ways_around(path.read_bytes())) for path in outside}

    assert {path: ways for path, ways in found.items() if ways} == {}
    offender = "home._root\nPath(f'{home}/skill-memory/{name}')"
    assert list(ways_around(offender)) == ["home._root", "/skill-memory/"]
