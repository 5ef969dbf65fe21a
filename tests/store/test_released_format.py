"""A home as the first release stored it opens, with nothing lost.

format-1/ was made by that release's own commands, less the caches. Never change it: a new format
gets a folder of its own beside it. Its names are percent-encoded, so that any system can check it
out, and "{root}" stands for the folder that it is in.
"""

import json
from base64 import b64decode
from hashlib import sha256
from pathlib import Path
from urllib.parse import unquote

import pytest

from tests.helpers import files_under
from tests.store.helpers import SHIP, events_in, git, read_lines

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


def test_state_and_logs_are_read(ask, home):
    status = ask("status", "deploy")

    assert (status["total_activations"], status["useful_activations"]) == (2, 1)
    assert (status["hot_topics"][0], status["confidence_calibration"]) == ("friday train", 0.75)
    assert [each["agent"] for each in ask("status", "--recent")["recent"]] == ["main"] * 3

    (home.memory / "deploy/state.json").unlink()
    ask("index")

    from_log = ask("status", "deploy")
    assert (from_log["total_activations"], from_log["useful_activations"]) == (2, 1)
    events = [each["event_type"] for each in events_in(home.memory / "deploy")]
    assert events == ["activation", "injection", "feedback", "teach", "teach", "activation"]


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


def test_lessons_still_count(ask, library, home):
    assert ask("route", "let the kraken loose")["activated"] == ["deploy"]
    assert "deploy" not in ask("route", "ship a parcel to Lima")["activated"]
    assert ask("status", "deploy")["learned_signals"] == 1

    # A new lesson has SEA read both files and write them back.
    library.turn(f"please {SHIP}")
    library.feedback("deploy", useful=True)

    old, new = read_lines(home.memory / "deploy/learned.jsonl")
    vector = b64decode(old["vector"], b"-_")
    assert (old["wanted"], old["source"], len(vector)) == (True, "person", 384)
    assert old["model"] == new["model"], "the lesson would be dropped"
    assert old["message_hash"] == sha256(SHIP.encode()).hexdigest()
    assert old["terms"] and set(old["terms"]) <= set(new["terms"])
    earlier, _ = read_lines(home.memory / "deploy/learned-recent.jsonl")
    assert earlier["message_hash"] == old["message_hash"]


@pytest.mark.parametrize(
    ("skill", "file", "phrase"),
    [
        ("deploy", "profile.json", "going live"),
        ("tidy", "enrichment.json", "clean up this file"),
        ("tidy", "enrichment.json", "cleanup"),
    ],
)
def test_profile_and_enrichment_are_read(keywords_only, ask, home, skill, file, phrase):
    score = ask("why", skill, phrase)["score"]

    (home.memory / skill / file).unlink()

    assert ask("why", skill, phrase)["score"] < score - 0.1


def test_topics_and_source_are_read(ask, cli, tmp_path):
    (checked,) = json.loads(cli("update", "tidy", "--check", "--json").stdout)["skills"]

    assert checked["source"]["location"] == f"{tmp_path}/user/src/tidy"
    assert ask("status", "deploy")["your_topics"]["hot"] == ["friday train"]


def test_notes_and_settings_are_read(ask, write_skill):
    note = ask("note", "show", "canaries-need-ten-minutes")

    assert (note["category"], note["tags"], note["place"]) == ("gotchas", ["ops"], "global")
    assert note["text"] == "Errors show only once the cache has turned over."
    write_skill("paint", "Paint a wall.")
    given = [ask("teach", name, "do it all")["activated"] for name in ("deploy", "tidy", "paint")]
    assert list(map(len, given)) == [1, 2, 2], "max_skills is 2"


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
