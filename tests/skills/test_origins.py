import json
import os
import subprocess
from pathlib import Path

import pytest

from sea.errors import NotFoundError, UsageError
from sea.skills.scope import Project


def ids(library):
    return [skill.id for skill in library.skills]


def test_with_no_host_the_project_comes_first(scan, project, user_home, tmp_path, write_skill):
    roots = [project / ".claude/skills", None, tmp_path / "extra", user_home / ".codex/skills"]
    paths = [write_skill("a", f"Number {n}.", root=root) for n, root in enumerate(roots)]
    for path, kind in zip(paths, ["project", "home", "root", "user"], strict=True):
        skill = scan(extra_roots=[tmp_path / "extra"]).find("a")
        assert (skill.path, skill.origin.kind) == (path, kind)
        path.unlink()


def test_a_host_sees_its_own_roots_in_its_own_order(scan, project, user_home, write_skill):
    write_skill("a", "Project.", root=project / ".claude/skills")
    write_skill("a", "User.", root=user_home / ".claude/skills")
    write_skill("b", "Codex.", root=user_home / ".codex/skills")
    write_skill("c", "Home.")
    assert [skill.description for skill in scan(host="claude-code").skills] == ["User.", "Home."]
    assert ids(scan(host="json")) == ids(scan()) == ["a", "c", "b"]


def test_of_two_with_one_id_the_first_path_wins_and_both_are_named(scan, write_skill):
    loser = write_skill("a", "Old.", folder="check-old")
    winner = write_skill("a", "New.", folder="check")
    library = scan()
    assert library.find("a").path == winner
    assert str(winner) in library.warnings[0].message
    assert [(each.path, each.cause) for each in library.left_out] == [(loser, "shadowed")]


def test_equal_copies_for_several_hosts_are_no_cause_for_warning(scan, user_home, write_skill):
    for folder in (".claude/skills", ".codex/skills"):
        write_skill("a", "Same.", root=user_home / folder)
    library = scan()
    assert (ids(library), library.warnings, len(library.left_out)) == (["a"], (), 1)


@pytest.mark.parametrize("lies_in", [".agents/skills", "dotfiles"])
def test_a_linked_skill_has_one_key_for_every_host(scan, user_home, write, link, lies_in):
    real = write(user_home / lies_in / "notes/SKILL.md", "---\ndescription: Take notes.\n---\n")
    for host in ("claude", "codex", "gemini"):
        link(user_home / f".{host}/skills/for-{host}", real.parent)
    libraries = [scan(host=host) for host in (None, "claude-code", "codex", "gemini")]
    libraries.append(scan(roots=[user_home / ".gemini/skills"]))
    assert [len(library.skills) for library in libraries] == [1] * 5
    assert len({library.skills[0].key for library in libraries}) == 1
    assert libraries[2].find("for-codex").real_path == real


def test_given_roots_replace_the_search_and_keep_origins(
    scan, project, user_home, home, tmp_path, write_skill, monkeypatch
):
    roots = [home.skills, user_home / ".claude/skills", project / ".agents/skills"]
    for number, root in enumerate(roots):
        write_skill(f"s{number}", "Known.", root=root)
    usual = {skill.id: skill.key for skill in scan().skills}
    write_skill("unseen", "Unseen.", root=user_home / ".codex/skills")
    write_skill("inside", "Inside.", root=project / "tools")
    write_skill("other", "Other.", root=tmp_path / "other")
    monkeypatch.setenv("SEA_SKILLS", os.pathsep.join(map(str, [*roots, "tools", "../other"])))

    library = scan()

    assert ids(library) == ["s0", "s1", "s2", "inside", "other"]
    assert {name: library.find(name).key for name in usual} == usual
    assert library.find("inside").origin == library.find("s2").origin
    assert library.find("other").origin.kind == "root"
    assert scan(project=user_home).skills == library.skills


def test_a_named_root_that_is_missing_is_reported(scan, home, user_home, write_skill):
    write_skill("a", "One.", root=user_home / "mine")
    write_skill("b", "Two.", root=home.root / "beside")
    library = scan(extra_roots=["~/mine", "beside", "~/typo"])
    assert ids(library) == ["a", "b"]
    assert [each.path for each in library.warnings] == [user_home / "typo"]


def test_an_excluded_skill_is_left_out_quietly(scan, home, write, write_skill):
    write(home.skills / "old-broken/SKILL.md", "")
    write_skill("Old-one", "")
    write_skill("new", "New.")
    library = scan(exclude=["old-*"])
    assert (ids(library), library.warnings) == (["new"], ())
    with pytest.raises(NotFoundError, match=r"skills\.exclude"):
        library.find("old-one")


def test_a_skill_is_left_out_only_if_every_host_refuses_it(
    scan, user_home, write_skill, link, write
):
    path = write_skill("pdf", "Merge.", root=user_home / ".claude/skills")
    assert ids(scan()) == ["pdf"]

    write(user_home / ".claude/settings.json", '{"skillOverrides": {"pdf": "off"}}')
    assert [each.cause for each in scan().left_out] == ["refused"]

    link(user_home / ".codex/skills/pdf", path.parent)
    assert (ids(scan()), ids(scan(host="claude-code"))) == (["pdf"], [])


