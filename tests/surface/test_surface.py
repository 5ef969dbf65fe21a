"""What is public stays. `scripts/test --update` records what was added, and never a removal."""

import json
import re
from pathlib import Path

import pytest

from sea.config import Settings
from sea.ops.daemon_client import DaemonClient
from tests.conftest import REPOSITORY
from tests.hosts.samples import write_transcript
from tests.surface import declared, printed
from tests.surface.commands_page import commands_page

SNAPSHOT = Path(__file__).with_name("surface.txt")
UPDATE = "Run `scripts/test --update`, and commit what it changes."


@pytest.fixture
def updating(request):
    return request.config.getoption("--update")


@pytest.fixture
def surface(sea, home, user_home, configure, write_skill, model_server, monkeypatch):
    monkeypatch.syspath_prepend(REPOSITORY / "scripts")
    settings = f"[routing]\ndeadline_ms = 30000\nlearn = false\n{model_server.settings()}"
    configure(settings)
    evals = write_skill("twin", "Bake bread.", folder="a").with_name("evals")
    evals.mkdir()  # with a case that another skill takes, for a confusion
    (evals / "cases.jsonl").write_text(json.dumps({"message": printed.MESSAGE, "expect": ["twin"]}))
    write_skill("twin", "Bake buns.", folder="b")  # for a warning, and a skill that is left out
    Path("batch.jsonl").write_text(json.dumps({"id": 1, "message": printed.MESSAGE}) + "\n{torn")
    loaded = home.skills / "deploy/SKILL.md"
    write_transcript("claude-code", user_home, Path.cwd(), [(printed.MESSAGE, loaded)])
    daemon = DaemonClient(home)
    try:
        return {
            *declared.programs(),
            *declared.commands(),
            *declared.routes(),
            *declared.mcp_tools(sea),
            *declared.python_names(),
            *declared.settings(),
            *printed.json_fields(home, daemon),
        }
    finally:
        daemon.stop()


def compare(recorded, present, updating):
    if lost := sorted(recorded - present):
        lead = "Released users rely on these, and they are gone or changed. Put them back:"
        pytest.fail("\n  ".join([lead, *lost]), pytrace=False)
    if (new := sorted(present - recorded)) and not updating:
        lead = f"These are new, and will be public for good. If that is meant: {UPDATE}"
        pytest.fail("\n  ".join([lead, *new]), pytrace=False)


def test_the_public_surface_is_as_recorded(surface, updating):
    recorded = SNAPSHOT.read_text(encoding="utf-8").splitlines() if SNAPSHOT.exists() else []

    compare(set(recorded), surface, updating)

    if updating:
        SNAPSHOT.write_text("".join(f"{line}\n" for line in sorted(surface)), encoding="utf-8")


def test_updating_does_not_excuse_a_removal():
    with pytest.raises(pytest.fail.Exception, match=r"Put them back:\n  command sea web$"):
        compare({"command sea list", "command sea web"}, {"command sea list"}, updating=True)


def test_the_commands_page_is_current(updating):
    page = REPOSITORY / "docs/commands.md"
    if updating:
        page.write_text(commands_page(), encoding="utf-8")

    assert page.read_text(encoding="utf-8") == commands_page(), f"{page} is stale. {UPDATE}"


def test_the_settings_page_has_each_key_with_its_default():
    text = (REPOSITORY / "docs/settings.md").read_text(encoding="utf-8")
    sections = dict(re.findall(r"(?ms)^### `\[(\w+)\]`\n(.*?)(?=^#|\Z)", text))

    for name, values in Settings().to_dict().items():
        rows = dict(re.findall(r"(?m)^\| `(\w+)` \|(.*?)\|", sections[name]))
        assert set(rows) == set(values)
        for key, default in values.items():
            assert default is None or json.loads(rows[key].strip(" `")) == default, key
