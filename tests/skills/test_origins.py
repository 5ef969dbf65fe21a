import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.skills.conftest import ids
from tests.turns.conftest import hooks  # noqa: F401

pytestmark = pytest.mark.usefixtures("set_skills")


def kind_of(status):
    return status["origin"].partition(":")[0]


def test_with_no_host_the_project_comes_first(
    ask, set_skills, project, user_home, tmp_path, write_skill
):
    set_skills(extra_roots=[tmp_path / "extra"])
    roots = [project / ".claude/skills", None, tmp_path / "extra", user_home / ".codex/skills"]
    paths = [write_skill("a", f"Number {n}.", root=root) for n, root in enumerate(roots)]
    for path, kind in zip(paths, ["project", "home", "root", "user"], strict=True):
        skill = ask("status", "a")
        assert (skill["path"], kind_of(skill)) == (str(path), kind)
        path.unlink()


def test_a_host_sees_its_own_roots_in_its_own_order(ask, project, user_home, write_skill):
    write_skill("a", "Project.", root=project / ".claude/skills")
    write_skill("a", "User.", root=user_home / ".claude/skills")
    write_skill("b", "Codex.", root=user_home / ".codex/skills")
    write_skill("c", "Home.")
    assert [skill["description"] for skill in ask("list", "--host", "claude-code")["skills"]] == [
        "User.",
        "Home.",
    ]
    assert ids(ask("list", "--host", "json")) == ids(ask("list")) == ["a", "c", "b"]


def test_of_two_with_one_id_the_first_path_wins_and_both_are_named(ask, write_skill):
    loser = write_skill("a", "Old.", folder="check-old")
    winner = write_skill("a", "New.", folder="check")
    listed = ask("list")
    assert ask("status", "a")["path"] == str(winner)
    assert str(winner) in listed["warnings"][0]["message"]
    assert [(Path(each["path"]), each["cause"]) for each in listed["left_out"]] == [
        (loser, "shadowed")
    ]


def test_equal_copies_for_several_hosts_are_no_cause_for_warning(ask, user_home, write_skill):
    for folder in (".claude/skills", ".codex/skills"):
        write_skill("a", "Same.", root=user_home / folder)
    listed = ask("list")
    assert (ids(listed), listed["warnings"], len(listed["left_out"])) == (["a"], [], 1)


@pytest.mark.parametrize("lies_in", [".agents/skills", "dotfiles"])
def test_a_linked_skill_has_one_state_folder_for_every_host(ask, user_home, write, link, lies_in):
    real = write(user_home / lies_in / "notes/SKILL.md", "---\ndescription: Take notes.\n---\n")
    for host in ("claude", "codex", "gemini"):
        link(user_home / f".{host}/skills/for-{host}", real.parent)
    scopes = [("--host", host) for host in ("claude-code", "codex", "gemini")]
    scopes += [(), ("--skills", user_home / ".gemini/skills")]
    found = [ids(ask("list", *scope)) for scope in scopes]
    assert list(map(len, found)) == [1] * 5
    assert (
        len(
            {
                ask("status", *names, *scope)["folder"]
                for names, scope in zip(found, scopes, strict=True)
            }
        )
        == 1
    )
    assert Path(ask("status", "for-codex", "--host", "codex")["path"]).resolve() == real


def test_given_roots_replace_the_search_and_keep_origins(
    ask, project, user_home, home, tmp_path, write_skill, monkeypatch
):
    roots = [home.skills, user_home / ".claude/skills", project / ".agents/skills"]
    for number, root in enumerate(roots):
        write_skill(f"s{number}", "Known.", root=root)
    usual = {name: ask("status", name)["folder"] for name in ids(ask("list"))}
    write_skill("unseen", "Unseen.", root=user_home / ".codex/skills")
    write_skill("inside", "Inside.", root=project / "tools")
    write_skill("other", "Other.", root=tmp_path / "other")
    monkeypatch.setenv("SEA_SKILLS", os.pathsep.join(map(str, [*roots, "tools", "../other"])))

    listed = ask("list")

    assert ids(listed) == ["s0", "s1", "s2", "inside", "other"]
    assert {name: ask("status", name)["folder"] for name in usual} == usual
    assert ask("status", "inside")["origin"] == ask("status", "s2")["origin"]
    assert kind_of(ask("status", "other")) == "root"
    assert ask("list", "--project", user_home)["skills"] == listed["skills"]


