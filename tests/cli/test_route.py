import json
import subprocess
import sys

import numpy as np
import pytest

from sea import route_message
from tests.helpers import files_holding

ROLLBACK = "the release broke prod, back it out"
MESSAGES = [ROLLBACK, "this test only fails on CI now and then", "thanks!", ""]


def decision(result):
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def test_the_json_has_the_documented_shape(cli, starter_skills):
    answer = decision(cli("route", ROLLBACK, "--json"))

    assert list(answer) == ["message", "candidates", "activated", "mode"]
    assert list(answer["candidates"][0]) == ["skill", "similarity", "score", "tier"]
    assert (answer["activated"][0], answer["mode"]) == ("rollback", "hybrid")


def test_the_table_shows_what_matched(cli, starter_skills):
    heading, first, *_ = cli("route", ROLLBACK).stdout.splitlines()

    assert heading.split() == ["skill", "score", "tier", "matched"]
    assert first.startswith("rollback")
    assert "release" in first


def test_a_batch_and_python_decide_as_single_calls_do(cli, sea, starter_skills):
    lines = "".join(json.dumps({"id": n, "message": m}) + "\n" for n, m in enumerate(MESSAGES))

    batch = map(json.loads, cli("route", "--batch", "-", stdin=lines).stdout.splitlines())

    for number, (message, answer) in enumerate(zip(MESSAGES, batch, strict=True)):
        assert answer == {"id": number, **decision(cli("route", message, "--json"))}
        assert answer == {"id": number, **sea.route(message).to_dict()}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_bad_batch_line_costs_no_other(cli, starter_skills, tmp_path, encoding):
    lines = [
        '{"id": "a", "message": 5}',
        "{torn",
        "",
        "[" * 100_000,
        json.dumps({"id": "b", "message": "x" * (2**20 + 1)}),
        json.dumps({"id": "c", "message": ROLLBACK + "\ud800"}),
    ]
    (tmp_path / "batch").write_bytes("\r\n".join(lines).encode(encoding))

    result = cli("route", "--batch", tmp_path / "batch")

    answers = [json.loads(line) for line in result.stdout.splitlines()]
    assert result.exit_code == 1
    assert [answer["id"] for answer in answers] == ["a", None, None, "b", "c"]
    assert "Line 2 is not JSON" in answers[1]["error"]
    assert "1 MiB" in answers[3]["error"]
    assert "rollback" in answers[4]["activated"]


def test_a_message_can_come_on_stdin(cli, starter_skills):
    assert decision(cli("route", "-", "--json", stdin=ROLLBACK + "\n"))["message"] == ROLLBACK


@pytest.mark.parametrize("command", [["route"], ["why", "deploy"], ["teach", "deploy"]])
def test_a_message_may_begin_with_a_dash(cli, starter_skills, command):
    skills = starter_skills.rename("- my skills")

    result = cli(*command, "--force is ignored", "--json", "--skills", skills)

    assert "force" in json.dumps(decision(result))
    assert not result.stderr


@pytest.mark.parametrize("command", [["route"], ["teach", "deploy"], ["note", "add", "Title"]])
def test_a_huge_stdin_is_refused_and_not_cut(cli, starter_skills, command):
    result = cli(*command, "-", stdin=b"word " * 2**21)

    assert result.exit_code == 1
    assert "stdin is over 8 MiB" in result.stderr


@pytest.mark.parametrize("command", ["recall", "search"])
def test_finding_nothing_names_a_skill_that_did_not_load(cli, write_skill, command):
    write_skill("huge", "Release the service.", "word " * 2**19)

    said = cli(command, "release").stderr

    assert "huge/SKILL.md" in said
    assert "--starters" not in said


def test_a_pointer_is_said_to_be_one(cli, starter_skills):
    assert "pointer" not in cli("route", ROLLBACK).stdout
    assert "pointer" in cli("route", ROLLBACK, "--threshold", 1).stdout


def test_a_near_miss_says_how_to_ask_why(cli, starter_skills):
    result = cli("route", ROLLBACK, "--scoring", "cosine", "--threshold", 1)

    assert "sea why rollback MESSAGE" in result.stderr


def test_all_lists_the_whole_top_k(cli, starter_skills):
    answer = decision(cli("route", "thanks!", "--json", "--all", "--top-k", 7))

    assert len(answer["candidates"]) == 7
    assert (answer["candidates"][-1]["tier"], answer["activated"]) == ("none", [])


@pytest.mark.parametrize("arguments", [[], ["a", "--top-k", "0"], ["a", "--threshold", "nan"]])
def test_wrong_usage_exits_2(cli, arguments):
    assert cli("route", *arguments).exit_code == 2


def test_a_misspelt_command_gets_a_suggestion(cli):
    assert 'Did you mean "route"' in cli("ruote").stderr


def test_shared_options_work_before_and_after_the_command(cli, write_skill, tmp_path):
    write_skill("elsewhere", "Kept in another root.", root=tmp_path / "other")

    for arguments in (["--skills", tmp_path / "other", "list"], ["list", "--skills", "../other"]):
        assert decision(cli(*arguments, "--json"))["skills"][0]["id"] == "elsewhere"


def test_with_no_skills_it_says_where_it_looked(cli, home):
    result = cli("route", ROLLBACK, "--json")

    assert decision(result)["activated"] == []
    assert str(home.skills) in result.stderr
    assert "--skills" in result.stderr


