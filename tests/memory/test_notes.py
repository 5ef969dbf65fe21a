import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sea.memory.note import Draft

TODAY = date.today().isoformat()
BY_HAND = """\
---
# reviewed by Ana
created: 2020-01-05  # the outage
owner:   {team: billing}
tags:
  - old
  # keep it short
  - older
---

# Paging

Old text.
"""


@pytest.fixture
def notes(project):
    return project / ".memory"


@pytest.fixture
def by_hand(notes):
    path = notes / "gotchas/paging.md"
    path.parent.mkdir(parents=True)
    path.write_text(BY_HAND)
    return path


def test_added_note_and_its_index_have_the_documented_format(ask, notes):
    options = ("--category", "gotchas", "--related", "src/a.py,invoicing", "--agent", "ada")
    ask("note", "add", "Sort before paging", "-", *options, stdin="Rows repeat.\r\n")
    assert (notes / "gotchas/sort-before-paging.md").read_text() == (
        f"---\ncreated: {TODAY}\ncategory: gotchas\nrelated: [src/a.py, invoicing]\n"
        "title: Sort before paging\nsource: ada\n---\n\n## Sort before paging\n\nRows repeat.\n"
    )
    assert (notes / "index.md").read_text() == (
        "# Memory Index\n\n## Gotchas\n\n"
        "- [sort-before-paging](gotchas/sort-before-paging.md) — Sort before paging\n"
    )


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(
    st.text(st.sampled_from("ab1 :#'\"[]{},&*!|>-\\%@`é字\x1b\x7f"), min_size=1).filter(str.strip)
)
def test_any_title_or_tag_reads_back_as_it_was_given(sea, text):
    text = " ".join(text.split())
    note = sea.memory().writer("project").plan(Draft(title=text, text="x", keywords=[text])).note
    assert (note.title, note.keywords, note.text, note.warnings) == (text, (text,), "x", ())


def test_global_note_is_seen_from_any_project(ask, cli, home, tmp_path):
    ask("note", "add", "Prefers tabs", "Always.", "--global")
    assert (home.notes / "context/prefers-tabs.md").exists()
    assert ask("note", "show", "prefers-tabs", "--project", tmp_path)["place"] == "global"
    assert "--global" in cli("note", "delete", "prefers-tabs").stderr


def test_home_folder_is_no_project(cli, user_home):
    result = cli("note", "add", "A title", "A text.", "--project", user_home)
    assert result.exit_code == 2 and "--global" in result.stderr


@pytest.mark.parametrize(("mark", "ending"), [("", "\n"), ("\ufeff", "\r\n")])
def test_confirm_changes_only_the_date(ask, by_hand, mark, ending):
    saved = (mark + BY_HAND.replace("\n", ending)).encode() + b"caf\xe9"
    by_hand.write_bytes(saved)
    assert ask("note", "confirm", "paging")["stale"] == []
    assert by_hand.read_bytes() == saved.replace(b"2020-01-05", TODAY.encode())


def test_update_keeps_unknown_keys_and_comments(ask, by_hand):
    ask("note", "update", "paging", "New text.", "--tag", "new")
    assert by_hand.read_text() == (
        BY_HAND.replace("2020-01-05", TODAY)
        .replace("tags:\n  - old\n", "tags: [new]\n")
        .replace("  - older\n", "")
        .replace("Old text", "New text")
    )


def test_append_keeps_the_text_and_a_new_tag_keeps_the_age(ask, by_hand):
    assert ask("note", "update", "paging", "--tag", "")["created"] == "2020-01-05"
    shown = ask("note", "update", "paging", "More.", "--append")
    assert (shown["text"], shown["tags"]) == ("Old text.\n\nMore.", [])


def test_front_matter_that_cannot_be_edited_is_left_alone(cli, by_hand):
    by_hand.write_text(text := '---\n{"created": "2020-01-05", "owner": "ana"}\n---\nText.\n')
    result = cli("note", "confirm", "paging")
    assert result.exit_code == 1 and "paging.md" in result.stderr
    assert by_hand.read_text() == text


