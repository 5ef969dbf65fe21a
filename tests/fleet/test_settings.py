"""Naming the database. These need none."""

import sys

import pytest


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("mysql://sea:hunter2@db/sea", "must begin with postgresql://"),
        ("postgresql://sea:hunter2/x@db/sea", "URL cannot be read"),
        ("postgresql://sea:x@hunter2@db/sea", "URL cannot be read"),
        ("postgresql://sea:hunter2%zz@db/sea", "URL cannot be read"),
    ],
)
def test_a_wrong_url_is_refused_without_its_password(cli, monkeypatch, url, cause):
    monkeypatch.setenv("SEA_STORE", url)

    result = cli("list")

    assert (result.exit_code, cause in result.stderr) == (1, True)
    assert "hunter2" not in result.output


@pytest.mark.parametrize(
    "settings",
    ['store = "postgresql://sea:hunter2@db/sea"', "[store]\nurl = postgresql://sea:hunter2@db/sea"],
)
def test_broken_settings_do_not_send_a_write_to_the_files(cli, configure, write_skill, settings):
    skill = write_skill("deploy", "Release the service.")
    configure(settings)

    result = cli("mute", "deploy")

    assert (result.exit_code, "config.toml" in result.stderr) == (1, True)
    assert "hunter2" not in result.output
    assert not (skill.parents[2] / "skill-memory").exists()


def test_a_missing_extra_is_named(cli, monkeypatch):
    monkeypatch.setenv("SEA_STORE", "postgresql://db/sea")
    monkeypatch.setitem(sys.modules, "sea.store.postgres.store", None)

    assert ".[postgres]" in cli("list").stderr


def test_import_needs_a_database(cli):
    result = cli("store", "import")

    assert (result.exit_code, "No database is set" in result.stderr) == (2, True)