def test_with_the_model_off_it_routes_on_keywords_and_says_so(cli, configure, starter_skills):
    configure('[embedding]\nbackend = "off"')
    message = "roll back the release, it broke production"

    answer = decision(cli("route", message, "--json"))

    assert (answer["mode"], answer["activated"][0]) == ("keyword", "rollback")
    assert answer["candidates"][0]["similarity"] is None
    assert "keywords" in cli("route", message).stdout


def test_offline_with_no_model_it_routes_on_keywords(cli_process, starter_skills, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(starter_skills.parent / "empty"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")

    result = cli_process("route", ROLLBACK, "--json")

    assert json.loads(result.stdout)["mode"] == "keyword"
    assert "could not be fetched" in result.stderr


def test_a_home_that_cannot_be_made_still_routes(cli, starter_skills, tmp_path):
    (tmp_path / "file").touch()
    options = ["--home", tmp_path / "file/home", "--skills", starter_skills]

    assert decision(cli("route", ROLLBACK, "--json", *options))["mode"] == "hybrid"


def test_route_records_nothing(cli, home, starter_skills):
    decision(cli("route", f"{ROLLBACK} zanzibar", "--json"))

    assert not list(home.memory.rglob("state.json"))
    assert not files_holding(home.root, "zanzibar")


@pytest.mark.parametrize("command", [["list"], ["list", "--json"], ["route", ROLLBACK, "--all"]])
def test_control_characters_never_reach_the_terminal(cli, write_skill, command):
    write_skill("odd\x1b[2J", "Back out \x1b]0;title\x07 a \x9b31m release [bold].", folder="o\x1b")

    result = cli(*command)

    assert "odd" in result.stdout
    assert not set(result.stdout + result.stderr) & set("\x1b\x07\x9b")


def test_list_says_what_did_not_load_and_why(cli, write_skill):
    write_skill("twin", "The first.", folder="a")
    write_skill("twin", "The second.", folder="b")

    loaded, _, rest = cli("list").stdout.partition("Not loaded")

    assert "The first." in loaded
    assert "b/SKILL.md" in rest


@pytest.mark.parametrize("arguments", [["--help"], ["list"]])
def test_help_and_list_load_no_model(starter_skills, arguments):
    command = [sys.executable, "-X", "importtime", "-m", "sea", *arguments]

    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr

    assert "click" in imports
    assert not [heavy for heavy in ("numpy", "onnxruntime", "tokenizers") if heavy in imports]


def test_the_matrix_has_a_row_for_each_skill_that_gives_similarity(
    sea, home, embedder, starter_skills
):
    best = sea.route(ROLLBACK).candidates[0]

    with np.load(home.memory / "embedding-cache.npz", allow_pickle=False) as cache:
        rows = dict(zip(cache["skills"], cache["embeddings"], strict=True))
        assert (cache["embeddings"].shape, cache["embeddings"].dtype) == ((12, 384), np.float32)
    assert rows[best.skill] @ embedder.embed(ROLLBACK) == pytest.approx(best.similarity, abs=1e-3)


def test_the_matrix_follows_deletions_and_keeps_other_libraries(cli, home, write_skill, tmp_path):
    write_skill("other", "In another root.", root=tmp_path / "other")
    write_skill("kept", "Stays.")
    doomed = write_skill("doomed", "Goes.")
    cli("index")
    cli("index", "--skills", tmp_path / "other")

    doomed.unlink()
    cli("index")

    with np.load(home.memory / "embedding-cache.npz") as cache:
        assert sorted(cache["skills"]) == ["kept", "other"]


def test_a_second_index_embeds_nothing(cli, write_skill):
    write_skill("deploy", "Release the service to production.")

    assert decision(cli("index", "--json"))["embedded"] > 0
    assert decision(cli("index", "--json"))["embedded"] == 0


def test_damaged_caches_are_rebuilt(cli, home, starter_skills):
    before = decision(cli("route", ROLLBACK, "--json"))
    for cache in [home.memory / "embedding-cache.npz", *home.cache.rglob("*")]:
        if cache.is_file():
            cache.write_bytes(b"damaged " * 600)

    assert decision(cli("route", ROLLBACK, "--json")) == before
    with np.load(home.memory / "embedding-cache.npz") as cache:
        assert len(cache["skills"]) == 12


def test_indexing_another_library_changes_no_score(starter_skills, cli, write_skill, tmp_path):
    write_skill("undo", "Back out a release that broke prod.", root=tmp_path / "other")
    before = decision(cli("route", ROLLBACK, "--json"))

    assert cli("index", "--skills", tmp_path / "other").exit_code == 0

    assert decision(cli("route", ROLLBACK, "--json")) == before


@pytest.mark.parametrize("command", [["route", ROLLBACK], ["index"]])
def test_a_library_left_empty_is_not_blamed_on_the_model(cli, configure, write_skill, command):
    write_skill("deploy", "Release the service.")
    configure('[skills]\nexclude = ["*"]')

    result = cli(*command)

    assert "Found 1 skill, but loaded none" in result.stderr
    assert "keywords" not in result.stdout


def test_small_talk_gets_the_same_silence_at_every_door(cli, configure, write_skill):
    configure("[routing]\nthreshold = 0")
    write_skill("thank-you", "Write a thank you note. Use when the user says thank you.")
    assert route_message("write a thank you note")["activated"] == ["thank-you"]

    answer = decision(cli("route", "thank you", "--json"))

    assert answer["activated"] == []
    assert answer == route_message("thank you", threshold=0)
    assert decision(cli("route", "thank you", "--json", "--scoring", "cosine"))["candidates"]
