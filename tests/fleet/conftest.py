import json
from pathlib import Path

import pytest

from tests.store.helpers import BREAD, DEPLOY


class Commands:
    """`sea`, run in this process on one machine's home."""

    def __init__(self, cli, home):
        self._cli, self.home, self.skills = cli, home, home / "skills"

    def attempt(self, *arguments):
        return self._cli(*arguments, "--home", self.home)

    def text(self, *arguments):
        result = self.attempt(*arguments)
        assert result.exit_code == 0, result.output
        return result.stdout

    def __call__(self, *arguments):
        return json.loads(self.text(*arguments, "--json"))

    def ids(self, *options):
        return sorted(each["id"] for each in self("list", *options)["skills"])

    def versions(self, name):
        return [each["version"] for each in self("history", name)["versions"]]

    def folder(self, name):
        return Path(self("status", name)["path"]).parent

    def read(self, name):
        return (self.folder(name) / "SKILL.md").read_text()


@pytest.fixture
def machine(cli, tmp_path):
    return lambda name: Commands(cli, tmp_path / name)


@pytest.fixture
def publisher(machine, write_skill):
    """The usual home, with two skills that are not indexed yet."""
    write_skill("bread", BREAD, "Mix.\n")
    script = write_skill("deploy", DEPLOY, "Build.\n").with_name("scripts") / "run.sh"
    script.parent.mkdir()
    script.write_bytes(b"#!/bin/sh\n\xff")
    script.chmod(0o755)
    return machine("home")


@pytest.fixture
def elsewhere(machine, database, publisher):
    """A machine with an empty home, after the publisher has indexed."""
    publisher("index")
    return machine("elsewhere")