def test_index_keeps_a_persons_lines_through_every_change(ask, by_hand, notes):
    mine = [
        "Read this first.",
        "- [paging](gotchas/paging.md) — my own words",
        "## Links",
        "- wiki",
    ]
    (notes / "index.md").write_text("\n".join(["# Memory Index", mine[0], "## GOTCHAS", *mine[1:]]))
    ask("note", "add", "Second", "Text.", "--category", "gotchas")
    ask("note", "update", "second", "--title", "Renamed", "--category", "patterns")
    ask("note", "update", "paging", "--title", "Other")
    ask("note", "delete", "paging")
    assert "paging" not in (notes / "index.md").read_text()
    ask("note", "restore", "paging")
    lines = (notes / "index.md").read_text().splitlines()
    assert set(mine) <= set(lines)
    assert [line for line in lines if "second" in line] == [
        "- [second](patterns/second.md) — Renamed"
    ]
    assert not (notes / "gotchas/second.md").exists()


def test_deleted_or_overwritten_note_can_be_recovered(ask, by_hand):
    ask("note", "update", "paging", "Overwritten.")
    ask("note", "restore", "paging")
    assert by_hand.read_text() == BY_HAND
    ask("note", "delete", "paging")
    assert not by_hand.exists()
    ask("note", "restore", "paging")
    assert by_hand.read_text() == BY_HAND


def test_title_in_use_overwrites_nothing(ask, cli):
    slugs = [ask("note", "add", "Same", text)["slug"] for text in ("One.", "Two.", "One.")]
    assert slugs == ["same", "same-2", "same"]
    assert "sea note update same" in cli("note", "add", "T", "x", "--slug", "same").stderr


def test_links_resolve_and_broken_ones_are_reported(ask, cli, write_note):
    write_note("decisions/cursor-paging", "Page by cursor")
    text = "See [[Cursor Paging|this]] and [[gone]], not `[[ -f x ]]`.\n\n```\n[[code]]\n```"
    write_note("gotchas/export", "Export", text)
    assert ask("note", "show", "export")["broken_links"] == ["gone"]
    assert "backlinks  export" in cli("note", "show", "cursor-paging").stdout
    assert "[[gone]]" in cli("note", "list").stderr
    assert "export.md still links" in cli("note", "delete", "cursor-paging").stderr


def test_unknown_or_ambiguous_name_gets_the_choices(cli, write_note):
    write_note("gotchas/paging", "One")
    write_note("context/paging", "Two")
    assert 'Did you mean "paging"' in cli("note", "show", "pagign").stderr
    assert "context/paging.md or gotchas/paging.md" in cli("note", "show", "paging").stderr
    assert cli("note", "show", "gotchas/paging").stdout.startswith("One")


def test_note_is_stale_after_thirty_days(ask, write_note):
    write_note("context/young", "Young", days_old=30, related=["ci/cd", "Node.js", "v1.2"])
    write_note("context/old", "Old", days_old=31)
    assert [each["slug"] for each in ask("note", "list", "--stale")["notes"]] == ["old"]


def test_note_is_stale_when_its_file_changes_or_goes_but_not_when_touched(ask, project):
    file = project / "export.py"
    file.write_text("one")
    ask("note", "add", "Export", "Text.", "--related", "export.py:12")
    os.utime(file, (time.time() + 99,) * 2)
    assert ask("note", "show", "export")["stale"] == []
    file.write_text("two")
    assert ask("note", "update", "export", "--tag", "x")["stale"] == ["export.py has changed"]
    assert ask("note", "confirm", "export")["stale"] == []
    file.unlink()
    assert ask("note", "show", "export")["stale"] == ["export.py is gone"]


