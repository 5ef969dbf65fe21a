"""A newcomer installs SEA outside the checkout, and types the README's commands as they stand."""

import json
import os
import re
import shlex
import sys
from pathlib import Path

import httpx
import pytest

from sea.ops.daemon_client import DaemonClient
from sea.store.files.layout import Layout
from tests.hosts.samples import message_payload, write_transcript
from tests.install import readme
from tests.install.readme import type_in

pytestmark = [pytest.mark.install, pytest.mark.timeout(900)]

PLAIN_PYTHON = os.path.realpath(sys.executable)  # outside any environment, so it has no SEA
HOST_SETTINGS = '{\n  "theme": "dark"\n}\n'
FLAKY = "this test only fails on CI now and then"


@pytest.fixture
def newcomer(user_home, tmp_path, monkeypatch):
    """A user with pipx and no SEA, whose home is returned."""
    tools = tmp_path / "tools"
    tools.mkdir()
    (tools / "pipx").symlink_to(Path(sys.executable).with_name("pipx"))
    monkeypatch.delenv("SEA_HOME")
    monkeypatch.setenv("PATH", f"{user_home}/.local/bin:{tools}:/usr/local/bin:/usr/bin:/bin")
    monkeypatch.setenv("PIPX_HOME", str(user_home / "pipx"))
    monkeypatch.setenv("PIPX_BIN_DIR", str(user_home / ".local/bin"))
    monkeypatch.setenv("PIPX_DEFAULT_PYTHON", PLAIN_PYTHON)
    monkeypatch.setenv("PYTHON", PLAIN_PYTHON)
    monkeypatch.setenv("BROWSER", "true")
    home = Layout(user_home / ".sea")
    home.root.mkdir()
    home.config.write_text("[routing]\ndeadline_ms = 30000\n")  # tests are not timed
    yield home
    DaemonClient(home).stop()


def test_the_first_screen_works_in_a_fresh_clone(newcomer, clone):
    route, test = readme.FIRST_SCREEN

    readme.assert_is_first_output(type_in(route, cwd=clone))
    assert " passed" in type_in(f"{test} tests/test_config.py", cwd=clone)


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_the_readme_can_be_followed(way, newcomer, clone, request, user_home, write_skill):
    source = request.getfixturevalue("wheel") if way == "wheel" else f"git+file://localhost{clone}"
    type_in(readme.INSTALL.removesuffix(".") + shlex.quote(str(source)))

    (package,) = (user_home / "pipx/venvs/sea-router").glob("lib/python*/site-packages/sea")
    assert files_under(package) == files_to_ship(clone)
    assert "sea add --starters" in type_in("sea list 2>&1")
    try_the_openclaw_plugin(user_home, clone)

    own = write_skill("bread", "Bake sourdough bread.", root=user_home / ".claude/skills")
    write_transcript("claude-code", user_home, Path.cwd(), [("bake sourdough bread", own)])
    settings = user_home / ".claude/settings.json"
    settings.write_text(HOST_SETTINGS)
    *tour, uninstall = readme.TOUR
    printed = follow(tour, settings)

    assert "13 skills" in printed["sea list"]
    assert "SEA agrees on 1" in printed["sea replay"]
    assert json.loads(printed['echo \'{"message":'])["activated"] == ["flaky-tests"]
    assert json.loads(printed['echo \'{"event":'])["activated"] == ["commit-message"]
    assert "flaky-tests" in printed["sea status"]
    assert "marked right for row 1" in printed["sea feedback"]
    assert "code-review is pinned" in printed["sea pin"]
    assert "12 up to date" in printed["sea update"]
    assert "deploy does not fire" in printed["sea why"]
    assert "That message now gets deploy" in printed["sea teach"]
    assert "+Never on a Friday." in printed["sea diff"]
    assert "database-migration" in printed["sea recall"].splitlines()[0]
    deploy = "skills/deploy/SKILL.md"
    assert (newcomer.root / deploy).read_bytes() == (clone / deploy).read_bytes()
    assert settings.read_text() == HOST_SETTINGS

    try_the_six_scripts(newcomer)
    type_in(uninstall)
    assert not package.exists()


def files_under(folder, pattern="**/*", prefix=""):
    found = (p for p in folder.glob(pattern) if p.is_file() and "__pycache__" not in p.parts)
    return {f"{prefix}{path.relative_to(folder)}": path.read_bytes() for path in found}


def files_to_ship(clone):
    files = files_under(clone / "sea")
    for pattern in ("skills/**/*", "hooks/**/*", "scripts/*.py"):
        files |= files_under(clone, pattern, "bundled/")
    return files


def follow(lines, host_settings):
    """Return what each line printed, by its first two words."""
    printed = {}
    for line in lines:
        start = " ".join(line.split()[:2])
        if start == "sea web":
            with readme.until_ctrl_c(line) as url:
                look_at_the_dashboard(url)
        else:
            printed[start] = type_in(line)
        if start == "sea connect":
            send_as_claude_code(host_settings)
    return printed


def send_as_claude_code(settings):
    hook = json.loads(settings.read_text())["hooks"]["UserPromptSubmit"][0]["hooks"][0]
    payload = message_payload("claude-code", FLAKY, Path.cwd()).decode()
    answer = json.loads(type_in(hook["command"], stdin=payload))
    assert "flaky-tests" in answer["hookSpecificOutput"]["additionalContext"]


def look_at_the_dashboard(url):
    with httpx.Client(base_url=url, trust_env=False, timeout=60) as browser:
        page = browser.get("library").raise_for_status().text
        assert "flaky-tests" in page
        files = re.findall(r"static/[\w.]+", page)
        assert files
        for file in files:
            browser.get(file).raise_for_status()


def try_the_openclaw_plugin(user_home, clone):
    type_in("sea connect openclaw")
    assert files_under(user_home / ".openclaw/sea-plugin") == files_under(clone / "hooks/openclaw")
    type_in("sea disconnect openclaw")


def try_the_six_scripts(home):
    type_in("sea scripts")
    folder, python = home.root / "scripts/sea", shlex.quote(PLAIN_PYTHON)
    code = f"import tier1_router; print(tier1_router.route_message({FLAKY!r})['activated'])"

    assert "flaky-tests" in type_in(f"{python} tier1_router.py --message '{FLAKY}'", cwd=folder)
    assert "flaky-tests" in type_in(f"{python} -c {shlex.quote(code)}", cwd=folder)
