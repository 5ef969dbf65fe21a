import json
import socket
import sys

import pytest

from tests.authoring.conftest import BREAD, PDF

ABOUT_PDF = "Merge the PDF pages with qpdf, then rotate each page and compress the document. " * 15


def kinds(checkup):
    return [each["kind"] for each in checkup["findings"]]


@pytest.fixture(autouse=True)
def no_host_programs(monkeypatch):
    monkeypatch.setenv("PATH", "")


def test_starter_skills_get_a_short_answer(cli, report, starter_skills):
    result = cli("doctor")

    assert result.exit_code == 0
    assert len(result.stdout.splitlines()) == 2
    assert result.stdout.endswith("no problems.\n")
    assert report("overlap") == {"pairs": []}


@pytest.mark.parametrize(
    ("description", "kind"),
    [
        ("PDF stuff.", "thin"),
        ("Helps with various tasks, and provides useful guidance whenever needed.", "general"),
        (BREAD, "general"),
    ],
)
def test_poor_description_is_found_and_words_from_the_body_suggested(
    report, write_skill, description, kind
):
    write_skill("papers", description, ABOUT_PDF)

    (finding,) = report("doctor")["findings"]

    assert (finding["kind"], finding["skills"]) == (kind, ["papers"])
    assert "“pdf”" in finding["fix"]["text"]


def test_slogan_over_good_triggers_is_only_advice(report, write_skill):
    write_skill("papers", "Paper, tamed.", f"## When to use\n\n{PDF}")

    assert [each["severity"] for each in report("doctor")["findings"]] == ["advice"]


def test_manual_skill_needs_no_rich_description(report, write_skill):
    write_skill("papers", "PDF stuff.", **{"disable-model-invocation": True})

    assert kinds(report("doctor")) == []


def test_skill_that_its_triggers_do_not_reach_is_found(cli, report, write_skill, home):
    write_skill("papers", PDF, triggers=["merge tax forms", "rotate tax forms"])
    assert kinds(report("doctor")) == []
    cli("index")
    path = home.memory / "papers/state.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"cold_topics": ["tax forms"]}))

    (finding,) = report("doctor")["findings"]

    assert finding["fix"]["command"] == "sea why papers 'merge tax forms'"


def test_duplicates_are_one_finding(report, pdf, bread, write_skill):
    write_skill("documents", PDF)
    write_skill("sheets", PDF)

    (finding,) = [each for each in report("doctor")["findings"] if each["kind"] == "duplicate"]

    assert finding["skills"] == ["documents", "papers", "sheets"]


def test_reworded_description_is_a_duplicate(report, write_skill):
    write_skill("pdf1", "Merge and split PDF files. Use when combining PDF documents.", "Hi.")
    write_skill("pdf2", "Merge and split PDF documents. Use when combining PDF files.", "Hi.")

    assert kinds(report("doctor")) == ["duplicate"]


def test_link_by_reference_and_image_in_a_list_are_checked(report, write_skill):
    write_skill("papers", PDF, "See [the notes][n].\n\n- ![a](gone.png)\n\n[n]: notes/gone.md")

    (finding,) = report("doctor")["findings"]

    assert finding["problem"].endswith("notes/gone.md and gone.png.")


def test_only_real_links_to_missing_files_are_broken(report, write_skill):
    links = "[a](gone.md) [b](here%20too.md#top) [c](https://example.org/x) [d](#top) [e](URL)"
    path = write_skill("papers", PDF, f"{links} `[f](code.md)`\n```\n[g](fenced.md)\n```")
    (path.parent / "here too.md").touch()

    (finding,) = report("doctor")["findings"]

    assert finding["problem"] == "papers links to what is not there: gone.md."


def test_worst_comes_first_each_has_a_fix_and_an_error_fails(report, bread, write_skill):
    write_skill("papers", "PDF stuff.", "[a](gone.md)")
    bread.write_text("")

    checkup = report("doctor", exit_code=1)

    assert kinds(checkup) == ["not_loaded", "thin", "broken_link"]
    assert all(each["fix"]["text"] for each in checkup["findings"])


def test_many_findings_of_a_kind_are_summed_up(cli, write_skill):
    for number in range(9):
        write_skill(f"skill-{number}", f"Topic {number}.")

    assert cli("doctor").stdout.count("too thin") == 3
    assert cli("doctor", "--all").stdout.count("too thin") == 9


def test_descriptions_that_a_host_would_cut_are_found(report, write_skill, user_home):
    root = user_home / ".claude/skills"
    write_skill("papers", f"{PDF} " * 7, root=root)
    write_skill("loaves", f"{BREAD} " * 8, root=root)

    for arguments in ([], [root]):
        findings = report("doctor", *arguments)["findings"]
        (finding,) = [each for each in findings if each["kind"] == "host_listing"]
        assert "Claude Code" in finding["problem"]


def test_path_checks_only_the_skills_there(report, write_skill, tmp_path):
    write_skill("thin", "Stuff.")
    write_skill("papers", PDF, root=tmp_path / "repository")

    checkup = report("doctor", tmp_path / "repository")

    assert (checkup["skills"], kinds(checkup)) == (1, [])


@pytest.mark.parametrize(("section", "kind"), [("judge", "judge"), ("embedding", "model")])
def test_server_that_is_down_is_an_error(report, pdf, configure, section, kind):
    with socket.socket() as ours:  # bound and never listening, so it refuses
        ours.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{ours.getsockname()[1]}/v1"
        configure(f'[{section}]\nbackend = "openai"\nmodel = "m"\nurl = "{url}"')

        assert kinds(report("doctor", exit_code=1))[0] == kind


def test_without_onnxruntime_keywords_route_and_each_command_says_why(cli, pdf, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)

    assert "Activated: papers" in cli("route", "merge these two PDF files").stdout
    for command in (["route", "merge PDF files"], ["status"], ["doctor"]):
        assert "needs onnxruntime" in " ".join(cli(*command).output.split())


def test_installed_hook_is_run_and_a_broken_one_found(cli, report, hook, user_home):
    settings = user_home / ".claude/settings.json"
    settings.parent.mkdir()
    assert kinds(report("doctor"))[-1] == "hook"

    assert cli("connect", "claude-code").exit_code == 0
    assert {"Claude Code connected", "daemon running"} <= set(report("doctor")["sound"])

    settings.write_text(settings.read_text().replace(str(hook.package), "/moved/sea"))
    finding = report("doctor", exit_code=1)["findings"][0]
    assert "sea connect claude-code" in finding["fix"]["text"]


@pytest.mark.parametrize("backend", ["onnx", "off"])
def test_overlap_names_the_pair_and_its_words(report, pdf, bread, write_skill, configure, backend):
    configure(f'[embedding]\nbackend = "{backend}"')
    write_skill(
        "binder", "Combine PDF documents into one. Use to merge, split or rotate PDF pages."
    )
    write_skill("by-hand", PDF, **{"disable-model-invocation": True})

    (pair,) = report("overlap")["pairs"]

    assert sorted(pair["skills"]) == ["binder", "papers"]
    assert "pdf" in pair["words"]
    assert report("overlap", "papers")["pairs"][0]["skills"] == ["papers", "binder"]
    assert report("overlap", "loaves")["pairs"] == []