def write_files(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("one")


def test_related_files_are_named_from_the_working_folder(ask, project, monkeypatch):
    subprocess.run(["git", "init", "-q"], check=True)
    write_files(project, "src/sub.py", "src/invoicing/a.py", "top.py", "lib/b.py")
    monkeypatch.chdir(project / "src")
    given = ["sub.py:12", "../top.py", str(project / "lib"), "lib/b.py", "invoicing"]
    note = ask("note", "add", "T", "x", "--related", ",".join(given))
    assert note["related"] == ["src/sub.py:12", "top.py", "lib/", "lib/b.py", "invoicing"]
    assert note["stale"] == []


@pytest.mark.parametrize("known_from", ["spelling", "a look", "git"])
def test_each_deleted_file_is_reported_until_the_note_is_confirmed(
    ask, cli, project, write_note, known_from
):
    plain = ["src/hand.py", "webpack.js", "Dockerfile"]
    related, cited = plain + ["App.js", "bin/run"] * (known_from != "spelling"), ["src/cited.py"]
    cited += ["bare.py"] * (known_from != "spelling")
    write_files(project, *related, *cited)
    text = f"See {' and '.join(cited)}, not os.path or https://example.com/a/b.html."
    write_note("context/hand", "Hand", text, related=[*related, "node.js", "Vue.js", "ci/cd"])
    if known_from == "a look":
        assert ask("note", "show", "hand")["stale"] == []
    elif known_from == "git":
        for command in ("init -q", "add .", "-c user.name=t -c user.email=t@t commit -qm step"):
            subprocess.run(["git", *command.split()], check=True)
    for name in related + cited:
        (project / name).unlink()

    assert ask("note", "show", "hand")["stale"] == [f"{name} is gone" for name in related + cited]
    advice = cli("note", "show", "hand").stderr.partition(": sea ")[2]
    assert ask(*advice.split())["stale"] == ask("note", "show", "hand")["stale"] == []


def test_a_file_that_the_text_cites_counts_only_if_it_was_there(ask, project):
    write_files(project, "src/a.py")
    assert ask("note", "add", "T", "Move src/a.py, and never add src/b.py.")["stale"] == []
    (project / "src/a.py").unlink()
    assert ask("note", "show", "t")["stale"] == ["src/a.py is gone"]


def test_in_a_fresh_clone_git_tells_which_files_changed(ask, project, tmp_path, write_note):
    def commit(days_ago):
        when = f"{date.today() - timedelta(days_ago)}T12:00"
        env = os.environ | {"GIT_AUTHOR_DATE": when, "GIT_COMMITTER_DATE": when}
        git = "git -c user.name=t -c user.email=t@example.com"
        for command in ("init -q", "add .", "commit -qm step"):
            subprocess.run(f"{git} {command}".split(), check=True, env=env)

    for name in ("kept", "edited"):
        (project / f"{name}.py").write_text("one")
        write_note(f"context/{name}", name, days_old=10, related=[f"{name}.py"])
    commit(10)
    (project / "edited.py").write_text("two")
    commit(3)
    subprocess.run(["git", "clone", "-q", project, tmp_path / "clone"], check=True)
    stale = ask("note", "list", "--stale", "--project", tmp_path / "clone")["notes"]
    assert [each["stale"] for each in stale] == [["edited.py has changed"]]


@pytest.mark.parametrize(
    "written",
    [
        *("2026-03-14", "2026/3/14", "2026-03-14T09:00:00Z", "20260314", "14.03.2026"),
        *("14/03/2026", "3/14/26", "March 14th, 2026", "Sat, 14 Mar 2026 09:00", "2026年3月14日"),
    ],
)
def test_date_is_read_in_any_common_spelling(ask, by_hand, written):
    by_hand.write_text(f"---\nCreated: {written}\n---\nText.\n", "utf-8")
    assert ask("note", "show", "paging")["created"] == "2026-03-14"


@pytest.mark.parametrize("written", ["03/04/2026", "last week"])
def test_doubtful_date_is_named_in_a_warning(cli, by_hand, written):
    by_hand.write_text(f"---\ncreated: {written}\n---\nText.\n")
    assert written in cli("note", "list").stderr


def test_notes_of_other_tools_are_read_and_joined(ask, notes):
    (notes / "GOTCHAS").mkdir(parents=True)
    (notes / "GOTCHAS/Bare Note.MD").write_bytes(b"Just a line.\r\nAnd more.\r\n")
    (notes / "loose.md").write_text("---\ncategory: Decision\ntags: a, b\n---\n# Loose\n", "utf-16")
    (notes / "huge.md").write_bytes(b"x" * 1_000_001)
    listed = ask("note", "list")
    assert {(n["title"], n["category"], *n["tags"]) for n in listed["notes"]} == {
        ("Just a line.", "gotchas"),
        ("Loose", "decisions", "a", "b"),
    }
    assert any("huge.md" in each["path"] for each in listed["warnings"])
    assert ask("note", "confirm", "bare-note")["created"] == TODAY
    assert "GOTCHAS" in ask("note", "add", "New", "Text.", "--category", "gotchas")["path"]
    assert (notes / "index.md").read_text().count("(GOTCHAS/Bare%20Note.MD)") == 1


@pytest.mark.parametrize("name", ["../../secret", "gotchas/../../../secret.md", "..\\secret"])
def test_no_name_leads_out_of_the_folder(cli, by_hand, tmp_path, name):
    (secret := tmp_path / "secret.md").write_text("Private.")
    for command in ("show", "confirm", "delete", "restore"):
        assert cli("note", command, name).exit_code == cli("note", command, secret).exit_code == 1
    assert cli("note", "add", "T", "x", "--slug", name).exit_code == 2
    assert cli("note", "add", "T", "x", "--category", name).exit_code == 2
    assert ".memory/context/" in cli("note", "add", name, "x").stdout
    assert secret.read_text() == "Private."


@pytest.mark.parametrize("link", ["", "context", "index.md", "context/new.md"])
def test_no_link_leads_out_of_the_folder(ask, cli, notes, tmp_path, link):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "secret.md").write_text("Private.")
    (notes / link).parent.mkdir(parents=True, exist_ok=True)
    (notes / link).symlink_to(outside / "secret.md" if link.endswith(".md") else outside)
    assert ask("note", "list")["notes"] == ask("search", "private")["results"] == []
    result = cli("note", "add", "New", "Text.")
    assert result.exit_code == 1 and "link" in result.stderr
    assert [(each.name, each.read_text()) for each in outside.iterdir()] == [
        ("secret.md", "Private.")
    ]