def test_a_named_root_that_is_missing_is_reported(ask, set_skills, home, user_home, write_skill):
    write_skill("a", "One.", root=user_home / "mine")
    write_skill("b", "Two.", root=home.root / "beside")
    set_skills(extra_roots=["~/mine", "beside", "~/typo"])
    listed = ask("list")
    assert ids(listed) == ["a", "b"]
    assert [Path(each["path"]) for each in listed["warnings"]] == [user_home / "typo"]


def test_an_excluded_skill_is_left_out_quietly(ask, cli, set_skills, home, write, write_skill):
    write(home.skills / "old-broken/SKILL.md", "")
    write_skill("Old-one", "")
    write_skill("new", "New.")
    set_skills(exclude=["old-*"])
    listed = ask("list")
    assert (ids(listed), listed["warnings"]) == (["new"], [])
    assert "skills.exclude" in cli("mute", "old-one").stderr


def test_a_skill_is_left_out_only_if_every_host_refuses_it(
    ask, user_home, write_skill, link, write
):
    path = write_skill("pdf", "Merge.", root=user_home / ".claude/skills")
    assert ids(ask("list")) == ["pdf"]

    write(user_home / ".claude/settings.json", '{"skillOverrides": {"pdf": "off"}}')
    assert [each["cause"] for each in ask("list")["left_out"]] == ["refused"]

    link(user_home / ".codex/skills/pdf", path.parent)
    assert (ids(ask("list")), ids(ask("list", "--host", "claude-code"))) == (["pdf"], [])


def test_a_host_that_looks_one_level_down_needs_a_link(ask, hooks, user_home, write_skill, link):  # noqa: F811
    path = write_skill("a", "One.", root=user_home / ".claude/skills/group")
    assert (ids(ask("list")), ids(ask("list", "--host", "claude-code"))) == (["a"], [])
    assert (
        "deeper than claude-code looks"
        in ask("list", "--host", "claude-code")["left_out"][0]["reason"]
    )

    link(user_home / ".claude/skills/short", path.parent)
    path.write_text(path.read_text() + "Run $ARGUMENTS.")  # only the host can load this
    assert hooks.prompt("claude-code", "use the a skill").startswith("[SEA load short]")


def test_a_plugin_skill_keeps_its_state_folder_across_versions(
    ask, home, user_home, write_skill, write
):
    plugins = user_home / ".claude/plugins"
    write(user_home / ".claude/settings.json", '{"enabledPlugins": {"kit@market": true}}')
    for version in ("1.0", "2.0"):
        folder = plugins / "cache/market/kit" / version
        installed = {"plugins": {"kit@market": [{"installPath": str(folder)}]}}
        write(plugins / "installed_plugins.json", json.dumps(installed))
        path = write_skill("Code Review", "Review.", root=folder / "skills", folder="review")
        assert ask("status", "review")["path"] == str(path)
        assert ask("status", "review")["folder"] == str(home.memory / "@plugin:kit/kit:review")


@pytest.mark.parametrize(
    ("name", "target"),
    [("skills", ""), ("skills/a", "a"), ("skills/a/SKILL.md", "a/SKILL.md")],
)
def test_a_link_out_of_a_project_is_followed_only_into_the_users_roots(
    ask, set_skills, project, tmp_path, write_skill, link, name, target
):
    write_skill("a", "Private.", root=tmp_path / "elsewhere")
    link(project / ".claude" / name, tmp_path / "elsewhere" / target)
    listed = ask("list")
    assert (listed["skills"], listed["left_out"]) == ([], [])
    assert "out of the project" in listed["warnings"][0]["message"]

    set_skills(extra_roots=[tmp_path / "elsewhere"])
    assert (kind_of(ask("status", "a")), ask("list")["warnings"]) == ("root", [])


def test_a_project_may_link_to_what_the_users_roots_link_to(
    ask, project, user_home, write_skill, link
):
    mine = write_skill("mine", "Mine.", root=user_home / "dotfiles")
    ours = write_skill("ours", "Ours.", root=project / "docs")
    link(project / ".claude/skills/mine", link(user_home / ".codex/skills/mine", mine.parent))
    link(project / ".claude/skills/ours", ours.parent)
    found = [
        ask("status", name, "--host", "claude-code")
        for name in ids(ask("list", "--host", "claude-code"))
    ]
    assert list(map(kind_of, found)) == ["user", "project"]


