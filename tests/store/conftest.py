import json

import pytest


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