def test_a_host_that_looks_one_level_down_needs_a_link(scan, user_home, write_skill, link):
    path = write_skill("a", "One.", root=user_home / ".claude/skills/group")
    assert (ids(scan()), ids(scan(host="claude-code"))) == (["a"], [])
    assert "deeper than claude-code looks" in scan(host="claude-code").left_out[0].reason

    link(user_home / ".claude/skills/short", path.parent)
    assert scan(host="claude-code").find("a").host_name == "short"


def test_a_plugin_skill_keeps_its_key_across_versions(scan, user_home, write_skill, write):
    plugins = user_home / ".claude/plugins"
    write(user_home / ".claude/settings.json", '{"enabledPlugins": {"kit@market": true}}')
    for version in ("1.0", "2.0"):
        folder = plugins / "cache/market/kit" / version
        installed = {"plugins": {"kit@market": [{"installPath": str(folder)}]}}
        write(plugins / "installed_plugins.json", json.dumps(installed))
        path = write_skill("Code Review", "Review.", root=folder / "skills", folder="review")
        assert scan().find("review").path == path
        assert scan().find("review").key == "@plugin:kit/kit:review"


@pytest.mark.parametrize(
    ("name", "target"),
    [("skills", ""), ("skills/a", "a"), ("skills/a/SKILL.md", "a/SKILL.md")],
)
def test_a_link_out_of_a_project_is_followed_only_into_the_users_roots(
    scan, project, tmp_path, write_skill, link, name, target
):
    write_skill("a", "Private.", root=tmp_path / "elsewhere")
    link(project / ".claude" / name, tmp_path / "elsewhere" / target)
    library = scan()
    assert (library.skills, library.left_out) == ((), ())
    assert "out of the project" in library.warnings[0].message

    library = scan(extra_roots=[tmp_path / "elsewhere"])
    assert (library.find("a").origin.kind, library.warnings) == ("root", ())


def test_a_project_may_link_to_what_the_users_roots_link_to(
    scan, project, user_home, write_skill, link
):
    mine = write_skill("mine", "Mine.", root=user_home / "dotfiles")
    ours = write_skill("ours", "Ours.", root=project / "docs")
    link(project / ".claude/skills/mine", link(user_home / ".codex/skills/mine", mine.parent))
    link(project / ".claude/skills/ours", ours.parent)
    assert [skill.origin.kind for skill in scan(host="claude-code").skills] == ["user", "project"]


def test_worktrees_are_one_project(tmp_path, user_home, write):
    def git(*arguments):
        identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
        subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)

    git("init")
    git("commit", "--allow-empty", "-m", "first")
    git("worktree", "add", str(tmp_path / "tree"))
    (tmp_path / "tree/src").mkdir()
    write(tmp_path / "copy/.git", (tmp_path / "tree/.git").read_bytes())

    main, tree = (Project.around(each, user_home) for each in (Path.cwd(), tmp_path / "tree/src"))

    assert (tree.root, tree.key) == (tmp_path / "tree", main.key)
    assert Project.around(tmp_path / "copy", user_home).key != main.key


def test_the_users_home_is_never_a_project(user_home):
    for folder in (".git", "notes"):
        (user_home / folder).mkdir()
    assert Project.around(user_home, user_home) is None
    assert Project.around(user_home / "notes", user_home).root == user_home / "notes"


@pytest.mark.parametrize("scope", [{"project": "missing"}, {"host": "clod"}, {"roots": "a\0"}])
def test_a_wrong_scope_is_a_usage_error(scan, scope):
    with pytest.raises(UsageError):
        scan(**scope)


def test_a_skill_answers_to_any_of_its_names(scan, write_skill):
    path = write_skill("Alt Text", "Check.", folder="a/alt")
    write_skill("Alt Key", "Press.", folder="b/alt")
    write_skill("slides", "Outline.", folder="slides-main")
    library = scan()
    assert library.find("alt text") is library.find(str(path.parent)) is library.get("Alt Text")
    assert [skill.id for skill in library.select(["slides-main", "alt*", "slides"])] == [
        "slides",
        "Alt Text",
        "Alt Key",
    ]
    for name, advice in [("alt", "several"), ("slidse", 'Did you mean "slides"'), ("z*", "match")]:
        with pytest.raises(NotFoundError, match=advice):
            library.select([name])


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
    scan, user_home, write, write_skill, host, settings, text
):
    file = write(user_home / settings, text)
    for name in "ab":
        write_skill(name, "Do it.", root=file.parent / "skills")
    assert ids(scan(host=host)) == ids(scan()) == ["a"]

    file.write_text("{torn")
    assert "a" in ids(scan())


def test_a_project_given_takes_the_place_of_the_working_folder(
    scan, project, write_skill, monkeypatch
):
    write_skill("top", "At the top.", root=project / ".gemini/skills")
    write_skill("inner", "In a package.", root=project / "package/.claude/skills")
    assert ids(scan(host="claude-code", project="package")) == ["inner"]

    monkeypatch.chdir("package")
    assert ids(scan(host="claude-code", project=project)) == []
    assert ids(scan(host="gemini", project=project)) == ["top"]


def test_with_no_host_a_subfolder_sees_all_of_the_projects_roots(
    scan, project, write_skill, monkeypatch
):
    write_skill("top", "At the top.", root=project / ".gemini/skills")
    key = scan().find("top").key
    (project / "package").mkdir()
    monkeypatch.chdir("package")
    assert scan().find("top").key == key
