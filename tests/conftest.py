"""Every test gets a scratch user, home and working folder, and the real model."""

import json
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

from tests.fleet.fixtures import cluster, database  # noqa: F401
from tests.servers.fixtures import backend, model_server, ollama  # noqa: F401

REPOSITORY = Path(__file__).resolve().parent.parent

# Settled before HOME moves, so that downloads outlive a run.
os.environ.setdefault("HF_HOME", str(Path.home() / ".cache/huggingface"))
os.environ.setdefault("SEA_TEST_CACHE", str(Path.home() / ".cache/sea-tests"))

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

_OUTSIDE = ("SEA_", "CLAUDE", "CODEX_", "GEMINI_", "OPENCLAW_", "OLLAMA_", "XDG_", "FORCE_COLOR")


def pytest_addoption(parser):
    parser.addoption("--update", action="store_true", help="Rewrite what tests/surface generates.")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """A logged file name may hold a lone surrogate, and xdist ends the run if it must send one."""
    report = yield
    report.sections = [
        (title, text.encode(errors="backslashreplace").decode()) for title, text in report.sections
    ]
    return report


@pytest.fixture(scope="session")
def install_cache():
    """A lasting folder for the programs that the opt-in tests install."""
    folder = Path(os.environ["SEA_TEST_CACHE"])
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@pytest.fixture(scope="session", autouse=True)
def embedder():
    """The real model, which this process loads once and runs once on each text.

    Fetching it first keeps any test from passing on keywords unawares.
    """
    from sea.models.onnx import OnnxEmbedder

    model, embed = OnnxEmbedder(download=True), OnnxEmbedder.embed
    vector_of = cache(model.embed)

    def shared(self, text):
        return vector_of(text).copy() if self._folder == model._folder else embed(self, text)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(OnnxEmbedder, "embed", shared)
        yield model


@pytest.fixture(autouse=True)
def user_home(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith(_OUTSIDE) and name != "SEA_TEST_CACHE":
            monkeypatch.delenv(name)
    for folder in ("user", "work"):
        (tmp_path / folder).mkdir(exist_ok=True)
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.setenv("USERPROFILE", str(tmp_path / "user"))
    monkeypatch.setenv("SEA_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "user"


@pytest.fixture
def home(tmp_path):
    """The scratch SEA home, with its whole layout. It does not exist until something makes it."""
    from sea.store.files.layout import Layout

    return Layout(tmp_path / "home")


@pytest.fixture
def configure(home):
    def write(toml):
        home.root.mkdir(exist_ok=True)
        home.config.write_text(toml, encoding="utf-8")

    return write


@pytest.fixture
def write_skill(home):
    """Write a skill, by default under <home>/skills, and return its SKILL.md."""

    def write(name, description="", body="", *, root=None, folder=None, **fields):
        fields = {"name": name, "description": description} | fields
        lines = [f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in fields.items()]
        path = (root or home.skills) / (folder or name) / "SKILL.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(["---", *lines, "---", "", body]), encoding="utf-8")
        return path

    return write


@pytest.fixture(scope="session")
def starter_vectors(tmp_path_factory, embedder):
    from sea.engine import Engine

    folder = tmp_path_factory.mktemp("starter-home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(folder))
        with Engine(home=folder / "home", skills=REPOSITORY / "skills", project=folder) as sea:
            sea.refresh()
    return folder / "home/cache/vectors.sqlite"


@pytest.fixture
def starter_skills(home, starter_vectors):
    """Copy the starter skills, already embedded, into <home>/skills, and return that folder."""
    home.ensure()
    shutil.copy(starter_vectors, home.cache)
    return Path(shutil.copytree(REPOSITORY / "skills", home.skills, dirs_exist_ok=True))


@pytest.fixture
def sea(home):
    """An `Engine` on the scratch home. It reads skills and settings when it first needs them."""
    from sea.engine import Engine

    with Engine() as opened:
        yield opened


@pytest.fixture
def library():
    """A `Sea` on the scratch home, which stays open through the test."""
    from sea import Sea

    with Sea() as opened:
        yield opened


@pytest.fixture
def ask(cli):
    """Return what `sea ARGUMENTS --json` prints."""
    return lambda *arguments: json.loads(cli(*arguments, "--json").stdout)


@pytest.fixture
def cli(monkeypatch):
    """Run `sea ARGUMENTS` in this process. The result has exit_code, stdout and stderr."""
    from click.testing import CliRunner

    from sea.cli.main import main

    monkeypatch.setattr("sea.cli.common._QUIET_S", 3600)  # or a busy machine adds progress lines

    def run(*arguments, stdin=None):
        return CliRunner().invoke(main, list(map(str, arguments)), stdin, catch_exceptions=False)

    return run


@pytest.fixture
def cli_process():
    """Run `sea ARGUMENTS` as a process of its own."""

    def run(*arguments, stdin=None, **options):
        command = [sys.executable, "-I", "-m", "sea", *map(str, arguments)]
        return subprocess.run(
            command, input=stdin, capture_output=True, encoding="utf-8", check=False, **options
        )

    return run
