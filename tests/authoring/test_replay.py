import json
from pathlib import Path

import pytest

from sea import Sea
from tests.authoring.conftest import BAKE, BREAD, MERGE, NOTHING, PDF, ROTATE
from tests.helpers import files_holding
from tests.hosts.real import fixtures
from tests.hosts.real.fixtures import pdf_skill, real_host, transcribed_host  # noqa: F401
from tests.hosts.samples import AGENT_HOSTS, write_transcript

UNLIKELY = "staple the quarterly reports together"


def totals(replayed):
    return replayed["both"], replayed["only_sea"], replayed["only_agent"]


@pytest.fixture
def talk(user_home):
    def write(*exchanges, host="claude-code", cwd=None, conversation="s1"):
        return write_transcript(host, user_home, cwd or Path.cwd(), exchanges, conversation)

    return write


@pytest.mark.parametrize("host", AGENT_HOSTS)
def test_agreement_and_what_each_missed_are_counted(report, talk, pdf, bread, write_skill, host):
    guitar = write_skill("guitar", "Tune a guitar, and change its strings.")
    talk((MERGE, pdf), (ROTATE, None), (BAKE, None), (NOTHING, guitar), host=host)

    replayed = report("replay")

    assert (replayed["messages"], totals(replayed)) == (4, (1, 1, 1))
    assert {each["skill"]: each["samples"] for each in replayed["skills"]} == {
        "papers": {"both": MERGE},
        "loaves": {"only_sea": BAKE},
        "guitar": {"only_agent": NOTHING},
    }


def test_skill_that_the_agent_loads_a_message_later_is_agreed_on(report, talk, pdf):
    talk((MERGE, None), ("yes, go ahead", pdf))

    assert totals(report("replay")) == (1, 0, 0)


def test_tokens_are_shown_for_injections_and_for_slim(cli, report, talk, write_skill, user_home):
    talk((MERGE, write_skill("papers", PDF, root=user_home / ".claude/skills")))

    (host,) = report("replay")["hosts"]

    assert host["tokens_injected"] > 0
    assert host["slim"][0]["tokens_saved_per_request"] == pytest.approx(len(PDF) / 4, abs=3)
    shown = cli("replay", "--each").stdout
    assert f"“{MERGE}”  SEA: papers  agent: papers" in shown
    assert "--slim would save" in shown


def test_torn_and_unknown_lines_are_counted_and_skipped(report, talk, pdf):
    path = talk((MERGE, pdf))
    path.write_bytes(b'[1]\n{"what": 1}\n\xff\x00\n' + path.read_bytes() + b'{"type": "us')

    replayed = report("replay")

    assert (replayed["skipped_lines"], totals(replayed)) == (4, (1, 0, 0))


@pytest.mark.parametrize("host", AGENT_HOSTS)
@pytest.mark.parametrize(
    "odd", ["/a\0b", "/" + "x" * 5000, "relative"], ids=["nul", "long", "bare"]
)
def test_odd_paths_and_a_huge_message_end_nothing(report, talk, pdf, host, odd):
    talk(("log line\n" * 150_000, Path(odd, "SKILL.md")), (MERGE, pdf), host=host, cwd=odd)

    assert report("replay")["both"] == 1


def test_each_conversation_sees_its_own_project(report, talk, write_skill, tmp_path):
    bakery = tmp_path / "bakery"
    write_skill("loaves", BREAD, root=bakery / ".claude/skills")
    talk((BAKE, None), cwd=bakery)
    talk((BAKE, None), cwd=tmp_path / "deleted", conversation="s2")

    assert (report("replay")["messages"], totals(report("replay"))) == (2, (0, 1, 0))
    assert report("replay", "--project", bakery)["messages"] == 1


def test_files_and_days_choose_what_is_read(cli, report, talk, pdf, tmp_path):
    path = talk((MERGE, pdf)).rename(tmp_path / "old.jsonl")
    rows = [
        json.loads(line) | {"timestamp": "2001-01-01"} for line in path.read_text().splitlines()
    ]
    path.write_text("\n".join(map(json.dumps, rows)))

    assert "No transcripts" in cli("replay").stdout
    assert cli("replay", path).exit_code == 2
    assert report("replay", path, "--host", "claude-code")["messages"] == 1
    assert report("replay", path, "--host", "claude-code", "--days", 30)["messages"] == 0


def test_nothing_is_stored(cli, talk, pdf, home):
    def files():
        paths = set(home.root.rglob("*")) - set(home.cache.glob("skills/*"))  # the scan's own
        return {path: path.read_bytes() for path in paths if path.is_file()}

    talk((MERGE, pdf), (UNLIKELY, pdf))
    home.ensure()  # so that the first command can note the project's identity
    cli("route", "hello", "--host", "claude-code")
    before = files()

    assert cli("replay").exit_code == 0

    assert files() == before


def test_learning_raises_the_agents_choice_once_and_keeps_no_text(report, talk, pdf, bread, home):
    def score():
        candidates = report("route", UNLIKELY, "--all")["candidates"]
        return next(each["score"] for each in candidates if each["skill"] == "papers")

    talk((UNLIKELY, pdf))
    before = score()

    assert [report("replay", "--learn")["learned"] for _ in range(2)] == [1, 0]

    assert score() > before
    assert not files_holding(home.root, "quarterly")


def test_load_that_followed_an_offer_of_sea_teaches_nothing(report, talk, pdf):
    talk((UNLIKELY, pdf))
    with Sea() as library:
        library.turn("/papers", conversation="s1")

    assert report("replay", "--learn")["learned"] == 0


@pytest.mark.hosts
@pytest.mark.timeout(900)
def test_transcript_that_a_real_host_wrote_is_replayed(report, transcribed_host):  # noqa: F811
    replayed = report("replay", "--host", transcribed_host.name)

    assert (replayed["messages"], replayed["skipped_lines"]) == (2, 0)
    assert totals(replayed) == (1, 0, 0)
    assert replayed["skills"][0]["samples"] == {"both": fixtures.REQUEST}


def test_tool_calls_bring_skills_in_their_order(cli, report, talk, write_skill):
    sheets = write_skill("xlsx", "Read and edit Excel workbooks (.xlsx).")
    commit = write_skill("commit", "Write a good git commit message.")
    path = talk((NOTHING, None))
    first = json.loads(path.read_text().splitlines()[1])
    calls = [
        ("Read", {"file_path": "q3.xlsx"}),
        ("Read", {"file_path": str(sheets)}),
        ("Read", {"file_path": str(commit)}),
        ("Bash", {"command": "git add ."}),
    ]
    with path.open("w") as file:
        file.write(json.dumps(first) + "\n")
        for number, (name, given) in enumerate(calls):
            use = {"type": "tool_use", "id": f"t{number}", "name": name, "input": given}
            result = {"type": "tool_result", "tool_use_id": f"t{number}", "content": ""}
            for role, block in ("assistant", use), ("user", result):
                row = first | {"type": role, "message": {"role": role, "content": [block]}}
                file.write(json.dumps(row | {"uuid": f"{role}{number}"}) + "\n")

    replayed = report("replay")

    assert totals(replayed) == (1, 0, 1)
    assert [(e["skill"], e["brought_by"]) for e in replayed["skills"]] == [
        ("commit", {}),
        ("xlsx", {"file": 1}),
    ]
    shown = cli("replay", "--each").stdout
    assert "SEA: xlsx by a file  agent: xlsx, commit" in shown
    assert "--slim" not in shown  # the host lists neither skill
