import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from sea import Sea
from sea.engine import Engine
from sea.routing.learning.advice import without_lesson, without_lessons
from sea.routing.learning.shifts import SkillSimilarity

pytestmark = pytest.mark.usefixtures("starter_skills")

SLANG = "time to light the candle on the checkout service"
SLANG_AGAIN = "let's light the candle on checkout"
ALBUM = "write release notes for my band's new album"
ALBUM_AGAIN = "draft the release notes for the new album by my band"
KEYWORDS = '[embedding]\nbackend = "off"\n'


@pytest.fixture
def examples(home):
    return home.memory / "deploy/examples.jsonl"


@pytest.fixture
def teach(cli):
    """Return the skills that the message then gets."""

    def run(skill, message, *options):
        return json.loads(cli("teach", skill, message, "--json", *options).stdout)["activated"]

    return run


def test_teaching_reaches_a_running_router_for_the_message_and_a_paraphrase(library, cli_process):
    assert "deploy" not in library.route(SLANG).activated + library.route(SLANG_AGAIN).activated

    assert cli_process("teach", "deploy", SLANG).returncode == 0

    assert library.route(SLANG).candidates[0].tier == "fast_pass"
    assert library.route(SLANG).activated == library.route(SLANG_AGAIN).activated == ("deploy",)


def test_not_silences_a_paraphrase_without_promoting_a_rival_or_costing_the_skill_its_job(
    library, cli
):
    assert "release-notes" in library.route(ALBUM_AGAIN).activated

    cli("teach", "release-notes", ALBUM, "--not")

    assert library.route(ALBUM).activated == library.route(ALBUM_AGAIN).activated == ()
    assert "release-notes" in library.route("write the release notes for version 2.3").activated


def test_judge_is_not_asked_about_a_paraphrase_that_a_person_has_ruled_out(library, cli):
    cli("teach", "release-notes", ALBUM, "--not")
    assert "release-notes" not in [each.skill for each in library.route(ALBUM_AGAIN).candidates]


@pytest.mark.parametrize("message", ["what is the capital of Peru", "why does this test flake"])
def test_lesson_leaves_unrelated_messages_as_they_were(message, ask, cli):
    before = ask("route", message, "--all")
    cli("teach", "deploy", SLANG)
    after = ask("route", message, "--all")
    assert after["activated"] == before["activated"]
    assert after["candidates"][0]["score"] == pytest.approx(
        before["candidates"][0]["score"], abs=0.01
    )


def test_lesson_about_one_skill_lifts_those_that_are_like_it(sea):
    router = sea.router()
    key = {skill.id: skill.key for skill in router.index.skills}
    taught = dict.fromkeys(key.values(), 0.0) | {key["write-tests"]: 1.0}

    spread = SkillSimilarity(router.index).spread(taught)

    assert spread[key["write-tests"]] > spread[key["flaky-tests"]] > 0 > spread[key["deploy"]]


@pytest.mark.parametrize("settings", ["", KEYWORDS, "[routing]\nlearn = false\n"])
def test_taught_message_routes_as_taught(settings, configure, library, teach):
    configure(settings)
    for message in (SLANG, "yes go ahead", "the", "🚀", "上线吧", "a\nb \x1b[31m"):
        assert teach("deploy", message)[0] == "deploy"
        assert (
            "deploy" in library.route(f" {message.upper()}! ", history=["review my diff"]).activated
        )
        assert "deploy" not in teach("deploy", message, "--not")


def test_paraphrase_that_shares_its_words_follows_without_a_model(configure, library, teach):
    configure(KEYWORDS)
    teach("deploy", SLANG)
    assert library.route("light the candle on the checkout service now").activated == ("deploy",)


def test_one_message_can_be_taught_to_two_skills(library, teach):
    teach("deploy", SLANG)
    assert set(teach("release-notes", SLANG)) == {"deploy", "release-notes"}
    paraphrase = library.route(SLANG_AGAIN)  # here the two share the probability
    assert {each.skill for each in paraphrase.candidates[:2]} == {"deploy", "release-notes"}
    assert paraphrase.activated


def test_teaching_again_changes_nothing_and_the_opposite_replaces_it(cli, examples):
    cli("teach", "deploy", SLANG)
    assert not json.loads(cli("teach", "deploy", SLANG, "--json").stdout)["changed"]
    cli("teach", "deploy", SLANG.title(), "--not")
    [kept] = map(json.loads, examples.read_text().splitlines())
    assert (kept["message"], kept["wanted"]) == (SLANG.title(), False)


