import json

import pytest

from sea import Sea


@pytest.fixture
def install_plugin(user_home, write_skill):
    """Install a version of the Claude Code plugin "ops", and return its skill's SKILL.md."""

    def install(version, description):
        claude = user_home / ".claude"
        folder = claude / "plugins/cache/market/ops" / version
        path = write_skill("deploy", description, root=folder / "skills")
        entry = {"scope": "user", "installPath": str(folder), "version": version}
        installed = {"version": 2, "plugins": {"ops@market": [entry]}}
        (claude / "plugins/installed_plugins.json").write_text(json.dumps(installed))
        (claude / "settings.json").write_text('{"enabledPlugins": {"ops@market": true}}')
        return path

    return install


@pytest.fixture
def keywords_only(configure):
    """For tests of files, which need not wait for the model."""
    configure('[embedding]\nbackend = "off"\n')


@pytest.fixture
def record(ask):
    """Record what has changed in the skills, and return the changes."""
    return lambda *options: ask("watch", "--check", *options)["changes"]


@pytest.fixture
def use():
    """Ask for a skill by name, each time in a new conversation."""

    def run(skill, times=1, **scope):
        with Sea(**scope) as library:
            for _ in range(times):
                assert library.turn(f"/{skill}").activated == (skill,)

    return run