def test_worktrees_are_one_project(ask, cli, tmp_path, write, write_skill, monkeypatch):
    def git(*arguments):
        identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
        subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)

    git("init")
    git("commit", "--allow-empty", "-m", "first")
    git("worktree", "add", str(tmp_path / "tree"))
    (tmp_path / "tree/src").mkdir()
    write(tmp_path / "copy/.git", (tmp_path / "tree/.git").read_bytes())
    write_skill("a", "One.")

    cli("mute", "a", "--here")

    monkeypatch.chdir(tmp_path / "tree/src")
    assert (ask("status")["project"], ask("status", "a")["muted"]) == (str(tmp_path / "tree"), True)
    monkeypatch.chdir(tmp_path / "copy")
    assert not ask("status", "a")["muted"]


def test_the_users_home_is_never_a_project(ask, user_home, monkeypatch):
    for folder in (".git", "notes"):
        (user_home / folder).mkdir()
    monkeypatch.chdir(user_home)
    assert ask("status")["project"] is None
    monkeypatch.chdir("notes")
    assert ask("status")["project"] == str(user_home / "notes")


@pytest.mark.parametrize("scope", ["--project=missing", "--host=clod", "--skills=a\0"])
def test_a_wrong_scope_is_a_usage_error(cli, scope):
    assert cli("list", scope).exit_code == 2


def test_a_skill_answers_to_any_of_its_names(ask, cli, write_skill):
    path = write_skill("Alt Text", "Check.", folder="a/alt")
    write_skill("Alt Key", "Press.", folder="b/alt")
    write_skill("slides", "Outline.", folder="slides-main")
    for name in ("alt text", path.parent, "Alt Text"):
        assert ask("status", name)["path"] == str(path)
    muted = ask("mute", "slides-main", "alt*", "slides")["skills"]
    assert [each["skill"] for each in muted] == ["slides", "Alt Text", "Alt Key"]
    for name, advice in [("alt", "several"), ("slidse", 'Did you mean "slides"'), ("z*", "match")]:
        refused = cli("mute", name)
        assert (refused.exit_code, advice in refused.stderr) == (1, True)


@pytest.mark.parametrize(
    ("host", "settings", "text"),
    [
        ("claude-code", ".claude/settings.json", '{"skillOverrides": {"b": "off"}}'),
        ("codex", ".codex/config.toml", '[[skills.config]]\nname = "b"\nenabled = false'),
        ("gemini", ".gemini/settings.json", '{"skills": {"disabled": ["b"]}}'),
        ("openclaw", ".openclaw/openclaw.json", "{skills: {entries: {b: {enabled: false}}}}"),
    ],
)
def test_a_hosts_own_settings_switch_a_skill_off(
    ask, user_home, write, write_skill, host, settings, text
):
    file = write(user_home / settings, text)
    for name in "ab":
        write_skill(name, "Do it.", root=file.parent / "skills")
    assert ids(ask("list", "--host", host)) == ids(ask("list")) == ["a"]

    file.write_text("{torn")
    assert "a" in ids(ask("list"))


def test_a_project_given_takes_the_place_of_the_working_folder(
    ask, project, write_skill, monkeypatch
):
    write_skill("top", "At the top.", root=project / ".gemini/skills")
    write_skill("inner", "In a package.", root=project / "package/.claude/skills")
    assert ids(ask("list", "--host", "claude-code", "--project", "package")) == ["inner"]

    monkeypatch.chdir("package")
    assert ids(ask("list", "--host", "claude-code", "--project", project)) == []
    assert ids(ask("list", "--host", "gemini", "--project", project)) == ["top"]


def test_with_no_host_a_subfolder_sees_all_of_the_projects_roots(
    ask, project, write_skill, monkeypatch
):
    write_skill("top", "At the top.", root=project / ".gemini/skills")
    folder = ask("status", "top")["folder"]
    (project / "package").mkdir()
    monkeypatch.chdir("package")
    assert ask("status", "top")["folder"] == folder
