import json
import os
import time
from pathlib import Path

import pytest

from sea.config import SkillSettings
from sea.hosts.surroundings import Surroundings
from sea.skills.scanner import Scanner
from sea.skills.scope import Scope


@pytest.fixture
def scanner(home):
    return Scanner(home)


@pytest.fixture
def scan(scanner):
    def run(*, using=None, extra_roots=(), exclude=(), **scope):
        settings = SkillSettings(tuple(map(str, extra_roots)), tuple(exclude))
        return (using or scanner).scan(Scope.of(Surroundings.here(), **scope), settings)

    return run


@pytest.fixture
def set_skills(configure):
    """Write the [skills] settings, and switch the model off."""

    def write(**settings):
        lines = [f"{key} = {json.dumps(value, default=str)}" for key, value in settings.items()]
        configure("\n".join(["[embedding]", 'backend = "off"', "[skills]", *lines]))

    write()
    return write


@pytest.fixture
def project():
    """Make the working folder a git repository, as far as SEA looks."""
    Path(".git").mkdir()
    return Path.cwd()


@pytest.fixture
def write():
    def write_file(path, data):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return path

    return write_file


@pytest.fixture
def link():
    def make(path, target):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(target)
        return path

    return make


@pytest.fixture
def settle():
    """Wait until the file system's clock has moved on, so that stamps can be trusted."""
    return lambda: time.sleep(0.06 if os.stat(".").st_mtime_ns % 10**7 else 2.1)  # noqa: PTH116


def ids(listed):
    return [each["id"] for each in listed["skills"]]