def test_twenty_writers_at_once_lose_no_note_and_no_index_line(cli_process, notes):
    def add(number):
        return cli_process("note", "add", f"Finding {number % 10}", f"Text {number}.").returncode

    with ThreadPoolExecutor(20) as pool:
        assert set(pool.map(add, range(20))) == {0}
    files = list(notes.glob("context/*"))
    assert len({file.read_text() for file in files}) == 20
    index = (notes / "index.md").read_text()
    assert all(index.count(f"(context/{file.name})") == 1 for file in files)


def test_text_may_begin_with_a_dash(ask, cli):
    added = ask("note", "add", "--force is ignored", "- by deploy\n- by push", "--context=It is so")
    assert (added["title"], added["text"]) == ("--force is ignored", "- by deploy\n- by push")
    assert added["context"] == "It is so"
    assert ask("note", "update", added["slug"], "- by all")["text"] == "- by all"
    assert ask("recall", "--force is ignored")["passages"]
    assert cli("note", "update", added["slug"], "--apend").exit_code == 2


def test_the_trash_drops_only_versions_that_are_both_old_and_many_changes_back(ask, write_note):
    def update(times):
        for number in range(times):
            ask("note", "update", "paging", f"Text {number}.")

    first = write_note("context/paging", "Paging").read_bytes()
    folder = Path(ask("note", "delete", "paging")["kept_at"]).parent
    write_note("context/paging", "Paging")
    old = [folder / f"2020{month:02}01T000000.000000.md" for month in range(1, 13)]
    for path in old:
        path.write_text("long ago")
    deleted = folder.with_name("deleted.md") / old[0].name
    deleted.parent.mkdir()
    deleted.write_text("all that is left of it")

    update(17)  # twenty versions are kept, however old
    assert [path for path in old if path.exists()] == old[-2:]

    update(20)
    assert min(folder.iterdir()).read_bytes() == first
    assert ask("note", "restore", "deleted")["text"] == "all that is left of it"


@pytest.mark.parametrize(("space", "line_end"), [(" ", "\r"), ("\xa0", "\n"), ("\t", "\r\n")])
def test_index_is_understood_however_it_was_saved(ask, write_note, space, line_end):
    index = write_note("gotchas/paging", "Paging").parent.parent / "index.md"
    mine = "## Gotchas\n\n- [paging](gotchas/paging.md) — Mine\n".replace(" ", space)
    index.write_bytes(mine.replace("\n", line_end).encode())

    ask("note", "add", "New", "Text.", "--category", "gotchas")

    expected = f"{mine}- [new](gotchas/new.md) — New\n"
    assert index.read_bytes() == expected.replace("\n", line_end).encode()
