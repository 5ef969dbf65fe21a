"""Who the dashboard answers, and what a look at it may change."""

import socket
import subprocess
import sys

import httpx
import pytest

from tests.helpers import eventually

PAGES = [
    "",
    "library",
    "findings",
    "skill?id=deploy",
    "skill/rollback?id=deploy&version=1.0.0",
    "skill/impact?id=deploy&old=1.0.0&new=1.0.0",
    "activity",
    "map",
    "search?q=release",
    "search?q=release&by=meaning",
]


@pytest.fixture
def web(write_skill, sea, serve):
    write_skill("deploy", "Release the service to production.")
    sea.record()
    return serve()


def test_nothing_is_served_without_the_token(web):
    root = web.headers["Origin"]
    for path in ("/", "/library", "/wrong/library", "/static/base.css", "/%C3%A9/"):
        answer = web.get(root + path)
        assert answer.status_code == 403
        assert "sea web" in answer.text and "deploy" not in answer.text


def test_only_a_local_name_is_answered(web):
    assert web.get("library", headers={"Host": "other.invalid"}).status_code == 403
    assert web.get("library", headers={"Host": "localhost.other.invalid"}).status_code == 403
    forwarded = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert web.get("library", headers=forwarded).status_code == 200


def test_a_form_is_taken_only_from_the_dashboard_itself(web):
    assert web.post("", data={"message": "hi"}).status_code == 200
    for origin in ("http://other.invalid", "http://127.0.0.1:1", "null"):
        assert web.post("", data={"message": "hi"}, headers={"Origin": origin}).status_code == 403
        assert web.get("library", headers={"Origin": origin}).status_code == 403
    del web.headers["Origin"]
    assert web.post("", data={"message": "hi"}).status_code == 403


def test_every_answer_bears_the_content_policy(web):
    for path in ("", "static/dashboard.js", "no-such-page", web.headers["Origin"]):
        policy = web.get(path).headers["Content-Security-Policy"]
        assert policy.startswith("default-src 'none'") and "unsafe" not in policy


def test_looking_changes_no_skill_and_no_state(web, home):
    def files():
        paths = [*home.skills.rglob("*"), *home.memory.glob("*/**/*")]
        return {path: path.read_bytes() for path in paths if path.is_file()}

    before = files()
    for path in PAGES:
        assert web.get(path).status_code == 200, path
    for path in ("mute?skill=deploy", "skill/topics?id=deploy&hot=x", "skill/forget?id=deploy"):
        assert web.get(path).status_code == 405
    web.get("?message=ship+it&id=deploy&lesson=right&seen=none")
    web.post("", data={"message": "release the service"})
    assert files() == before


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("library?page=999&sort=x&view=y", 200),
        ("library?page=-1&q=%ff%00", 200),
        ("activity?page=" + "9" * 5000, 200),
        ("search?q=%ff+release&page=99", 200),
        ("skill", 404),
        ("skill?id=%ff%00/", 404),
        ("skill/rollback?id=deploy&version=9", 404),
        ("note?name=../config.toml", 404),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_odd_address_gets_a_page(web, path, status):
    answer = web.get(path)
    assert (answer.status_code, answer.text[:15]) == (status, "<!doctype html>")


def test_only_the_static_files_that_exist_are_served(web):
    assert web.get("static/base.css").status_code == 200
    assert web.get("static/none.css").status_code == 404
    assert web.get("static/%2E%2E/server.py").status_code == 404
    assert web.post("static/base.css").status_code == 405


def test_a_form_past_the_limit_is_refused_in_words(web):
    answer = web.post("", data={"message": "x" * 2_100_000})
    assert answer.status_code == 413 and "Send a shorter text" in answer.text


def test_a_port_in_use_is_named_with_the_way_out(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = cli("web", "--port", port, "--no-browser")
    assert result.exit_code == 1
    assert f"Port {port} is in use" in result.stderr and "--port" in result.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="a shell script stands in for the browser")
def test_the_browser_gets_an_address_that_works_once(tmp_path, monkeypatch):
    opened, program = tmp_path / "opened", tmp_path / "browser"
    program.write_text(f'#!/bin/sh\necho "$1" > "{opened}"\n')
    program.chmod(0o700)
    monkeypatch.setenv("BROWSER", str(program))
    command = [sys.executable, "-m", "sea", "web", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            printed = process.stdout.readline().strip()
            eventually(lambda: opened.exists() and opened.read_text())
            given = opened.read_text().strip()
            with httpx.Client(follow_redirects=True, timeout=60, trust_env=False) as client:
                first, second, own = map(client.get, (given, given, printed))
        finally:
            process.terminate()
    assert process.returncode == 0
    assert (str(first.url), second.status_code) == (printed, 403)
    assert "No skills yet" in own.text
