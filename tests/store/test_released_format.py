"""A home as the first release stored it opens, with nothing lost.

format-1/ was made by that release's own commands, less the caches. Never change it: a new format
gets a folder of its own beside it. Its names are percent-encoded, so that any system can check it
out, and "{root}" stands for the folder that it is in.
"""

import json
from contextlib import closing
from hashlib import sha256
from pathlib import Path
from urllib.parse import unquote

import pytest

from sea.index.terms import terms_of
from sea.store import open_store
from sea.store.lessons import read_signals, recall_activation
from sea.store.metadata import read_provenance
from tests.store.helpers import SHIP, entity_of, files_under, git

STORED = Path(__file__).with_name("format-1")


def unpack_released(tmp_path):
    for path, data in files_under(STORED).items():
        copy = tmp_path / unquote(path.relative_to(STORED).as_posix())
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(data.replace(b"{root}", tmp_path.as_posix().encode()))


@pytest.fixture(autouse=True)
def released(tmp_path, caplog):
    unpack_released(tmp_path)
    yield
    assert not caplog.get_records("call")


@pytest.fixture
def ask(cli):
    def run(*arguments):
        result = cli(*arguments, "--json")
        assert (result.exit_code, result.stderr) == (0, "")
        return json.loads(result.stdout)

    return run


def test_state_and_logs_are_read(ask, sea):
    status = ask("status", "deploy")
    events = [each.event_type for each in entity_of(sea, "deploy").log.events()]

    assert (status["total_activations"], status["useful_activations"]) == (2, 1)
    assert (status["hot_topics"][0], status["confidence_calibration"]) == ("friday train", 0.75)
    assert events == ["activation", "injection", "feedback", "teach", "teach", "activation"]
    with closing(open_store(sea.home).decisions) as journal:
        assert [each.agent for each in journal.recent()] == ["main"] * 3


def test_mutes_hold_under_an_encoded_id_and_in_another_origin(ask):
    muted = {each["id"]: each["muted"] for each in ask("list")["skills"]}

    assert muted == {"deploy": False, "kitchen/bread": True, "review": True, "tidy": False}
    assert ask("status", "kitchen/bread")["suppressed_count"] == 1


def test_versions_go_on_from_where_they_were(ask, home):
    history = [(each["version"], each["source"]) for each in ask("history", "deploy")["versions"]]

    assert history == [
        ("1.0.0", "initial"),
        ("1.0.1", "edit"),
        ("1.1.0", "bump"),
        ("1.1.1", "rollback"),
    ]
    assert ask("rollback", "deploy")["version"] == "1.1.2"
    assert (home.skills / "deploy/SKILL.md").read_text().endswith("Watch the canary.\n")


def test_lessons_still_count(ask, sea):
    entity = entity_of(sea, "deploy")
    (signal,) = read_signals(entity)

    assert ask("route", "let the kraken loose")["activated"] == ["deploy"]
    assert "deploy" not in ask("route", "ship a parcel to Lima")["activated"]
    assert (signal.wanted, signal.source, len(signal.vector)) == (True, "person", 384)
    assert signal.model == sea.vectors.embedder.name, "the lesson would be dropped"
    assert signal.message_hash == sha256(SHIP.encode()).hexdigest()
    assert signal.terms and set(signal.terms) <= set(terms_of(SHIP))
    assert recall_activation(entity, signal.message_hash)


def test_profile_enrichment_and_source_are_read(sea, tmp_path):
    overrides = sea.store.overrides(sea.library.skills)

    assert overrides["deploy"].uses == ("going live",)
    assert overrides["deploy"].hot_topics == ("friday train",)
    assert overrides["tidy"].uses == ("clean up this file", "cleanup")
    assert read_provenance(entity_of(sea, "tidy")).location == f"{tmp_path}/user/src/tidy"


def test_notes_and_settings_are_read(ask, sea):
    note = ask("note", "show", "canaries-need-ten-minutes")

    assert (note["category"], note["tags"], note["place"]) == ("gotchas", ["ops"], "global")
    assert note["text"] == "Errors show only once the cache has turned over."
    assert sea.settings.routing.max_skills == 2


def test_indexing_rewrites_no_history(ask, home):
    def history():
        kept = ("activation-log*", "versions.json", "v*.md", "examples.jsonl", "learned.jsonl")
        files = files_under(home.memory)
        return {path: data for path, data in files.items() if any(map(path.match, kept))}

    before = history()

    ask("index")

    assert history() == before


def test_a_home_whose_state_git_tracks_keeps_its_topics_in_a_clone(ask, cli, caplog, home):
    git(f"init {home.root}", f"-C {home.root} add -A", f"-C {home.root} commit -m old")
    before = ask("history", "deploy")["versions"]

    assert "Commit the change" in cli("index").stderr
    caplog.clear()
    git(f"-C {home.root} add -A", f"-C {home.root} commit -m new", f"clone {home.root} copy")

    assert ask("history", "deploy")["versions"] == before
    assert ask("status", "deploy")["total_activations"] == 2
    names = {path.name for path in files_under(Path("copy/skill-memory"))}
    assert names.isdisjoint({"state.json", "versions.json", "v1.0.0.md"})
    status = ask("--home", "copy", "status", "deploy")
    assert (status["hot_topics"][0], status["confidence_calibration"]) == ("friday train", 0.75)
    assert ask("--home", "copy", "status", "kitchen/bread")["muted"]