@pytest.mark.parametrize("undo", ["forget", "reset", "empty the file", "delete the file"])
def test_lesson_and_its_topic_can_be_undone(undo, sea, cli, examples, state):
    before = sea.route(SLANG_AGAIN).to_dict(everything=True)
    cli("teach", "deploy", SLANG)
    assert state("deploy")["learned_topics"]["hot"]

    if undo == "forget":
        cli("teach", "deploy", SLANG, "--forget")
    elif undo == "reset":
        cli("reset", "deploy")
    else:
        examples.write_text("") if undo == "empty the file" else examples.unlink()
        cli("watch", "--check")

    assert sea.route(SLANG_AGAIN).to_dict(everything=True) == before
    assert not state("deploy")["learned_topics"]["hot"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_lines_written_by_hand_count_and_are_kept(encoding, cli, examples):
    by_hand = f'{{"message": "{SLANG}",  "by": "Zoë"}}\r\nnot json\r\n{{"message": 7}}'
    examples.parent.mkdir(parents=True)
    examples.write_bytes(by_hand.encode(encoding))

    taught = cli("teach", "deploy", "ship the moon")

    assert "line 2" in taught.stderr
    assert examples.read_text("utf-8-sig").splitlines()[:3] == by_hand.splitlines()
    assert json.loads(cli("route", SLANG_AGAIN, "--json").stdout)["activated"] == ["deploy"]


def test_parallel_writers_lose_no_example(configure, examples):
    configure(KEYWORDS)
    with Sea() as sea, ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: sea.teach("deploy", f"go {n}"), range(32)))
    kept = [json.loads(line)["message"] for line in examples.read_text().splitlines()]
    assert sorted(kept) == sorted(f"go {n}" for n in range(32))


def test_example_can_be_scored_without_its_own_lesson(sea, teach):
    teach("deploy", SLANG)
    plain = without_lessons(sea.router()).decide(SLANG)
    assert without_lesson(sea.router(), SLANG).decide(SLANG) == plain

    teach("deploy", SLANG_AGAIN)
    verdict = without_lesson(sea.router(), SLANG).decide(SLANG).trace.verdict("deploy")
    assert verdict.cause == "confident"


def test_teach_says_why_a_muted_skill_stays_silent(library, cli):
    cli("mute", "deploy")

    assert "muted" in cli("teach", "deploy", SLANG).stdout
    assert library.route(SLANG).activated == ()


def test_lessons_on_a_projects_own_skill_never_reach_another(
    tmp_path, write_skill, teach, monkeypatch
):
    for name in "ab":
        (tmp_path / name / ".git").mkdir(parents=True)
        write_skill("launch", "Start the rocket.", root=tmp_path / name / ".claude/skills")
    message = "the release broke prod, back it out"
    with Engine(project=tmp_path / "a") as first, Engine(project=tmp_path / "b") as other:
        second = first.within(other.scope)  # as in the daemon, which shares its caches
        before = second.route(message).to_dict(everything=True)

        monkeypatch.chdir(tmp_path / "a")
        assert "launch" in teach("launch", message)

        assert second.route(message).to_dict(everything=True) == before


def test_save_writes_one_case_for_a_message_and_keeps_the_rest(cli, starter_skills):
    cases = starter_skills / "deploy/evals/cases.jsonl"
    shutil.rmtree(cases.parent, ignore_errors=True)
    cli("teach", "deploy", SLANG, "--save")
    assert json.loads(cases.read_text()) == {"message": SLANG, "expect": ["deploy"], "reject": []}

    cases.write_text(f'{{ "message":"hi" }}\n{json.dumps({"message": SLANG, "expect": ["debug"]})}')
    cli("teach", "deploy", SLANG, "--save", "--not")

    first, second = cases.read_text().splitlines()
    assert first == '{ "message":"hi" }'
    assert json.loads(second) == {"message": SLANG, "expect": ["debug"], "reject": ["deploy"]}


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["deploy"], 2, "MESSAGE or --last"),
        (["deploy", "x", "--last"], 2, "MESSAGE or --last"),
        (["deploy", "x", "--forget", "--not"], 2, "--forget"),
        (["deploy", "  "], 2, "empty"),
        (["deplyo", "x"], 1, "deploy"),
        (["deploy", "x", "--forget"], 1, "was not taught"),
        (["deploy", "x" * 20_001], 1, "request alone"),
        (["deploy", "--last"], 1, "daemon"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_use_is_explained_and_teaches_nothing(arguments, code, words, cli, examples):
    result = cli("teach", *arguments)
    assert result.exit_code == code
    assert words in result.stderr
    assert not examples.exists()
