import json
import re
from datetime import date, timedelta
from pathlib import Path

import pytest


@pytest.fixture
def project():
    """The working folder, which with no git root above it is the project."""
    return Path.cwd()


@pytest.fixture
def write_note(project):
    """Write a note as another tool would, and return its path."""

    def write(address, title, text="", *, days_old=0, folder=None, **fields):
        created = date.today() - timedelta(days=days_old)
        lines = [f"created: {created}", *(f"{k}: {json.dumps(v)}" for k, v in fields.items())]
        path = (folder or project / ".memory") / f"{address}.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(["---", *lines, "---", "", f"## {title}", "", text, ""]), "utf-8")
        return path

    return write


@pytest.fixture
def ask(cli):
    """Run a command that must succeed, and return its JSON."""

    def run(*arguments, stdin=None):
        result = cli(*arguments, "--json", stdin=stdin)
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)

    return run


def bundled_skills(context):
    """Return the text of each SKILL.md that *context* names, by the name of its folder."""
    paths = map(Path, re.findall(r" (/(?:(?! /).)+/SKILL\.md)", context))
    return {path.parent.name: path.read_text() for path in paths}
