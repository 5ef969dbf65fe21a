"""Fixtures that run the real hosts. Import them into any test module marked `hosts`."""

import json
import subprocess
from pathlib import Path

import pytest

from sea.ops.daemon_client import DaemonClient
from tests.hosts.real.drivers import DRIVERS
from tests.hosts.real.installs import install_host
from tests.hosts.real.sandbox import Sandbox

REQUEST = "merge these three PDF files into one document and rotate the last page"
SMALL_TALK = "good morning, how was your weekend?"
MARKER = "Always run qpdf with the zebrafinch flag."
DESCRIPTION = (
    "Merge, split and rotate PDF files. Use when the user wants to combine PDF documents "
    "into one, extract pages from a PDF, or rotate its pages."
)


def only(*names):
    return pytest.mark.parametrize("real_host", names, indirect=True)


@pytest.fixture(params=DRIVERS)
def real_host(request, install_cache, tmp_path, user_home, home, configure, monkeypatch):
    """Each real host in turn, in a scratch home and project, with the mock as its model."""
    path = install_host(install_cache, request.param)
    project = Path.cwd()
    subprocess.run(["git", "init", "-q"], check=True)
    configure("[routing]\ndeadline_ms = 20000\n")  # a starting host keeps a small machine busy
    sandbox = Sandbox(tmp_path / "sandbox", user_home, project, path)
    sandbox.environment["NODE_COMPILE_CACHE"] = str(install_cache / "hosts/compiled")
    monkeypatch.setenv("PATH", sandbox.environment["PATH"])
    try:
        yield DRIVERS[request.param](sandbox)
    finally:
        sandbox.close()
        DaemonClient(home).stop()


@pytest.fixture
def connect(real_host, cli):
    def run(*flags):
        result = cli("connect", real_host.name, "--json", *flags)
        assert result.exit_code == 0, result.stderr
        real_host.accept_hooks()
        return json.loads(result.stdout)

    return run


@pytest.fixture
def pdf_skill(real_host, write_skill):
    """A skill in the host's user folder that REQUEST needs. Only its body holds MARKER."""
    return write_skill("pdf-tools", DESCRIPTION, MARKER, root=real_host.skills)


@pytest.fixture
def transcribed_host(real_host, pdf_skill):
    """A host without SEA that has had REQUEST, on which it loaded the skill, then SMALL_TALK."""
    real_host.load_skill_next(pdf_skill)
    assert MARKER in real_host.say(REQUEST)
    real_host.say(SMALL_TALK, resume=True)
    return real_host
